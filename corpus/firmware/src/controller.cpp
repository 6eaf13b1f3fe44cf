/* Made-up firmware in the shape that is reported for Apple's: C++, with objects made at start-up, one dispatcher whose
 * arms are inline, a table of names that a loop searches, and assertions that hang. */

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long;

#define APART __attribute__((noinline))
#define CHECK(condition) if (!(condition)) hang(#condition)

/* A variant has unused words before the arguments, and other bounds. */
#ifndef GAP
#define GAP 0
#define PROGRAMS 4
#define LOWEST_QUEUE 1
#define HIGHEST_QUEUE 5
#define QUEUE_SHIFT 8
#endif

#define COMMAND(id, name) name = id,
#define ACKNOWLEDGED(id, name)
#define REGISTER(name, address) name = address,
enum : u64 {
#include "controller.def"
};
#undef COMMAND
#undef ACKNOWLEDGED
#undef REGISTER

#define COMMAND(id, name) {id, "CSNE_CMD_" #name},
#define ACKNOWLEDGED COMMAND
#define REGISTER(name, address)
static const struct { u32 id; const char *text; } command_names[] = {
#include "controller.def"
};

extern "C" {
[[gnu::used, gnu::aligned(16)]] u8 boot_stack[0x4000];
[[gnu::used]] const char *volatile last_logged;
}

[[gnu::aligned(16)]] static u8 arena[0x1000];
static u8 *next_free = arena;

APART void *operator new(u64 size) {
    u8 *object = next_free;
    next_free += (size + 15) / 16 * 16;
    return object;
}

[[noreturn]] APART static void hang(const char *condition) {
    for (;;)
        last_logged = condition;
}

APART static const char *name_of(u32 id) {
    for (const auto &entry : command_names)
        if (entry.id == id)
            return entry.text;
    return "?";
}

template <typename T> static volatile T &at(u64 address) { return *reinterpret_cast<volatile T *>(address); }

struct Message {
    u32 unused;
    u16 id, result;
    u32 gap[GAP], words[8];
};

class TaskManager {
    u64 window;
    volatile u32 &reg(u64 address) { return at<u32>(window + (address - ENABLE)); }

  public:
    APART explicit TaskManager(u64 base) : window(base) {}
    APART void enable(bool on) { reg(ENABLE) = (reg(ENABLE) & ~1u) | on; }
    APART void profile(u32 mode) { reg(PROFILE) = mode; }
    APART void run(u64 task, u32 queue) {
        reg(TASK_LOW) = task;
        reg(TASK_HIGH) = task >> 32;
        reg(PUSH) = queue << QUEUE_SHIFT | 1;
        while (reg(STATUS) & 2) {}
    }
};

struct Engine {
    virtual void power(bool on) = 0;
    virtual void submit(u64 task, u32 queue) = 0;
};

struct ToyEngine : Engine {
    TaskManager *tasks;
    APART void power(bool on) override { at<u32>(POWER) = on ? 0xf : 0; }
    APART void submit(u64 task, u32 queue) override { tasks->run(task, queue); }
};

class Controller {
    struct Program { u64 task; u32 processes; } programs[PROGRAMS] = {};
    bool verbose = false;

    APART Program &program(Message *message) {
        CHECK(message->words[0] < PROGRAMS);
        return programs[message->words[0]];
    }

  public:
    Engine *volatile engine;
    TaskManager *tasks;

#define ARM(name, size) case name: if (verbose) last_logged = name_of(message->id); CHECK(length == size + 4 * GAP);
    APART void process(Message *message, u64 length) {
        message->result = 0;
        switch (message->id) {
        ARM(START, 8) tasks->enable(true); break;
        ARM(STOP, 8) tasks->enable(false); break;
        ARM(CONFIG_GET, 16) message->words[0] = 4, message->words[1] = 8; break;
        ARM(PRINT_ENABLE, 12) verbose = message->words[0]; break;
        ARM(BUILDINFO, 8) last_logged = "ToyController-1.0"; break;
        ARM(TIMEPROFILE_START, 12) tasks->profile(message->words[0] | 1); break;
        ARM(TIMEPROFILE_STOP, 8) tasks->profile(0); break;
        ARM(POWER_DEVICE_ON, 8) engine->power(true); break;
        ARM(POWER_DEVICE_OFF, 8) engine->power(false); break;
        ARM(LOAD_PROGRAM, 20) program(message).task = message->words[1] | u64(message->words[2]) << 32; break;
        ARM(UNLOAD_PROGRAM, 12) program(message).task = 0; break;
        ARM(CREATE_PROCESS, 16) message->words[1] = program(message).processes++; break;
        ARM(TERMINATE_PROCESS, 12) program(message).processes--; break;
        ARM(PROCEDURE_CALL, 16)
            CHECK(message->words[1] >= LOWEST_QUEUE && message->words[1] <= HIGHEST_QUEUE);
            engine->submit(program(message).task, message->words[1]);
            break;
        }
        at<u64>(SEND) = reinterpret_cast<u64>(message);
    }
};

/* The compiler must not know the window, as it would not where a device tree gives it. */
static volatile u64 window_of_this_chip = ENABLE;

extern "C" [[noreturn, gnu::used]] void firmware_main() {
    auto controller = new Controller;
    auto engine = new ToyEngine;
    controller->tasks = engine->tasks = new TaskManager(window_of_this_chip);
    controller->engine = engine;
    for (;;) {
        auto message = reinterpret_cast<Message *>(at<u64>(RECEIVE));
        controller->process(message, at<u64>(RECEIVE_LENGTH));
    }
}

extern "C" [[gnu::naked, gnu::used, gnu::section(".text.start")]] void start() {
    __asm__("adrp x0, boot_stack + 0x4000\n"
            "add x0, x0, :lo12:boot_stack + 0x4000\n"
            "mov sp, x0\n"
            "b firmware_main");
}
