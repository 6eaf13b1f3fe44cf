/* The firmware's start-up code, console and assertions. */

static u32 read32(u64 address) { return *(volatile u32 *)address; }
static void write32(u64 address, u32 value) { *(volatile u32 *)address = value; }

#define READ(address) read32(address)
#define WRITE(address, value) write32(address, value)
#define LOG(format, ...) log_line("%s: " format "\n", __func__ __VA_OPT__(, ) __VA_ARGS__)
#define ASSERT(condition) ((condition) ? (void)0 : assert_failed(#condition, __func__))

#define UART_READY 0x2

#define TEXT(macro) QUOTED(macro)
#define QUOTED(text) #text

[[gnu::used]] const char rtkit_version[] = "RTKit-9000." TEXT(CHIP) "0.1.release";
[[gnu::used, gnu::section(".fwinfo")]] char build_version[] = "ToyANEFirmware-" TEXT(CHIP) ".2.3~45";
[[gnu::used, gnu::section(".patchbay")]] u32 patchbay[] = {'STKG', 4, 0};

[[gnu::aligned(16)]] u8 boot_stack[0x4000];

[[gnu::naked, gnu::section(".text.start")]] void start(void) {
    __asm__("adrp x0, boot_stack + 0x4000\n"
            "add x0, x0, :lo12:boot_stack + 0x4000\n"
            "mov sp, x0\n"
            "b firmware_main");
}

APART void console_put(char letter) {
    while (!(READ(UART_STATUS) & UART_READY)) {}
    WRITE(UART_TRANSMIT, letter);
}

APART void console_number(u32 number, u32 radix) {
    if (number >= radix)
        console_number(number / radix, radix);
    console_put("0123456789abcdef"[number % radix]);
}

APART void console_text(const char *text) {
    while (*text)
        console_put(*text++);
}

/* Its switch is an ordinary one, which no analysis should take for a dispatcher. */
APART void log_line(const char *format, ...) {
    __builtin_va_list values;
    __builtin_va_start(values, format);
    for (; *format; format++) {
        if (*format != '%') {
            console_put(*format);
            continue;
        }
        switch (*++format) {
        case 'b': console_number(__builtin_va_arg(values, u32), 2); break;
        case 'c': console_put(__builtin_va_arg(values, int)); break;
        case 'd': console_number(__builtin_va_arg(values, u32), 10); break;
        case 's': console_text(__builtin_va_arg(values, const char *)); break;
        case 'x': console_number(__builtin_va_arg(values, u32), 16); break;
        default: console_put(*format);
        }
    }
    __builtin_va_end(values);
}

[[noreturn]] APART void panic(void) {
    console_text("panic\n");
    __builtin_trap();
}

[[noreturn]] APART void assert_failed(const char *condition, const char *function) {
    log_line("ASSERT: %s in %s\n", condition, function);
    panic();
}
