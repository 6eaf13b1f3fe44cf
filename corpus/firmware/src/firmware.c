/* Firmware for a made-up neural engine, shaped as public sources describe Apple's. Build with -DCHIP=1 or 2. */

struct device;

#include "common.h"
#include "runtime.h"
#include "task_manager.h"
#include "engine.h"
#include "handlers.h"

#define MAILBOX_FULL 0x10000
#define MAILBOX_EMPTY 0x20000

/* No code refers to either table. The second has its own order, so a position in it is not an id. */
#define NOTIFICATION(name, id) COMMAND(name, id, )
[[gnu::used]] const struct { const char *name; u64 id; } command_ids[] = {
#define COMMAND(name, id, method) {"CSNE_CMD_" #name, id},
#include "commands.def"
#undef COMMAND
    {0, 0},
};

enum {
#define COMMAND(name, id, method) POSITION_##name,
#include "commands.def"
#undef COMMAND
    POSITIONS
};

[[gnu::used]] const char *const command_names[] = {
#define COMMAND(name, id, method) [POSITIONS - 1 - POSITION_##name] = "CSNE_CMD_" #name,
#include "commands.def"
#undef COMMAND
};
#undef NOTIFICATION
#define NOTIFICATION(name, id)

APART void engine_construct(struct engine *self) {
    __asm__ volatile("msr S3_3_C15_C8_0, %0" : : "r"(0ul));
    tm_enable(self->device);
}

const struct engine_methods engine_vtable = {
    engine_construct,
#define COMMAND(name, id, method) method,
#include "commands.def"
#undef COMMAND
};

struct program programs[PROGRAMS];
struct engine the_engine = {.methods = &engine_vtable, .programs = programs};

APART void engine_dispatch(struct engine *self, struct message *message) {
    enum status status;
    self->served++;
    if (self->verbose)
        LOG("CMD = %x", message->id);
    switch (message->id) {
#define COMMAND(name, id, method) case id: status = self->methods->method(self, message); break;
#include "commands.def"
#undef COMMAND
    default:
        LOG("Cmd 0x%x is not supported", message->id);
        panic();
    }
    message->status = status;
}

/* The host sends a message's address, and gets it back once the reply is in the message. */
APART struct message *mailbox_receive(void) {
    while (READ(INBOX_CONTROL) & MAILBOX_EMPTY) {}
    return (struct message *)*(volatile u64 *)INBOX_RECEIVE;
}

APART void mailbox_send(struct message *message) {
    while (READ(OUTBOX_CONTROL) & MAILBOX_FULL) {}
    *(volatile u64 *)OUTBOX_SEND = (u64)message;
}

[[noreturn]] void firmware_main(void) {
    LOG("%s is up", build_version);
    the_engine.methods->construct(&the_engine);
    for (;;) {
        struct message *message = mailbox_receive();
        engine_dispatch(&the_engine, message);
        mailbox_send(message);
    }
}
