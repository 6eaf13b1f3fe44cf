/* A macOS driver for the made-up neural engine. Build with -DCHIP=1 or 2. */

#define KEXT
#include "common.h"
#include "iokit.h"

struct device {
    const void *vtable;
    u64 clients;
    u8 *registers;
};

static u32 read32(struct device *device, u64 offset) { return *(volatile u32 *)(device->registers + offset); }
static void write32(struct device *device, u64 offset, u32 value) {
    *(volatile u32 *)(device->registers + offset) = value;
}

#define READ(offset) read32(device, offset)
#define WRITE(offset, value) write32(device, offset, value)
#define LOG(format, ...) IOLog("ANE: %s: " format "\n", __func__ __VA_OPT__(, ) __VA_ARGS__)
#define ACTION(name) APART u32 name(struct device *device, void *reference, struct arguments *arguments)

#include "task_manager.h"

u64 submissions = 1;

/* Runs one request to its end. It calls nothing outside the kext unless it fails. */
APART u32 ane_submit(struct device *device, u32 queue, const struct request *request) {
    if (queue >= QUEUES) {
        LOG("there is no queue %d", queue);
        return BAD_ARGUMENT;
    }
    submissions++;
    tm_enable(device);
    return tm_run(device, queue, request) ? 0 : TIMED_OUT;
}

ACTION(ANE_DeviceOpen) {
    LOG("client %d", (u32)device->clients);
    if (!device->clients++)
        tm_enable(device);
    return 0;
}

ACTION(ANE_DeviceClose) {
    if (!--device->clients)
        tm_disable(device);
    return 0;
}

ACTION(ANE_ProgramSendRequest) {
    u32 result = ane_submit(device, arguments->scalar_input[0], arguments->structure_input);
    *(u64 *)arguments->structure_output = tm_committed(device);
    return result;
}

ACTION(ANE_GetStatus) {
    *(u64 *)arguments->structure_output = tm_errors(device);
    return 0;
}

ACTION(ANE_GetVersion) {
    arguments->scalar_output[0] = 0x900 + CHIP;
    return 0;
}

ACTION(ANE_SetPriority) {
    tm_set_priority(device, arguments->scalar_input[0] % QUEUES, arguments->scalar_input[1]);
    return 0;
}

ACTION(direct_open) {
    LOG("direct path");
    return device->clients ? 0 : BAD_ARGUMENT;
}

ACTION(direct_send_request) { return ane_submit(device, arguments->scalar_input[0], arguments->structure_input); }

ACTION(direct_vacancy) {
    arguments->scalar_output[0] = tm_vacancy(device, arguments->scalar_input[0] % QUEUES);
    return 0;
}

ACTION(direct_echo) {
    arguments->structure_output_size = arguments->structure_input_size;
    return 0;
}

const struct method2022 client_methods[] = {
#define METHOD(...) {{__VA_ARGS__}, .entitlement = "com.example.ane.access"},
#include "methods.def"
#undef METHOD
};

const struct method direct_methods[] = {
#define DIRECT_PATH
#define METHOD(...) {__VA_ARGS__},
#include "methods.def"
};

u32 client_external_method(struct device *device, u32 selector, struct arguments *arguments) {
    return dispatch_method(device, selector, arguments, client_methods, COUNT(client_methods));
}

u32 direct_external_method(struct device *device, u32 selector, struct arguments *arguments) {
    return selector < COUNT(direct_methods) ? call_method(device, arguments, &direct_methods[selector]) : BAD_ARGUMENT;
}

typedef u32 external_method(struct device *device, u32 selector, struct arguments *arguments);
external_method *const user_clients[] = {client_external_method, direct_external_method};
