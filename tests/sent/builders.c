/* The ways in which a driver builds a message. Each has an id of its own. */
typedef unsigned u32;
typedef unsigned long size_t;
#define HELPER __attribute__((noinline))

struct message { u32 size, id, session, argument; };
struct list { u32 size, id, count, items[8]; };
struct device { int state; struct message *buffer; long lock; struct message own; };

int mailbox_write(const void *, u32);
void *allocate(size_t), *memset(void *, int, size_t), take(long *), fill_elsewhere(struct message *);
struct message global;

HELPER int send(struct device *device, void *message) { return mailbox_write(message, *(u32 *)message); }

HELPER void build(struct message *message, u32 id, u32 session) {
    *message = (struct message){sizeof *message, id, session, 7};
}

HELPER int build_or_fail(struct message *message, u32 session) {
    if (!session) return -22;
    if (session > 99) return -34;
    *message = (struct message){sizeof *message, 0x10002, session, 7};
    return 0;
}

HELPER struct message *new_message(u32 id, u32 session) {
    struct message *message = allocate(sizeof *message);
    if (message) build(message, id, session);
    return message;
}

HELPER void build_global(u32 session) { build(&global, 0x10004, session); }
HELPER void build_in_buffer(struct device *device, u32 session) { build(device->buffer, 0x10006, session); }

HELPER int send_simple(struct device *device, u32 id, u32 session) {
    struct message message = {sizeof message, id, session, 7};
    return send(device, &message);
}

int on_stack(struct device *device, u32 session) {
    struct message message;
    build(&message, 0x10001, session);
    return send(device, &message);
}

int after_check(struct device *device, u32 session) {
    struct message message = {0};
    int error = build_or_fail(&message, session);
    return error ? error : send(device, &message);
}

int on_heap(struct device *device, u32 session) { return send(device, new_message(0x10003, session)); }

int in_global(struct device *device, u32 session) {
    build_global(session);
    return send(device, &global);
}

int in_field(struct device *device, u32 session) {
    build(&device->own, 0x10005, session);
    take(&device->lock);
    return send(device, &device->own);
}

int in_buffer(struct device *device, u32 session) {
    build_in_buffer(device, session);
    return send(device, device->buffer);
}

int id_as_argument(struct device *device, u32 session) { return send_simple(device, 0x10007, session); }

int one_of_two(struct device *device, u32 session) {
    struct message message;
    build(&message, device->state ? 0x10008 : 0x20008, session);
    return send(device, &message);
}

void in_loop(struct device *device, u32 count) {
    struct message message = {sizeof message, 0x10009, 0, 7};
    for (; message.session < count; message.session++) send(device, &message);
}

int with_array(struct device *device, u32 count, volatile u32 *items) {
    struct list list;
    memset(&list, 0, sizeof list);
    list.size = sizeof list, list.id = 0x1000a, list.count = count;
    for (u32 i = 0; i < count; i++) list.items[i] = items[i];
    return send(device, &list);
}

int packed(struct device *device, unsigned short token) {
    unsigned long words[] = {0x1000cUL << 32 | 16, 7UL << 32 | token};
    return send(device, words);
}

int filled_elsewhere(struct device *device) {
    struct message message = {sizeof message, 0x1000b};
    fill_elsewhere(&message);
    return send(device, &message);
}

int id_from_outside(struct device *device) { return send_simple(device, device->state, 1); }
