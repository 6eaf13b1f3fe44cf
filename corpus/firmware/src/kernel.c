/* The collection's other entry, which has nothing to do with a neural engine. */

#include "common.h"
#include "iokit.h"

void IOLog(const char *format, ...) {
    while (*format)
        *(volatile u32 *)(UART + 0x20) = *format++;
}

static bool fits(u32 expected, u32 given) { return expected == ANY_SIZE || expected == given; }

APART u32 call_method(struct device *device, struct arguments *arguments, const struct method *method) {
    if (!fits(method->scalars_in, arguments->scalar_input_count) ||
        !fits(method->bytes_in, arguments->structure_input_size) ||
        !fits(method->scalars_out, arguments->scalar_output_count) ||
        !fits(method->bytes_out, arguments->structure_output_size))
        return BAD_ARGUMENT;
    return method->function(device, 0, arguments);
}

u32 dispatch_method(struct device *device, u32 selector, struct arguments *arguments, const struct method2022 *methods,
                    u64 count) {
    return selector < count ? call_method(device, arguments, &methods[selector].method) : BAD_ARGUMENT;
}

const char *kernel_version = "Toy Kernel Version 1.0";
void (*const kernel_logger)(const char *, ...) = IOLog;
