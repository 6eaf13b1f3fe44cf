/* Switches that look alike. Where the id comes from, and what else the code does with it, tells which serve messages.
   A comment above each says what it is: `sign NAME: BASIS IDS`, or `candidate NAME: ORIGIN, WORDS OF ITS REASONS`. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define APART __attribute__((noinline))
volatile u32 sink;

struct message { u32 size; u16 id, status; u32 a, b; u64 c, d; };
void receive(void *to, u32 size);
void say(const char *text, ...);

#define FIVE(X, d) X(d, 1) X(d, 2) X(d, 3) X(d, 5) X(d, 6)
/* These are given a value and not the message, so the switch's shape shows nothing. */
#define TAKES_VALUE(d, id) APART void d##_##id(u64 value) { sink = value * id + __COUNTER__; }
#define TAKES_MESSAGE(d, id) APART void d##_##id(struct message *m) { sink = m->a * id + __COUNTER__; }
#define TAKES_NOTHING(d, id) APART void d##_##id(void) { sink = id + __COUNTER__; }
#define WITH_NOTHING(d, id) case id: d##_##id(); break;
#define WITH_VALUE(d, id) case id: d##_##id(value); break;
#define WITH_MESSAGE(d, id) case id: d##_##id(m); break;

/* sign trapped: exception 1 2 3 5 6 */
FIVE(TAKES_VALUE, trapped)
APART void trapped(u32 id, u64 value) { switch (id) { FIVE(WITH_VALUE, trapped) } sink = 0; }
APART void trap(u64 *saved) { trapped(saved[0], saved[1]); sink = 1; }
__asm__(".text\n.globl vector\n.type vector, %function\nvector:\n"
        "stp x0, x1, [sp, #-16]!\nmov x0, sp\nbl trap\nldp x0, x1, [sp], #16\neret\n.size vector, . - vector");

/* sign monitored: exception 1 2 3 5 6 */
FIVE(TAKES_VALUE, monitored)
void monitored(void) {
    register u64 x0 __asm__("x0") = 0xb2000000, x1 __asm__("x1") = 0;
    __asm__ volatile("smc #0" : "+r"(x0), "+r"(x1));
    u64 value = x1;
    switch ((u32)x0) { FIVE(WITH_VALUE, monitored) }
    sink = 0;
}

/* sign polled: mailbox 1 2 3 5 6 */
#define MAILBOX ((volatile u32 *)0x285408810)
FIVE(TAKES_VALUE, polled)
#define WITH_NEXT_WORD(d, id) case id: d##_##id(MAILBOX[1]); break;
void polled(void) { switch (MAILBOX[0]) { FIVE(WITH_NEXT_WORD, polled) } sink = 0; }

/* sign passed: mailbox 1 2 3 5 6 */
FIVE(TAKES_VALUE, passed)
APART void passed(u32 id, u64 value) { switch (id) { FIVE(WITH_VALUE, passed) } sink = 0; }
void interrupt(void) { passed(MAILBOX[4], MAILBOX[5]); sink = 1; }

/* sign acknowledged: mailbox 1 2 3 5 6 */
FIVE(TAKES_NOTHING, acknowledged)
void acknowledged(void) { switch (MAILBOX[12]) { FIVE(WITH_NOTHING, acknowledged) } MAILBOX[11] = 1; }

/* sign waiting: mailbox 1 2 3 5 6 */
FIVE(TAKES_NOTHING, waiting)
void waiting(void) { for (;;) { __asm__ volatile("wfe"); switch (MAILBOX[16]) { FIVE(WITH_NOTHING, waiting) } } }

/* sign fetched: mailbox 1 2 3 5 6 */
FIVE(TAKES_VALUE, fetched)
APART u32 fetch(void) { while (!MAILBOX[20]) {} u32 id = MAILBOX[21]; MAILBOX[20] = 0; return id; }
void fetched(void *self, u64 value) { switch (fetch()) { FIVE(WITH_VALUE, fetched) } sink = 0; }

/* sign copied: mailbox 1 2 3 5 6 */
FIVE(TAKES_MESSAGE, copied)
APART void copied(struct message *m) { switch (m->id) { FIVE(WITH_MESSAGE, copied) } sink = 0; }
void copy_in(void) { struct message m; m.id = MAILBOX[8]; m.a = MAILBOX[9]; copied(&m); }

/* sign slotted: ring 1 2 3 5 6 */
struct message ring[16];
u32 tail;
FIVE(TAKES_VALUE, slotted)
#define WITH_FIELD(d, id) case id: d##_##id(m->a); break;
void slotted(void) {
    struct message *m = &ring[tail++ % 16];
    switch (m->id) { FIVE(WITH_FIELD, slotted) }
    sink = 0;
}

/* sign circling: ring 1 2 3 5 6 */
FIVE(TAKES_MESSAGE, circling)
void circling(void) {
    for (u32 head = 0;; head = (head + 1) % 16) {
        struct message *m = &ring[head];
        switch (m->id) { FIVE(WITH_MESSAGE, circling) }
        sink = 0;
    }
}

/* sign served: received 1 2 3 5 6 */
FIVE(TAKES_MESSAGE, served)
void served(void) {
    struct message copy, *m = &copy;
    receive(m, sizeof *m);
    switch (m->id) { FIVE(WITH_MESSAGE, served) }
}

/* sign fixed: handlers 1 2 3 5 6 */
struct message inbox;
FIVE(TAKES_MESSAGE, fixed)
void fixed(void) { struct message *m = &inbox; switch (m->id) { FIVE(WITH_MESSAGE, fixed) } m->id = 0; }

/* sign queued: handlers 1 2 3 5 6 */
FIVE(TAKES_MESSAGE, queued)
void queued(struct message *m, u32 count) { for (; count--; m++) switch (m->id) { FIVE(WITH_MESSAGE, queued) } }

/* sign answering: status 1 2 3 4 5 6 7 8 9 10 11 12 13 14 */
#define READS(id, field) case id: sink = m->field * id; sink = id; break;
#define IGNORES(id) case id: sink = id; sink = 2 * id; sink = 0; break;
void answering(struct message *m) {
    m->status = 0;
    switch (m->id) {
        READS(1, a) READS(2, b) READS(3, c) READS(4, d) READS(5, b) READS(6, a)
        IGNORES(7) IGNORES(8) IGNORES(9) IGNORES(10) IGNORES(11) IGNORES(12) IGNORES(13) IGNORES(14)
    }
}

/* sign checking: mailbox 1 20 300 4000 50000 */
#define SPARSE(X, d) X(d, 1) X(d, 20) X(d, 300) X(d, 4000) X(d, 50000)
#define CHECKED(id, size) case id: if (length == size) checking_##id(m); else if (length == size + 64) say("old"); break;
SPARSE(TAKES_MESSAGE, checking)
APART void checking(void *self, struct message *m, u64 length) {
    switch (m->id) { CHECKED(1, 8) CHECKED(20, 12) CHECKED(300, 16) CHECKED(4000, 20) CHECKED(50000, 24) }
    sink = 0;
}
void notified(void) { checking(0, (struct message *)(u64)MAILBOX[24], MAILBOX[25]); sink = 1; }

/* sign secure: numbers 0x82000001 0x82000002 0xc2000003 0xc2000008 */
#define SMC(X, d) X(d, 0x82000001) X(d, 0x82000002) X(d, 0xc2000003) X(d, 0xc2000008)
SMC(TAKES_VALUE, secure)
void secure(u32 id, u64 value) { switch (id) { SMC(WITH_VALUE, secure) } sink = 0; }

/* sign saved: numbers 0x82000001 0x82000002 0xc2000003 0xc2000008 */
SMC(TAKES_VALUE, saved)
void saved(u64 *registers) { u64 value = registers[1]; switch (registers[0]) { SMC(WITH_VALUE, saved) } sink = 0; }

/* sign ioctl: numbers 0x40044101 0x80084102 0xc0104103 0xc0184104 */
#define IOCTLS(X, d) X(d, 0x40044101) X(d, 0x80084102) X(d, 0xc0104103) X(d, 0xc0184104)
IOCTLS(TAKES_VALUE, ioctl)
void ioctl(void *file, u32 id, u64 value) { switch (id) { IOCTLS(WITH_VALUE, ioctl) } sink = 0; }

/* candidate hashing: unknown, nothing shows */
#define ALGORITHMS(X, d) X(d, 0x30000001) X(d, 0x30000002) X(d, 0x30000003) X(d, 0x30000110) X(d, 0xf0000613)
ALGORITHMS(TAKES_VALUE, hashing)
void hashing(u32 algorithm, u64 value) { switch (algorithm) { ALGORITHMS(WITH_VALUE, hashing) } sink = 0; }

/* candidate deriving: unknown, packed fields */
struct attribute { u32 id, a, b; u64 c, d; };
void deriving(struct attribute *m) {
    switch (m->id) {
        READS(0xd0000132, a) READS(0xd0000141, b) READS(0xd0000246, c) READS(0xd0000446, d) READS(0xd0000944, b)
        READS(0xf00004c0, a)
    }
}

/* candidate revised: mailbox, nothing shows */
FIVE(TAKES_NOTHING, revised)
void revised(void) { switch (*(volatile u32 *)0x285840000) { FIVE(WITH_NOTHING, revised) } sink = 0; }

/* candidate requested: constant, only constants */
FIVE(TAKES_VALUE, requested)
APART void requested(u32 id, u64 value) {
    switch (id) { FIVE(WITH_VALUE, requested) default: say("unknown command %d", id); }
    sink = 0;
}
void start(void) { requested(1, 0); requested(3, 8); sink = 1; }

/* candidate built: constant, only constants */
FIVE(TAKES_MESSAGE, built)
APART void built(struct message *m) { switch (m->id) { FIVE(WITH_MESSAGE, built) } sink = 0; }
void build(u32 a) { struct message m; m.id = 5; m.a = a; built(&m); }

/* candidate stepping: unknown, as a state */
#define STATE(d, n) APART void d##_##n(struct message *m) { if (m->a & n) m->id = n % 3 + 1; sink = __COUNTER__; }
FIVE(STATE, stepping)
void stepping(struct message *m) { switch (m->id) { FIVE(WITH_MESSAGE, stepping) } sink = 0; }

/* candidate closing: unknown, as a state */
void closing(struct message *m) {
    switch (m->id) { READS(1, a) READS(2, b) READS(3, c) READS(4, d) READS(5, b) READS(6, a) case 7: m->id = m->b; }
}

/* candidate connected: unknown, nothing shows */
struct connection { u64 buffers[8], address; u32 state, a, b; u64 c, d; };
void connected(struct connection *m) {
    switch (m->state) {
        READS(1, a) READS(2, b) READS(3, c) READS(4, d) READS(5, b) READS(6, a)
        case 7: say("peer %p", &m->address);
    }
}

/* candidate drawing: unknown, pointers to code */
struct shape { void (*const *methods)(struct shape *); u32 kind; };
#define WITH_METHOD(d, id) case id: shape->methods[id](shape); __asm__ volatile("// " #id); break;
void drawing(struct shape *shape) { switch (shape->kind) { FIVE(WITH_METHOD, drawing) } }

/* candidate measuring: unknown, list or a tree */
struct element { u32 type, a, b; u64 c, d; struct element *next; };
void measuring(struct element *m) {
    for (; m; m = m->next)
        switch (m->type) { READS(1, a) READS(2, b) READS(3, c) READS(4, d) READS(5, b) READS(6, a) }
}

/* sign unbounded: handlers 0 1 2 3 */
struct brief { u8 id; u32 a; };
#define TAKES_BRIEF(id) APART void unbounded_##id(struct brief *m) { sink = m->a + id + __COUNTER__; }
TAKES_BRIEF(0) TAKES_BRIEF(1) TAKES_BRIEF(2) TAKES_BRIEF(3)
const struct { void (*handlers[4])(struct brief *); u64 other[252]; } briefs = {
    {unbounded_0, unbounded_1, unbounded_2, unbounded_3}, {[0 ... 251] = 0x1122334455667788}};
void unbounded(struct brief *m) { ((void (*const *)(struct brief *))&briefs)[m->id](m); sink = 0; }

/* sign overrunning: handlers 0 1 2 3 */
#define TAKES_NEXT(id) APART void overrunning_##id(struct brief *m) { sink = m->a + id + __COUNTER__; }
TAKES_NEXT(0) TAKES_NEXT(1) TAKES_NEXT(2) TAKES_NEXT(3) TAKES_NEXT(4) TAKES_NEXT(5)
/* Other tables follow the services, as a linker lays them out. */
struct service { u64 flags; void (*handler)(struct brief *); };
const struct { struct service own[4], other[252]; } neighbours = {
    {{0, overrunning_0}, {0, overrunning_1}, {0, overrunning_2}, {0, overrunning_3}},
    {{0, overrunning_4}, {0, (void *)0x1234}, {0, overrunning_5}}};
const struct service *const others = neighbours.other;
void overrunning(struct brief *m) { ((const struct service *)&neighbours)[m->id].handler(m); sink = 0; }

/* candidate probing: unknown, nothing shows */
#define PROBES(id) APART int probe_##id(u64 node) { return node + id + __COUNTER__; }
PROBES(0) PROBES(1) PROBES(2) PROBES(3) PROBES(4) PROBES(5) PROBES(6) PROBES(7)
struct registered { const char *name; u32 class; int (*probe)(u64); };
struct registered registry[] = {
    {"uart one", 0, probe_0}, {"uart two", 0, probe_1}, {"uart three", 0, probe_2}, {"iommu one", 1, probe_3},
    {"iommu two", 1, probe_4}, {"gic one", 2, probe_5}, {"gic two", 2, probe_6}, {"gic three", 2, probe_7}};
int probing(u64 node, u32 class) {
    for (volatile struct registered *one = registry; one != registry + 8; one++)
        if (one->class == class) return one->probe(node);
    return -9;
}

/* candidate routing: global, looked up in a table */
#define ROUTES(id) APART int route_##id(u64 number) { return number + id + __COUNTER__; }
ROUTES(0) ROUTES(1) ROUTES(2) ROUTES(3)
const struct { const char *name; int (*handle)(u64); } routes[] = {
    {"vendor", route_0}, {"architecture", route_1}, {"standard", route_2}, {"trusted", route_3}};
u8 positions[64];
void routing(u64 number) {
    u8 position = positions[number >> 24 & 63];
    if (position < 4) sink = routes[position].handle(number);
}

/* candidate nesting: unknown, list or a tree */
FIVE(TAKES_MESSAGE, nesting)
APART void nesting(struct message *m) {
    switch (m->id) { FIVE(WITH_MESSAGE, nesting) case 7: nesting((struct message *)m->c); }
    sink = 0;
}

/* candidate parsing: unknown, nothing shows */
FIVE(TAKES_VALUE, parsing)
void parsing(u32 option, u64 value) {
    switch (option) { FIVE(WITH_VALUE, parsing) default: say("Unrecognized command-line option"); }
    sink = 0;
}

/* candidate decoding: unknown, four letters */
struct frame { u32 format, a; };
#define CODECS(X, d) X(d, 0x34363248) X(d, 0x43564548) X(d, 0x30385056) X(d, 0x30395056)
#define TAKES_FRAME(d, id) APART void d##_##id(struct frame *m) { sink = m->a + __COUNTER__; }
CODECS(TAKES_FRAME, decoding)
void decoding(struct frame *m) { switch (m->format) { CODECS(WITH_MESSAGE, decoding) } sink = 0; }

/* candidate sizing: unknown, only calculate */
struct picture { u32 width, height, format; };
#define SIZE(d, id) APART u32 d##_##id(struct picture *p) { return p->width * p->height * (id + 2); }
#define WITH_PICTURE(d, id) case id: *size = d##_##id(p); break;
FIVE(SIZE, sizing)
void sizing(struct picture *p, u32 *size) { switch (p->format) { FIVE(WITH_PICTURE, sizing) } }

/* Objects that keep the address of their device. */
struct device { u64 uses; volatile u32 *base; } *box, *other_box, *chip;
void *allocate(u64 size);
APART void construct(struct device *d, u64 base) { d->base = (volatile u32 *)base; }
void make_box(void) { struct device *d = allocate(16); d->base = MAILBOX; box = d; }
void make_other_box(void) { struct device *d = allocate(16); construct(d, 0x286408000); other_box = d; }
void make_chip(void) { struct device *d = allocate(16); d->base = (volatile u32 *)0x285840000; chip = d; }

/* sign owned: mailbox 1 2 3 5 6 */
FIVE(TAKES_VALUE, owned)
void owned(void) { u64 value = box->base[0x20d]; switch (box->base[0x20c]) { FIVE(WITH_VALUE, owned) } sink = 0; }

/* sign asked: mailbox 1 2 3 5 6 */
FIVE(TAKES_VALUE, asked)
APART u32 ask(struct device *d) { u32 word = d->base[0x20c]; d->base[0x44] = 1; return word; }
void asked(void) { u32 value = ask(other_box); switch (value >> 24) { FIVE(WITH_VALUE, asked) } sink = 0; }

/* candidate probed: mailbox, nothing shows */
FIVE(TAKES_NOTHING, probed)
void probed(void) { switch (chip->base[0x100]) { FIVE(WITH_NOTHING, probed) } sink = 0; }

/* Linux's `readl`, with the entry that marks it in the table of instructions to patch. */
static inline __attribute__((always_inline)) u32 readl(volatile u32 *address) {
    u32 value;
    __asm__ volatile("1: ldr %w0, [%1]\n.pushsection .altinstructions, \"a\"\n"
                     ".word 1b - ., 2f - .\n.hword 0\n.byte 4, 4\n.popsection\n"
                     ".subsection 1\n2: ldar %w0, [%1]\n.previous" : "=r"(value) : "r"(address));
    return value;
}
struct driver { volatile u32 *base; u32 seen[8]; };
#define NOTES(d, id) case id: driver->seen[id] = value; __asm__ volatile("// " #id); break;

/* sign mailed: log 1 2 3 5 6 */
void mailed(struct driver *driver) {
    u32 id = readl(driver->base + 0x400), value = readl(driver->base + 0x402);
    switch (id) { FIVE(NOTES, mailed) default: say("Invalid msg %d", id); }
}

/* candidate completed: mailbox, nothing shows */
void completed(struct driver *driver, u32 value) {
    switch (readl(driver->base + 2)) { FIVE(NOTES, completed) default: say("unknown command status"); }
}

/* candidate interrupted: mailbox, nothing shows */
FIVE(TAKES_VALUE, interrupted)
void interrupted(struct driver *driver, u64 value) {
    switch (readl(driver->base)) { FIVE(WITH_VALUE, interrupted) }
    driver->base[1] = 1;
}

/* Its last arm calls what was registered at run time. `operations` happens to have a function at the same offset. */
/* sign notifying: handlers 1 2 3 5 6 9 */
struct endpoint { void *owner; void (*callback)(void *owner, struct message *m); };
FIVE(TAKES_MESSAGE, notifying)
APART void opened(void) { sink = __COUNTER__; }
APART void closed(void) { sink = __COUNTER__; }
void (*const operations[])(void) = {opened, closed};
void notifying(struct endpoint **endpoints, struct message *m) {
    switch (m->id) { FIVE(WITH_MESSAGE, notifying) case 9: (*endpoints)->callback((*endpoints)->owner, m); }
    sink = 0;
}

/* candidate adjusting: unknown, nothing shows */
struct control { u32 reg, shift; };
#define SETS(id) case id: sink = id; __asm__ volatile("// " #id); break;
void adjusting(struct control *control) {
    switch (control->reg) { SETS(1) SETS(2) SETS(3) SETS(4) SETS(5) SETS(6) default: return; }
    say("changed");
    for (u32 bit = 0; bit < control->shift; bit++) say("shifted");
}
