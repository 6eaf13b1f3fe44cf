/* A firmware whose loads do not all have the width of a field. */
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
#define APART __attribute__((noinline))
#define REGISTER(offset) (*(volatile u32 *)(0x26b000000 + (offset)))

struct message { u32 id, unused; u32 count; u16 mode; u8 queue, priority; };

APART void say(const char *text) { while (*text) REGISTER(0x100) = *text++; }

APART int take(const struct message *message) {
    if (message->count < 3 || message->count > 1000) return -22;
    if (message->queue > 7) return -22;
    REGISTER(0) = message->count << 4;
    REGISTER(4) = message->mode;
    REGISTER(8) = message->queue;
    REGISTER(12) = message->priority;
    return 0;
}

APART int copy_words(const struct message *message) {
    struct message copy = *message;
    return take(&copy);
}

APART int copy_bytes(const struct message *message) {
    struct message copy;
    for (u64 at = 0; at < sizeof copy; at++) ((volatile u8 *)&copy)[at] = ((const u8 *)message)[at];
    return take(&copy);
}

APART int test_low_bits(const struct message *message) {
    if (message->count & 15) return -22;
    REGISTER(16) = 1;
    __asm__ volatile("" ::: "memory");
    REGISTER(20) = message->count;
    return 0;
}

APART int choose_mode(const struct message *message) {
    if (message->mode != 4 && message->mode != 84 && message->mode != 93) return -22;
    REGISTER(24) = message->mode << 3;
    return 0;
}

APART int select_queue(const struct message *message) {
    if (message->queue > 3) return -22;
    REGISTER(28) = 1 << message->queue;
    return 0;
}

APART int set_divider(const struct message *message) {
    if (message->count < 1 || message->count > 8) return -22;
    REGISTER(32) = 96 / message->count;
    return 0;
}

APART int set_scale(const struct message *message) {
    float scale = *(const float *)&message->count;
    if (!(scale >= 0.5f && scale <= 2.0f)) return -22;
    REGISTER(36) = (u32)(scale * 256);
    return 0;
}

APART int set_bit(const struct message *message) {
    if (message->queue > 15) return -22;
    REGISTER(40) = (REGISTER(40) & ~(1 << message->queue)) | !!message->priority << message->queue;
    return 0;
}

APART int set_offset(const struct message *message) {
    REGISTER(44) = (short)message->mode;
    return 0;
}

APART int dispatch(const struct message *message) {
    switch (message->id) {
    case 1: return copy_words(message);
    case 2: return copy_bytes(message);
    case 3: return test_low_bits(message);
    case 4: return choose_mode(message);
    case 5: return select_queue(message);
    case 6: return set_divider(message);
    case 7: return set_scale(message);
    case 8: return set_bit(message);
    case 9: return set_offset(message);
    }
    say("unknown command");
    return -38;
}

struct message mailbox;
u64 stack[512] __attribute__((aligned(16)));

void serve(void) {
    for (;;) {
        while (!REGISTER(0x200)) {}
        REGISTER(0x204) = dispatch(&mailbox);
    }
}

__asm__(".global _start\n_start: adrp x0, stack + 4096\nadd sp, x0, :lo12:stack + 4096\nb serve");
