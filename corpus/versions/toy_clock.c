/* Two releases of a driver for a made-up clock, with -DVERSION=1 and 2. Each has what an analysis cannot know. */

typedef unsigned int u32;
typedef unsigned long u64;

#define CONTROL 0x00
#define CONTROL_RUN 0x1
#define STATUS 0x04
#define STATUS_LOCKED (VERSION == 1 ? 0x1 : 0x4)
#define PLL_DIVIDER 0x20
#define PLL_SPREAD 0x24
#define PLL_STATUS 0x28

struct clock {
#if VERSION > 1
    u64 last_rate;
#endif
    char *registers;
    void *bus;
    u32 *log;
};

void *ioremap(u64 address, u64 size);
void *bus_open(const char *name);
int printk(const char *format, ...);
/* The PLL is on a bus of its own, which another module drives. */
u32 bus_read(void *bus, u32 offset);
void bus_write(void *bus, u32 offset, u32 value);

#define BARRIER() __asm__ volatile("dmb oshst" ::: "memory")
#define REGISTER(clock, offset) (*(volatile u32 *)((clock)->registers + (offset)))

#if VERSION > 1
static u64 get_rate(struct clock *clock)
{
    return clock->last_rate;
}
#endif

static void probe(struct clock *clock, u64 address)
{
    clock->registers = ioremap(address, 0x1000);
    clock->bus = bus_open("pll");
}

static int start(struct clock *clock)
{
    REGISTER(clock, CONTROL) |= CONTROL_RUN;
    for (int tries = 0; tries < 1000; tries++)
        if (REGISTER(clock, STATUS) & STATUS_LOCKED)
            return 0;
    printk("no lock, status %x\n", bus_read(clock->bus, PLL_STATUS));
    return -1;
}

static void set_rate(struct clock *clock, u64 rate)
{
    bus_write(clock->bus, PLL_DIVIDER, 24000000 / rate);
    bus_write(clock->bus, PLL_SPREAD, 0x30);
#if VERSION > 1
    clock->last_rate = rate;
#endif
}

/* The log is in RAM, but another processor reads it, so it is written as registers are. */
static void log_event(struct clock *clock, u32 event)
{
    volatile u32 *log = clock->log;
    BARRIER();
    log[1] = event;
    BARRIER();
    log[0] = 1;
}

const void *const toy_clock_operations[] = {
    probe, start, set_rate, log_event,
#if VERSION > 1
    get_rate,
#endif
};
