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

/* The jump ends the block, so that the lifter cannot fold the comparison into the test of its flags. */
#define HOLDS(condition, a, b) ({ \
    u32 holds; \
    __asm__("cmp %w1, %w2\n b 1f\n 1: cset %w0, " #condition : "=r"(holds) : "r"(a), "r"(b) : "cc"); \
    holds; })

APART int compare_signed(const int *words) {
    if (HOLDS(gt, words[2], 100)) return -22;
    if (HOLDS(ge, words[3], 100)) return -22;
    if (HOLDS(lt, words[4], -7)) return -22;
    if (HOLDS(le, words[5], 7)) return -22;
    return 0;
}

struct record { u32 unused, kind; u64 address, spare; };
struct list { u32 id, unused, count, index; struct record records[6]; u32 cookie; };

APART int counted_records(const struct list *list) {
    if (list->count > 6) return -22;
    for (u32 at = 0; at < list->count; at++) REGISTER(48) = list->records[at].kind + list->records[at].address / 4096;
    REGISTER(52) = list->cookie;
    return 0;
}

APART int unrolled_records(const struct list *list) {
#define WRITE(at) REGISTER(56) = list->records[at].kind;
    WRITE(0) WRITE(1) WRITE(2) WRITE(3) WRITE(4) WRITE(5)
    return 0;
}

APART int chosen_record(const struct list *list) {
    if (list->index > 5) return -22;
    REGISTER(60) = list->records[list->index].kind;
    return 0;
}

APART int records_to_a_zero(const struct list *list) {
    for (const struct record *record = list->records; record->kind; record++) REGISTER(64) = 1;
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
    case 10: return compare_signed((const void *)message);
    case 11: return counted_records((const void *)message);
    case 12: return unrolled_records((const void *)message);
    case 13: return chosen_record((const void *)message);
    case 14: return records_to_a_zero((const void *)message);
    }
    say("unknown command");
    return -38;
}

union { struct message message; struct list list; } mailbox;
u64 stack[512] __attribute__((aligned(16)));

void serve(void) {
    for (;;) {
        while (!REGISTER(0x200)) {}
        REGISTER(0x204) = dispatch(&mailbox.message);
    }
}

__asm__(".global _start\n_start: adrp x0, stack + 4096\nadd sp, x0, :lo12:stack + 4096\nb serve");
