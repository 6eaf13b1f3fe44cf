typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define APART __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The firmware sees the registers at their physical addresses, and the kext from the start of a mapping. */
#ifdef KEXT
#define ENGINE 0
#else
#define ENGINE 0x26bc04000
#endif
#define MAILBOX 0x26b408000
#define POWER 0x23b70c000
#define UART 0x235200000

enum : u64 {
#define REGISTER(name, block, offset, ...) name = block + offset,
#include "registers.def"
};
