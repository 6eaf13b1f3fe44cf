/* The task manager's driver. Its includer defines `struct device`, READ(register) and WRITE(register, value). */

#define QUEUES 8
#define SLOTS 32
#define QUEUE(index) (0x148 * (u64)(index))
#define LINE(index) (0x14 * (u64)(index))
#define STATUS_IDLE 0x1
#define POLL_LIMIT 1000000

struct request {
    u32 first_task;
    u32 first_task_bytes;
    u32 task_count;
    u32 network;
    u32 slots[SLOTS];
};

static const u8 queue_priorities[QUEUES] = {1, 2, 3, 4, 5, 6, 30, 31};

APART void tm_set_priority(struct device *device, u32 queue, u32 priority) {
    WRITE(TQ_PRIORITY + QUEUE(queue), priority);
}

APART void tm_enable(struct device *device) {
    WRITE(TM_QUEUE_ENABLE, READ(TM_QUEUE_ENABLE) | 0x1000);
    for (u32 queue = 0; queue < QUEUES; queue++)
        WRITE(TQ_PRIORITY + QUEUE(queue), queue_priorities[queue]);
    WRITE(TM_INTERRUPT_ENABLE1, 0x4000000);
    WRITE(TM_INTERRUPT_ENABLE2, 0x6);
}

APART void tm_disable(struct device *device) {
    WRITE(TM_INTERRUPT_ENABLE1, 0);
    WRITE(TM_QUEUE_ENABLE, READ(TM_QUEUE_ENABLE) & ~0x1000);
}

APART u32 tm_vacancy(struct device *device, u32 queue) { return READ(TQ_VACANT + QUEUE(queue)); }

APART u32 tm_committed(struct device *device) { return READ(TM_COMMITTED) & 0xffff; }

APART u32 tm_errors(struct device *device) {
    u32 errors = READ(TM_ERROR1);
    errors |= READ(TM_ERROR2) << 8;
#if CHIP == 1
    errors |= READ(TM_ERROR3) << 16;
#endif
    return errors;
}

APART void tm_enqueue(struct device *device, u32 queue, const struct request *request) {
    WRITE(TQ_STATUS + QUEUE(queue), 1);
    for (u64 slot = 0; slot < SLOTS; slot++)
        WRITE(TQ_SLOT + QUEUE(queue) + 4 * slot, request->slots[slot]);
    WRITE(TQ_SIZE + QUEUE(queue), (request->first_task_bytes / 4 - 1) << 16);
    WRITE(TQ_ADDRESS + QUEUE(queue), request->first_task);
    WRITE(TQ_NETWORK + QUEUE(queue), (request->network & 0xff) << 8 | 1);
}

APART void tm_push(struct device *device, u32 queue, u32 task_count) {
    WRITE(TM_ADDRESS, READ(TQ_ADDRESS + QUEUE(queue)));
    WRITE(TM_INFO, READ(TQ_SIZE + QUEUE(queue)) | task_count);
    WRITE(TM_PUSH, queue_priorities[queue] | queue << 8);
}

APART bool tm_wait_idle(struct device *device) {
    for (u32 tries = 0; tries < POLL_LIMIT; tries++)
        if (READ(TM_STATUS) & STATUS_IDLE)
            return true;
    return false;
}

/* Gives the time of the line's last event. */
APART u32 tm_drain_events(struct device *device, u32 line) {
    u32 time = 0;
    for (u32 pending = READ(TM_EVENT_COUNT + LINE(line)) & 0xff; pending; pending--) {
        READ(TM_EVENT_INFO + LINE(line));
        time = READ(TM_EVENT_TIME + LINE(line));
    }
    return time;
}

APART bool tm_run(struct device *device, u32 queue, const struct request *request) {
    tm_enqueue(device, queue, request);
    tm_push(device, queue, request->task_count);
    bool finished = tm_wait_idle(device);
    tm_drain_events(device, 0);
    WRITE(TM_INTERRUPT_ACKNOWLEDGE, READ(TM_INTERRUPT_ACKNOWLEDGE) | 2);
    tm_drain_events(device, 1);
    WRITE(TQ_STATUS + QUEUE(queue), 0);
    return finished;
}
