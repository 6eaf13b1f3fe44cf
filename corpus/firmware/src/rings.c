/* Made-up firmware that is driven as the M2's is reported to be. It turns on its MMU, shakes hands with the host, and
 * takes commands from a shared ring. The layout of the task manager's record is invented. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define APART __attribute__((noinline))
#define CHECK(condition) if (!(condition)) hang(#condition)
#define AT(type, pointer, offset) (*(type *)((u8 *)(pointer) + (offset)))

/* The code and the registers are reached only through these virtual addresses. */
#define CODE 0x10000000000ul
#define WINDOW 0x10040000000ul
#define WINDOW_PHYSICAL 0x280000000ul
#define REGISTER(address) (*(volatile u32 *)(WINDOW - WINDOW_PHYSICAL + (address)))
#define SCRATCH(index) REGISTER(0x285840048 + 4 * (index))
#define DOORBELL REGISTER(0x285844000)
#define PENDING REGISTER(0x28584c000)
#define ACKNOWLEDGE REGISTER(0x285850000)
#define TASK_MANAGER(offset) REGISTER(0x285c20400 + (offset))
#define TASK_QUEUE(queue, offset) REGISTER(0x285c20800 + 0x2c * (u64)(queue) + (offset))

#define READY 0x08042006
#define WAKE 0xf7fbdff9
#define ANSWERED 1
#define RING_SLOTS 4
#define PROGRAMS 4
#define TASK_SLOTS 32

enum { TERMINAL, IO, DEBUG, BUF_H2T, BUF_T2H, SHAREDMALLOC, IO_T2H, DATA_CHAIN_H2T, CHANNELS };
enum { GENERIC, KERNEL, DESCRIPTOR, OPERATION, PROCEDURE, TDPROP, SECTIONS };
enum { START, STOP, PING = 0x11, LOAD_PROGRAM = 0x200, UNLOAD_PROGRAM, PROCEDURE_CALL = 0x204 };

struct slot { volatile u64 address, length, reply_length, unused[5]; };
struct channel { char name[64]; u32 type, bit; u64 slots; struct slot *ring; u8 unused[168]; };
struct buffer { u32 valid, id; u64 unused[2], address, size, more; };
struct header { u32 unused; u16 id, result; };
struct load { struct header header; struct buffer sections[9]; u32 program, unused; };
struct call { struct header header; u32 program, process; u64 unused; u32 priority; u64 cookie; u32 count; u8 more[0x34]; struct buffer buffers[8]; };

/* What the host and the task manager read must lie in shared memory. */
struct shared { u64 slots[TASK_SLOTS]; u32 event[10]; };

struct state {
    struct channel *channels;
    struct shared *shared;
    u32 positions[CHANNELS], sequence;
    struct program { bool loaded; u64 sections[SECTIONS]; } programs[PROGRAMS];
} the_state;

[[gnu::used]] const struct { u64 id; const char *name; } command_names[] = {
    {START, "CSNE_CMD_START"}, {STOP, "CSNE_CMD_STOP"}, {PING, "CSNE_CMD_PING"},
    {LOAD_PROGRAM, "CSNE_CMD_LOAD_PROGRAM"}, {UNLOAD_PROGRAM, "CSNE_CMD_UNLOAD_PROGRAM"},
    {PROCEDURE_CALL, "CSNE_CMD_PROCEDURE_CALL"},
};
static const char channel_names[CHANNELS][16] = {
    "TERMINAL", "IO", "DEBUG", "BUF_H2T", "BUF_T2H", "SHAREDMALLOC", "IO_T2H", "DATA_CHAIN_H2T",
};

[[gnu::aligned(16)]] u8 boot_stack[0x4000];
[[gnu::aligned(0x1000)]] static u64 tables[3][512];
const char *volatile last_logged;

[[noreturn]] APART static void hang(const char *condition) {
    for (;;)
        last_logged = condition;
}

static struct slot *next_slot(struct state *state, u32 channel) {
    return &state->channels[channel].ring[state->positions[channel]++ % RING_SLOTS];
}

APART static u64 ask_host(struct state *state, u32 channel, u64 address, u64 length) {
    struct slot *slot = next_slot(state, channel);
    slot->length = length;
    slot->address = address;
    DOORBELL = 1 << channel;
    while (!(PENDING & 1 << channel)) {}
    ACKNOWLEDGE = 1 << channel;
    return slot->address & ~ANSWERED;
}

APART static void start_engine(struct state *state) {
    for (u32 queue = 0; queue < 8; queue++)
        TASK_QUEUE(queue, 0) = 0x201;
    TASK_MANAGER(0x20) |= 1 << 13;
}

/* The valid records are the sections, in their order. */
APART static void load_program(struct state *state, struct load *load) {
    u32 index = 0, count = 0;
    while (index < PROGRAMS && state->programs[index].loaded)
        index++;
    CHECK(index < PROGRAMS);
    for (u32 record = 0; record < 9 && count < SECTIONS; record++)
        if (load->sections[record].valid & 1)
            state->programs[index].sections[count++] = load->sections[record].address;
    CHECK(count == SECTIONS);
    state->programs[index].loaded = true;
    load->program = index;
}

static u64 buffer_address(struct program *program, struct call *call, u32 id) {
    for (u32 index = 0; index < call->count; index++)
        if (call->buffers[index].id == id)
            return call->buffers[index].address;
    return id == 2 ? program->sections[KERNEL] : 0;
}

APART static void call_procedure(struct state *state, struct call *call) {
    CHECK(call->program < PROGRAMS);
    CHECK(call->priority >= 1 && call->priority <= 5);
    CHECK(call->count <= 8);
    struct program *program = &state->programs[call->program];
    CHECK(program->loaded);
    u64 *sections = program->sections, record = (u64)state->shared->slots;
    u32 *pairs = &AT(u32, sections[OPERATION], 0x10), queue = call->priority, sequence = ++state->sequence & 0xff;
    for (u32 pair = 0; pair < pairs[-1]; pair++)
        state->shared->slots[pairs[2 * pair] % TASK_SLOTS] = buffer_address(program, call, pairs[2 * pair + 1]);
    TASK_MANAGER(0x0) = record, TASK_MANAGER(0x4) = record >> 32;
    TASK_MANAGER(0x8) = sections[DESCRIPTOR], TASK_MANAGER(0xc) = sections[DESCRIPTOR] >> 32;
    TASK_MANAGER(0x10) = 0x97;
    TASK_MANAGER(0x14) = AT(u64, sections[TDPROP], 0x20) / 4;
    TASK_MANAGER(0x18) = queue;
    TASK_QUEUE(queue, 0x18) = 1u << 31 | sequence << 16 | AT(u16, sections[TDPROP], 0xc);
    while (!(TASK_MANAGER(0x28) & 0x7f)) {}
    u32 *event = state->shared->event;
    event[0] = sequence, event[1] = 0x300, AT(u64, event, 8) = call->cookie;
    event[7] = TASK_MANAGER(0x2c) >> 16 == (0x500 | sequence);
    TASK_MANAGER(0x30) = 1;
    ask_host(state, IO_T2H, (u64)event, sizeof state->shared->event);
}

APART void process(struct state *state, struct header *message, u64 length) {
    message->result = 0;
    switch (message->id) {
    case START: CHECK(length == 12); start_engine(state); break;
    case STOP: CHECK(length == 12); TASK_MANAGER(0x20) &= ~(1 << 13); break;
    case PING: CHECK(length == 16); AT(u32, message, 12) = AT(u32, message, 8) + 1; break;
    case LOAD_PROGRAM: CHECK(length == sizeof(struct load)); load_program(state, (struct load *)message); break;
    case UNLOAD_PROGRAM: CHECK(length == 12); state->programs[AT(u32, message, 8) % PROGRAMS].loaded = false; break;
    case PROCEDURE_CALL: CHECK(length >= 0x60); call_procedure(state, (struct call *)message); break;
    }
}

APART static void shake_hands(struct state *state) {
    SCRATCH(7) = READY;
    while (SCRATCH(7) != WAKE) {}
    struct channel *channels = state->channels = (struct channel *)(SCRATCH(0) | (u64)SCRATCH(1) << 32);
    for (u32 bit = 0; bit < CHANNELS; bit++) {
        for (u32 letter = 0; letter < 16; letter++)
            AT(volatile char, channels[bit].name, letter) = channel_names[bit][letter];
        channels[bit].bit = bit;
        channels[bit].slots = RING_SLOTS;
        channels[bit].ring = (struct slot *)&channels[CHANNELS] + RING_SLOTS * bit;
        for (u32 slot = 0; slot < RING_SLOTS; slot++)
            channels[bit].ring[slot].address = ANSWERED;
    }
    SCRATCH(7) = READY;
    while (SCRATCH(3) != READY) {}
}

[[noreturn]] APART void serve(void) {
    struct state *state = &the_state;
    shake_hands(state);
    state->shared = (struct shared *)ask_host(state, SHAREDMALLOC, 0, sizeof(struct shared));
    for (;;) {
        while (!(PENDING & 1 << IO)) {}
        ACKNOWLEDGE = 1 << IO;
        struct slot *slot = next_slot(state, IO);
        process(state, (struct header *)slot->address, slot->length);
        slot->reply_length = 0;
        slot->address |= ANSWERED;
        DOORBELL = 1 << IO;
    }
}

/* Pages of 4 KiB and addresses of 48 bits, mapped in blocks of 1 GiB. The first 4 GiB also map to themselves. */
[[noreturn, gnu::used]] void firmware_main(void) {
    const u64 table = 3, block = 0x401;
    tables[0][0] = (u64)tables[1] | table;
    tables[0][CODE >> 39] = (u64)tables[2] | table;
    for (u64 index = 0; index < 4; index++)
        tables[1][index] = index << 30 | block;
    tables[2][CODE >> 30 & 511] = block;
    tables[2][WINDOW >> 30 & 511] = WINDOW_PHYSICAL | block;
    __asm__ volatile("msr ttbr0_el1, %0\n msr tcr_el1, %1\n isb\n msr sctlr_el1, %2\n isb\n br %3"
                     : : "r"(tables[0]), "r"(16ul | 1 << 23), "r"(1ul), "r"(CODE + (u64)serve) : "memory");
    __builtin_unreachable();
}

[[gnu::naked, gnu::section(".text.start")]] void start(void) {
    __asm__("adrp x0, boot_stack + 0x4000\n"
            "add x0, x0, :lo12:boot_stack + 0x4000\n"
            "mov sp, x0\n"
            "b firmware_main");
}
