/* Dispatchers in many styles, and switches that are none. The handler of id N in dispatcher D is D_N. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define APART __attribute__((noinline))
#define KEEP __attribute__((used))
#define COUNT(array) (sizeof(array) / sizeof *(array))

struct message { u8 id8, flags; u16 id16; u32 id32, a, b; u64 c; };
typedef int handler(struct message *);
volatile u32 sink;
volatile u64 doorbell;

APART void say(const char *text, u32 number) { while (*text) sink = *text++ + number; }
APART void die(void) { say("halted", 0); for (;;) {} }
APART struct message *receive(void) { return (struct message *)doorbell; }
APART int unsupported(struct message *m) { return -38; }

#define HANDLER(d, id) APART int d##_##id(struct message *m) { sink = m->a + id; return sink + __COUNTER__; }
#define CASE(d, id) case id: return d##_##id(m);
#define SWITCH(d, value, IDS) IDS(HANDLER, d) \
    int d(struct message *m) { switch (value) { IDS(CASE, d) } say("no", 0); return -1; }

#define DENSE(X, d) X(d, 0) X(d, 1) X(d, 2) X(d, 3) X(d, 4) X(d, 6) X(d, 7) X(d, 8) X(d, 9) X(d, 11) X(d, 12) X(d, 13)
#define RAISED(X, d) X(d, 0x200) X(d, 0x201) X(d, 0x202) X(d, 0x204) X(d, 0x205) X(d, 0x206) X(d, 0x207) X(d, 0x208) \
    X(d, 0x20a) X(d, 0x20b) X(d, 0x20c) X(d, 0x20f)
#define SPARSE(X, d) X(d, 0) X(d, 0x2d) X(d, 0x404) X(d, 0x7000) X(d, 0x8001) X(d, 0xff00) X(d, 0xffff)
#define WIDE(X, d) X(d, 3) X(d, 0x10001) X(d, 0x414e4521) X(d, 0x80000000) X(d, 0x80000001) X(d, 0x80000002) \
    X(d, 0x80000003) X(d, 0x80000005) X(d, 0x80000006) X(d, 0x80000007) X(d, 0xdeadbeef) X(d, 0xfffffffe)
#define STEPPED(X, d) X(d, 0x10) X(d, 0x20) X(d, 0x30) X(d, 0x40) X(d, 0x60) X(d, 0x70) X(d, 0x80) X(d, 0xf0)
#define FEW(X, d) X(d, 1) X(d, 2) X(d, 3) X(d, 5) X(d, 6)

SWITCH(dense, m->id8, DENSE)
SWITCH(raised, m->id16, RAISED)
SWITCH(sparse, m->id16, SPARSE)
SWITCH(wide, m->id32, WIDE)
SWITCH(stepped, m->id8, STEPPED)
SWITCH(packed, m->id32 >> 12 & 0xff, DENSE)
SWITCH(negative, (short)m->id16 + 0, DENSE)

/* Long arms need a jump table of halfwords. */
#define FOUR(statement) statement statement statement statement
#define PADDED(d, id) case id: status = d##_##id(m); FOUR(FOUR(sink += id + 1;)) break;
#define LONG_SWITCH(d, ARM) DENSE(HANDLER, d) \
    void d(struct message *m) { int status; switch (m->id16) { DENSE(ARM, d) default: die(); } m->b = status; }
LONG_SWITCH(halfwords, PADDED)

/* A chain of ifs, after a guard and a loop that have nothing to do with the id. */
#define IF(d, id) if (m->id16 == id) return d##_##id(m);
SPARSE(HANDLER, chain)
int chain(struct message *m, u32 length) {
    if (length < sizeof *m) return -22;
    for (int i = 0; i < 100; i++) if (sink & 1) sink = i;
    SPARSE(IF, chain)
    return -1;
}

/* The main loop itself dispatches, and logs in every arm. */
#define LOGGED(d, id) case id: say("got", id); m->b = d##_##id(m); break;
RAISED(HANDLER, looping)
void looping(void) {
    for (;;) {
        struct message *m = receive();
        switch (m->id16) { RAISED(LOGGED, looping) default: say("what", m->id16); }
        doorbell = (u64)m;
    }
}

/* Tables of functions: with null holes, with a filler, and writable. */
#define SLOT(d, id) [id & 0xff] = d##_##id,
RAISED(HANDLER, indexed)
static handler *const indexed_table[] = {RAISED(SLOT, indexed)};
int indexed(struct message *m) {
    u32 index = m->id16 - 0x200;
    if (index >= COUNT(indexed_table)) return -1;
    if (!indexed_table[index]) return -2;
    return indexed_table[index](m);
}

FEW(HANDLER, filled)
handler *filled_table[256] = {[0 ... 255] = unsupported, FEW(SLOT, filled)};
int filled(struct message *m) { return filled_table[m->id8](m); }

DENSE(HANDLER, patched)
handler *const patched_table[] = {[0 ... 13] = unsupported, DENSE(SLOT, patched)};
int patched(struct message *m) { return m->id32 < COUNT(patched_table) ? patched_table[m->id32](m) : -1; }

/* Records searched in a loop, in the dispatcher and in a helper, and by halves. */
#define RECORD(d, id) {id, "CMD_" #d "_" #id, d##_##id},
struct record { u32 id; const char *name; handler *run; };

WIDE(HANDLER, searched)
static const struct record searched_table[] = {WIDE(RECORD, searched)};
int searched(struct message *m) {
    for (u32 i = 0; i < COUNT(searched_table); i++)
        if (searched_table[i].id == m->id32) { say(searched_table[i].name, 0); return searched_table[i].run(m); }
    return -1;
}

SPARSE(HANDLER, helped)
struct record helped_table[] = {SPARSE(RECORD, helped) {0}};
APART const struct record *find(u32 id) {
    for (const struct record *record = helped_table; record->run; record++)
        if (record->id == id) return record;
    return 0;
}
int helped(struct message *m) {
    const struct record *record = find(m->id16);
    return record ? record->run(m) : -1;
}

STEPPED(HANDLER, bisected)
const struct record bisected_table[] = {STEPPED(RECORD, bisected)};
int bisected(struct message *m) {
    for (u32 low = 0, high = COUNT(bisected_table); low < high;) {
        u32 middle = (low + high) / 2;
        if (bisected_table[middle].id == m->id16) return bisected_table[middle].run(m);
        if (bisected_table[middle].id < m->id16) low = middle + 1; else high = middle;
    }
    return -1;
}

/* Virtual calls: through a global pointer that start-up code sets, and through `this`. Both tables are alike. */
struct object { const struct methods *methods; u64 calls; };
#define METHOD(d, id) int (*m##id)(struct object *, struct message *);
struct methods { FEW(METHOD, ) };
#define VIRTUAL(d, id) APART int d##_##id(struct object *o, struct message *m) { return m->a + o->calls++ + __COUNTER__; }
#define POINTER(d, id) d##_##id,
#define INVOKE(d, id) case id: return o->methods->m##id(o, m);

FEW(VIRTUAL, global)
const struct methods global_methods = {FEW(POINTER, global)};
struct object global_object = {&global_methods}, *global_pointer = &global_object;
int global(struct message *m) { struct object *o = global_pointer; switch (m->id16) { FEW(INVOKE, ) } return -1; }

FEW(VIRTUAL, member)
const struct methods member_methods = {FEW(POINTER, member)};
struct object member_object;
APART int member(struct object *o, struct message *m) { switch (m->id16) { FEW(INVOKE, ) } return -1; }
APART void construct(struct object *o) { o->methods = &member_methods; }
void serve(void) { construct(&member_object); for (;;) member(&member_object, receive()); }

/* Nothing ties this object to its table but the table's length. */
struct heap_object { const struct heap_methods *methods; u64 calls; };
struct heap_methods { DENSE(METHOD, ) };
#define HEAP_INVOKE(d, id) case id: return o->methods->m##id((struct object *)o, m);
DENSE(VIRTUAL, heap)
const struct heap_methods heap_methods = {DENSE(POINTER, heap)};
void heap_construct(struct heap_object *o) { o->methods = &heap_methods; }
APART int heap(struct heap_object *o, struct message *m) { switch (m->id32) { DENSE(HEAP_INVOKE, ) } return -1; }
int heap_serve(struct heap_object **o) { return heap(*o, receive()) + 1; }

/* The id comes apart from its payload. */
STEPPED(HANDLER, separate)
int separate(u8 id, struct message *m) {
    switch (id) { STEPPED(CASE, separate) }
    say("unknown command %d", id);
    return -1;
}

/* Inlined handlers, named by a table that has the id first. */
KEEP const struct { u16 id; const char *name; } inlined_names[] = {
    {0x700, "NOTHING"}, {0x701, "SET_A"}, {0x702, "SET_B"}, {0x703, "RING"}, {0x710, "SUM"}, {0x711, "ADD"}, {0x7ff, "EVENT"}};
void inlined(struct message *m) {
    switch (m->id16) {
    case 0x700: break;
    case 0x701: sink = m->a; break;
    case 0x702: sink = m->b * 3; sink = 0; break;
    case 0x703: doorbell = m->c; break;
    case 0x710: case 0x711: m->c = (u64)m->a + m->flags; break;
    default: say("bad", 0);
    }
}

/* None of these is a dispatcher. */
const char *describe(int error) {
    switch (error) { case 1: return "busy"; case 2: return "late"; case 3: return "lost"; case 6: return "dead"; }
    return "fine";
}
struct port { char name[64]; u32 mode, rate; };
void configure(struct port *port) {
    switch (port->mode) {
    case 0: sink = port->rate; break;
    case 1: sink = port->rate * 3; sink = 1; break;
    case 2: say("two", port->rate); break;
    case 3: doorbell = 3; break;
    case 5: die();
    }
}
void parse(const char *text) {
    for (; *text; text++)
        switch (*text) {
        case 'a': say(text, 1); break;
        case 'b': sink = 7; break;
        case 'c': doorbell = 9; break;
        case 'd': say(text + 1, 2); break;
        case 'x': die();
        }
}
struct script { u8 code[256]; u32 results[8]; };
int interpret(struct script *s, int at) {
    switch (s->code[at]) {
    case 0: sink = s->code[at + 1]; break;
    case 1: doorbell = s->code[at + 2]; break;
    case 2: s->results[1] = s->code[at + 3]; break;
    case 3: s->results[0] += s->code[at + 1]; break;
    case 4: sink = s->code[at + 4] * 5; sink = 0; break;
    default: say("unknown command %d", at);
    }
    return at + 5;
}

KEEP void *const entry_points[] = {dense, raised, sparse, wide, stepped, packed, negative, halfwords, chain, looping, indexed,
    filled, patched, searched, helped, bisected, global, heap_construct, separate, inlined, describe, configure, parse,
    interpret};
