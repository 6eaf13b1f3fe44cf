/* The object that serves commands, laid out and signed as a C++ compiler would. */

#define PROGRAMS 16
#define PROPERTIES 8

/* The arguments follow from offset 8. A reply is written over them. */
struct message {
    u32 size;
    u16 id;
    u16 status;
};

enum status { OK, BAD_ARGUMENT, BUSY, TIMED_OUT };

struct engine;
typedef enum status handler(struct engine *self, struct message *message);

struct engine_methods {
    void (*__ptrauth(0, 1, 0x7e11) construct)(struct engine *self);
#define COMMAND(name, id, method) handler *__ptrauth(0, 1, (id * 0x9e37 + 0x79b9) & 0xffff) method;
#define NOTIFICATION(name, id)
#include "commands.def"
#undef COMMAND
#undef NOTIFICATION
};

struct program {
    bool loaded;
    u8 processes;
    struct request request;
};

struct engine {
    const struct engine_methods *__ptrauth(2, 1, 0xc1a5) methods;
    struct device *device;
    struct program *programs;
    bool running, verbose;
    u16 trace_mask;
    u64 endpoint, served, properties[PROPERTIES];
};
