/* A driver for a made-up accelerator. With -DLINUX it uses the kernel's barriers and ioremap. */

typedef unsigned int u32;
typedef unsigned long u64;

#define CONTROL 0x00
#define CONTROL_ENABLE 0x1
#define CONTROL_RESET 0x80
#define CONTROL_MODE 0x30
#define STATUS 0x04
#define STATUS_IDLE 0x1
#define STATUS_FAULT 0x600
#define PUSH 0x08
#define KEY 0x0c
#define CLOCK 0x10
#define VERSION 0x14
#define SLOT(i) (0x100 + 4 * (i))
#define QUEUE_SIZE(q) (0x1000 + 0x148 * (q))
#define QUEUE_TASK(q, i) (0x1020 + 0x148 * (q) + 4 * (i))
#define POWER_GATE 0x23b70c008

struct chip {
    u32 interrupt_mask;
    u32 interrupt_ack;
};

struct statistics {
    const u32 *last_task;
    u32 submitted;
    u32 faults;
};

struct engine {
    const struct chip *chip;
    struct statistics *statistics;
    char *registers;
};

static const struct chip small_chip = {0x40, 0x44}, large_chip = {0x840, 0x848};
const struct chip *const toy_chips[] = {&small_chip, &large_chip};

#ifdef LINUX
void *ioremap(u64 address, u64 size);
#define BEFORE_WRITE() __asm__ volatile("dmb oshst" ::: "memory")
#else
#define ioremap(address, size) ((void *)(address))
#define BEFORE_WRITE()
#endif

#define REGISTER(engine, offset) (*(volatile u32 *)((engine)->registers + (offset)))
#define WRITE(engine, offset, value)      \
    do {                                  \
        BEFORE_WRITE();                   \
        REGISTER(engine, offset) = value; \
    } while (0)

__attribute__((noinline)) static u32 toy_read(struct engine *engine, u32 offset)
{
    return REGISTER(engine, offset);
}

__attribute__((noinline)) static void toy_write(struct engine *engine, u32 offset, u32 value)
{
    WRITE(engine, offset, value);
}

void toy_power_on(void)
{
    *(volatile u32 *)POWER_GATE = 0xf;
}

void toy_probe(struct engine *engine, u64 address, u32 chip)
{
    engine->chip = toy_chips[chip];
    engine->registers = ioremap(address, 0x4000);
    toy_write(engine, KEY, 0xc0de);
    if (toy_read(engine, VERSION) & 0x100)
        toy_write(engine, CLOCK, 3);
}

void toy_enable(struct engine *engine)
{
    u32 control = REGISTER(engine, CONTROL);
    WRITE(engine, CONTROL, (control & ~CONTROL_RESET) | CONTROL_ENABLE);
}

void toy_set_mode(struct engine *engine, u32 mode)
{
    u32 control = REGISTER(engine, CONTROL);
    WRITE(engine, CONTROL, (control & ~CONTROL_MODE) | (mode & 3) << 4);
}

void toy_clear_slots(struct engine *engine)
{
    for (int i = 0; i < 6; i++)
        REGISTER(engine, SLOT(i)) = 0;
}

void toy_submit(struct engine *engine, u32 queue, const u32 *tasks, u32 count)
{
#pragma clang loop unroll(disable)
    for (u32 i = 0; i < count; i++)
        WRITE(engine, QUEUE_TASK(queue, i), tasks[i]);
    WRITE(engine, QUEUE_SIZE(queue), count);
    WRITE(engine, PUSH, queue << 8);
    engine->statistics->last_task = tasks;
    engine->statistics->submitted += count;
}

int toy_wait(struct engine *engine)
{
    for (int tries = 0; tries < 1000; tries++)
        if (REGISTER(engine, STATUS) & STATUS_IDLE)
            return 0;
    return -1;
}

void toy_wait_for_clock(struct engine *engine)
{
    while ((toy_read(engine, CLOCK) >> 4 & 0xf) != 9)
        ;
}

void toy_interrupt(struct engine *engine, void (*report)(u32 faults))
{
    if (REGISTER(engine, STATUS) & STATUS_FAULT)
        report(++engine->statistics->faults + *engine->statistics->last_task);
    WRITE(engine, engine->chip->interrupt_ack, 1);
    WRITE(engine, engine->chip->interrupt_mask, 0);
}

const void *const toy_operations[] = {
    toy_power_on, toy_probe, toy_enable,         toy_set_mode,  toy_clear_slots,
    toy_submit,   toy_wait,  toy_wait_for_clock, toy_interrupt,
};
