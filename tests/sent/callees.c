/* Three structures with constants in one place, given to the one function that a macro chooses. */
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long size_t;
#define HELPER __attribute__((noinline))
#define REGISTER(offset) (*(volatile u32 *)(0x26bc24000 + offset))

struct message { u16 id, status; u32 session, argument; };
struct ring { u32 head; char *slots; };

/* Its name must not give it away. */
HELPER void *f1(void *target, const void *source, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)target)[i] = ((const char *)source)[i];
    return target;
}

#if defined(RING_AND_DOORBELL) || defined(RING_AND_BARRIER) || defined(QUEUE_IN_MEMORY)
HELPER void give(struct ring *ring, struct message *message, size_t size) {
    f1(ring->slots + 64 * ring->head, message, size);
#if defined(RING_AND_BARRIER)
    __asm__ volatile("dmb oshst" ::: "memory");
#elif defined(QUEUE_IN_MEMORY)
    __asm__ volatile("dmb ishst" ::: "memory");
#else
    REGISTER(8) = 1;
#endif
    ring->head++;
}
#elif defined(FIFO)
HELPER void give(struct ring *ring, struct message *message, size_t size) {
    for (size_t i = 0; i < size / 4; i++) REGISTER(0) = ((u32 *)message)[i];
}
#elif defined(MAILBOX_WORDS)
HELPER void give(struct ring *ring, struct message *message, size_t size) {
    u32 *words = (u32 *)message;
    REGISTER(0x10) = words[0], REGISTER(0x14) = words[1], REGISTER(0x18) = words[2];
}
#elif defined(ADDRESS)
HELPER int give(struct ring *ring, struct message *message, size_t size) {
    REGISTER(0x20) = (size_t)message | 8;
    return ((volatile struct message *)message)->status;
}
#elif defined(SETTINGS)
HELPER void give(struct ring *ring, struct message *settings, size_t size) {
    REGISTER(0x40) = settings->id, REGISTER(0x10) = settings->session, REGISTER(0x88) = settings->argument;
}
#elif defined(LOCKED)
void mutex_lock(void *), mutex_unlock(void *);
int queue_message(struct ring *, struct message *, size_t);
HELPER void give(struct ring *ring, struct message *message, size_t size) {
    mutex_lock(&ring->slots);
    queue_message(ring, message, size);
    mutex_unlock(&ring->slots);
}
#else
int IMPORT(struct ring *, struct message *, size_t);
#define give IMPORT
#endif

#define CALLER(name, number)                                  \
    void name(struct ring *ring, u32 session, u16 status) {   \
        struct message message = {number, status, session, 5}; \
        give(ring, &message, sizeof message);                 \
    }
CALLER(first, 1) CALLER(second, 2) CALLER(third, 0x30)
