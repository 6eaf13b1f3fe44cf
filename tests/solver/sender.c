/* A driver that builds each message on its stack, and passes it to one function. */
typedef unsigned short u16;
typedef unsigned u32;
struct header { u32 unused; u16 id, status; };
int send(void *device, void *message, u32 length);

int print_enable(void *device, u32 on) {
    struct { struct header header; u32 on; } message = {{.id = 4}, on};
    return send(device, &message, sizeof message);
}

int start(void *device) {
    struct { struct header header; u32 flags; } message = {{.id = 0}, 7};
    return send(device, &message, sizeof message);
}

int set_base(void *device, unsigned long base) {
    struct { struct header header; unsigned long base; } message = {{.id = 0x29}, base};
    return send(device, &message, sizeof message);
}

int write_property(void *device, u32 value) {
    struct { struct header header; u32 channel, property, value; } message = {{.id = 0x1f}, 0, 0x10a4, value};
    return send(device, &message, sizeof message);
}

void push(u32 queue, u32 priority, u32 count) {
    *(volatile u32 *)0x26bc24008 = (priority & 0x1f) | (queue & 7) << 8;
    *(volatile u32 *)0x26bc24004 = count * 12 + 4;
}
