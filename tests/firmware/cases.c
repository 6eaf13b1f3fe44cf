/* Small functions for the emulator's tests. Nothing here is linked, so what is only declared is an import. */

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long u64;

#define REGISTER(type, offset) (*(volatile type *)(0x230000000 + offset))
#define NAKED(name, code) __attribute__((naked)) u64 name(void) { __asm__(code); }

int _printk(const char *format, ...);
void *ioremap(u64 address, u64 size);
void *memcpy(void *to, const void *from, u64 size);
u32 board_revision(void);
long open(const char *path, int flags, int mode);
__attribute__((noreturn)) void give_up(void);

NAKED(spin, "b .")
NAKED(count_for_ever, "1: add x0, x0, #1\n b 1b")
NAKED(jump_into_nothing, "mov x9, #0x12340000\n br x9")
NAKED(jump_between_instructions, "adr x9, . + 10\n br x9\n nop\n ret")
NAKED(undefined, "nop\n udf #7")
NAKED(breakpoint, "brk #1")
NAKED(wait_for_interrupt, "1: wfi\n b 1b")
NAKED(recurse, "1: stp x29, x30, [sp, #-256]!\n bl 1b")
NAKED(system_open, "mov x1, x0\n mov x0, #-100\n mov x2, #0x41\n mov x3, #0x1a4\n mov x8, #56\n svc #0\n ret")
NAKED(semihosting_open, "mov x2, #4\n stp x0, x2, [sp, #-32]!\n str x1, [sp, #16]\n mov x1, sp\n mov x0, #1\n hlt #0xf000")
NAKED(sum_to, "mov x1, #0\n 1: add x1, x1, x0\n subs x0, x0, #1\n b.ne 1b\n mov x0, x1\n ret")
NAKED(apple_register, "msr S3_3_C15_C8_0, x0\n mrs x1, S3_3_C15_C8_0\n mov x2, #0x200000000\n"
                      "str w1, [x2]\n str w1, [x2, #4]\n str w1, [x2, #8]\n add x0, x1, #1\n ret")
NAKED(control_at_el0, "adr x9, 1f\n msr elr_el1, x9\n msr spsr_el1, xzr\n eret\n 1: mrs x0, sctlr_el1\n add x0, x0, #7\n ret")
NAKED(signed_pointers, "mrs x9, sctlr_el1\n orr x9, x9, #0xc0000000\n orr x9, x9, #1\n msr sctlr_el1, x9\n isb\n"
                       "pacibsp\n mov x10, x30\n adr x9, 1f\n pacga x11, x9, x9\n blraaz x9\n mov x30, x10\n retab\n"
                       "1: mov x0, #42\n ret")

u64 library_open(const char *path) { return open(path, 0x41, 0644); }
void smashed(void) { give_up(); }

u32 atomics(u32 *counter) {
    u32 expected = 5;
    __atomic_fetch_add(counter, 5, __ATOMIC_SEQ_CST);
    __atomic_compare_exchange_n(counter, &expected, 9, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return *(volatile u32 *)counter;
}

static u64 ticks(void) {
    u64 now;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(now));
    return now;
}

u64 wait_one_second(void) {
    u64 frequency, start = ticks();
    __asm__ volatile("mrs %0, cntfrq_el0" : "=r"(frequency));
    while (ticks() - start < frequency) {}
    return frequency;
}

u64 widths(void) {
    REGISTER(u8, 0x21) = 0x12;
    REGISTER(u64, 0x8) = 0xf122334455667788;
    REGISTER(u64, 0x13) = 0x0102030405060708;
    return REGISTER(u64, 0x8) + REGISTER(u64, 0x13);
}

u32 read_register(void) { return REGISTER(u32, 0); }
void wait_for_bit(void) { while (!(REGISTER(u32, 0) & 0x400)) {} }
void wait_for_field(void) { while ((REGISTER(u32, 0) & 0xff00) != 0x5a00) {} }
void wait_for_magic(void) { while (REGISTER(u32, 0) != 0xde71ce55) {} }
void wait_while_kicking(void) { while (!(REGISTER(u32, 0) & 1)) REGISTER(u32, 4) = 1; }
void wait_in_vain(u32 mask) { while (!(REGISTER(u32, 0) & mask)) {} }

void toggle(void) {
#pragma nounroll
    for (int round = 0; round < 1000; round++)
        REGISTER(u32, 0) ^= 1;
}

void greet(void) {
    for (const char *letter = "hello \x1b]0;title\x1b\nworld\n"; *letter; letter++)
        REGISTER(u32, 0x40) = *letter;
}

struct node { u64 flags; struct node *next; u32 number; };

u32 follow(struct node *node) { return node->next->next->number; }

void follow_for_ever(volatile struct node *node) { while (node) node = node->next; }

u32 probe(u8 *copy, u64 size) {
    volatile u32 *registers = ioremap(0x1000, 0x100);
    registers[3] = 7;
    memcpy(copy, "firmware", size);
    _printk("\0016%s: revision %d, %#06x, %lu%%\n", "toy", -3, 0xab, 1ul << 40);
    return board_revision() + 1;
}

void ask_often(void) { for (int round = 0; round < 2500; round++) board_revision(); }

u64 ninth(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, u64 g, u64 h, u64 i) { return a + i; }

__attribute__((noinline)) u32 inner(void) { return REGISTER(u32, 0); }
u32 outer(void) { return inner() + inner(); }

/* A dispatcher whose handlers call an import. */
void host_notify(u32 event);
#define HANDLER(n) __attribute__((noinline)) void handle_##n(u32 *message) { host_notify(message[n]); }
#define CASE(n) case n: handle_##n(message); break;
#define EACH(F) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9)
EACH(HANDLER)
void dispatch(u32 *message) {
    switch (message[0]) { EACH(CASE) }
}
