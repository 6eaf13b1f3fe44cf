/* Functions that are costly to search, around two dispatchers. */

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define APART __attribute__((noinline))
volatile u32 sink;
struct message { u32 size; u16 id, status; u32 words[32]; };
void say(const char *text, ...);

#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)

/* Each test of the word divides each set of values that it may have, into thousands at the end. */
#define TEST(n) if ((word * (2 * n + 1) & 0x3000) == 0x1000) sink = n;
void doubling(u32 word) { if (word == 1) say("one"); if (word == 4) say("four"); if (word == 9) say("nine"); SIXTEEN(TEST, 1) }

/* The value that it tests most is also the count of its loops. */
#define LOOP(n) for (u32 i = 0; i < m->size; i++) { if (sink & 1) say("odd", n); if (i + 1 != m->size) say(", "); }
void counting(struct message *m) {
    if (m->size == 0) say("none"); else if (m->size == 1) say("one"); else if (m->size == 7) say("seven");
    SIXTEEN(LOOP, 1)
}

#define HANDLER(n) APART void handle_##n(struct message *m) { sink = m->words[0] + n; }
#define CASE(n) case n: handle_##n(m); break;
FOUR(HANDLER, 1)
void small(struct message *m) { switch (m->id) { FOUR(CASE, 1) } }

/* As large as Apple's is reported to be, with no table of names: 96 inline arms that log, check and hang. */
#define ASSERT(c) if (!(c)) { say("ERR %s", #c); for (;;) __asm__ volatile(""); }
struct controller { u32 logs, values[64]; u64 (*now)(void); };
#define ARM(n) case n: \
    if (self->logs) say("CMD = %#04x at %lld", m->id, self->now()); \
    ASSERT(length == 8 + n % 23 * 4) \
    if (n % 3 == 0) { ASSERT(m->words[n % 32] < n) self->values[n % 64] = m->words[n % 7]; } \
    if (n % 4 == 0) for (u32 i = 0; i < m->words[1]; i++) sink = m->words[2 + i] + n; \
    sink = n; \
    break;
int large(struct controller *self, struct message *m, u64 length) {
    m->status = 0;
    switch (m->id) {
        SIXTEEN(ARM, 0x0) SIXTEEN(ARM, 0x1) SIXTEEN(ARM, 0x2) SIXTEEN(ARM, 0x3) SIXTEEN(ARM, 0x4) SIXTEEN(ARM, 0x5)
    }
    sink = (u64)m;
    return 0;
}
