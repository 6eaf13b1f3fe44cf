/* `at` under page tables of 4 KiB pages and 30-bit addresses. Each function returns PAR_EL1. */

typedef unsigned long u64;

#define MSR(name, value) __asm__ volatile("msr " #name ", %0\n isb" :: "r"((u64)(value)) : "memory")

enum { BLOCK = 1, TABLE = 3, PAGE = 3, SECOND_ATTRIBUTE = 1 << 2, EL0 = 1 << 6, READ_ONLY = 1 << 7, INNER = 3 << 8,
       ACCESSED = 1 << 10 };

static u64 blocks[512] __attribute__((aligned(4096))), pages[512] __attribute__((aligned(4096)));

static void turn_on(void) {
    u64 own = (u64)turn_on >> 21;
    blocks[own] = own << 21 | ACCESSED | BLOCK;
    blocks[0x20000000 >> 21] = (u64)pages | TABLE;
    blocks[0x20200000 >> 21] = 0x900000000 | ACCESSED | BLOCK;
    pages[1] = 0x877777000 | ACCESSED | INNER | EL0 | SECOND_ATTRIBUTE | PAGE;
    pages[2] = 0x888888000 | ACCESSED | READ_ONLY | PAGE;
    MSR(mair_el1, 0xff04);
    MSR(tcr_el1, 34 | 1 << 23);
    MSR(ttbr0_el1, blocks);
    MSR(sctlr_el1, 1);
}

#define FORM(form) u64 form(u64 address, int with_mmu) { \
    u64 result; \
    if (with_mmu) turn_on(); \
    __asm__ volatile("at " #form ", %1\n isb\n mrs %0, par_el1" : "=r"(result) : "r"(address) : "memory"); \
    return result; \
}
FORM(s1e1r) FORM(s1e1w) FORM(s1e0r) FORM(s1e0w) FORM(s1e1rp) FORM(s1e1wp)
FORM(s12e1r) FORM(s12e1w) FORM(s12e0r) FORM(s12e0w) FORM(s1e2r) FORM(s1e2w) FORM(s1e3r) FORM(s1e3w)
