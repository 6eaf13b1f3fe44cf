/* Dispatchers whose messages lie in different places. Command n answers with n times `value`, plus `extra`. */

struct message { unsigned size, flags, id, value, extra; volatile unsigned answer; unsigned spare[2]; };

int log_error(const char *format, ...);

#define HANDLER(n) \
    __attribute__((noinline)) void handle_##n(struct message *m) { m->answer = m->value * n + m->extra; }
#define CASE(n) case n: handle_##n(message); break;
#define EACH(F) F(1) F(2) F(3) F(4) F(5) F(6) F(7)
#define SERVE(pointer) { \
    struct message *message = pointer; \
    switch (message->id) { EACH(CASE) default: log_error("unknown command %u", message->id); return -22; } \
}
EACH(HANDLER)

/* The copy is real code, so it overwrites whatever was put on the stack before the call. */
volatile unsigned mailbox[8];
__attribute__((noinline)) void receive(unsigned *to) { for (int word = 0; word < 8; word++) to[word] = mailbox[word]; }

int from_stack(void) {
    struct message copy;
    receive(&copy.size);
    SERVE(&copy)
    return 0;
}

struct ring { unsigned tail; struct message *slots; };

int from_ring(struct ring *ring) {
    SERVE(&ring->slots[(ring->tail++ + 3) % 16])
    return 0;
}

struct message inbox;

int from_global(void) {
    SERVE(&inbox)
    return 0;
}

struct message *next_message(void);

int from_call(void) {
    SERVE(next_message())
    return 0;
}

struct request { unsigned long link[8]; struct message message; };

int from_member(unsigned long unused, struct request *request) {
    SERVE(&request->message)
    return 0;
}

int for_ever(void) {
    for (;;) {
        struct message copy;
        receive(&copy.size);
        SERVE(&copy)
    }
}
