/* Firmware whose dispatcher indexes a global ring itself. The ring is empty after the boot.
   With SLEEPS it never returns, and with SILENT it tells the host no status. */

#define APART __attribute__((noinline))
#define DEVICE ((volatile unsigned *)0x230000000)

struct message { unsigned short id, status; unsigned level, size, spare[21]; };

struct message ring[8];
volatile unsigned head;
unsigned tail, is_on;
char stack[0x2000] __attribute__((aligned(16)));

APART int power(struct message *m) {
    if (m->level > 3) return 1;
    DEVICE[1] = m->level;
    is_on = 1;
    return 0;
}

APART int start(struct message *m) {
    if (!is_on) return 2;
    if (m->size < 16 || m->size > 4096) return 3;
    DEVICE[2] = m->size;
    return 0;
}

APART int stop(struct message *m) { DEVICE[3] = m->level; return 0; }
APART int ask(struct message *m) { m->size = DEVICE[4]; return 0; }

APART void serve(void) {
#ifdef SLEEPS
    for (;;) {
        while (tail == head) __asm__ volatile("wfi" ::: "memory");
#else
    while (tail != head) {
#endif
        struct message *m = &ring[tail];
        int status;
        switch (m->id) {
        case 0x10: status = power(m); break;
        case 0x11: status = start(m); break;
        case 0x12: status = stop(m); break;
        case 0x40: status = ask(m); break;
        default: status = 99;
        }
#ifdef SILENT
        DEVICE[5] = status;
#else
        m->status = status;
#endif
        tail = (tail + 1) & 7;
    }
}

void run(void) {
    for (;;) {
        serve();
        __asm__ volatile("wfi" ::: "memory");
    }
}

/* x3 is left pointing at a global, as if it were an argument. */
__asm__(".text\n.globl _start\n_start: ldr x0, =stack + 0x2000\nmov sp, x0\nldr x3, =is_on\nbl run\n.ltorg");
