/* The commands. The answer key takes the offsets that a handler reads from its uses of FIELD and ELEMENT. */

#define HANDLER(name) APART enum status name(struct engine *self, struct message *message)
#define FIELD(type, offset) (*(const type *)((const u8 *)message + offset))
#define ELEMENT(type, offset, stride, index) FIELD(type, offset + stride * (u64)(index))
#define REPLY(type, offset) (*(type *)((u8 *)message + offset))

HANDLER(engine_start) {
    LOG("starting");
    tm_enable(self->device);
    self->running = true;
    return OK;
}

HANDLER(engine_stop) {
    LOG("stopping after %d commands", (u32)self->served);
    tm_disable(self->device);
    self->running = false;
    return OK;
}

HANDLER(engine_reset) {
    WRITE(POWER_RESET, FIELD(u32, 0x08) | 0x80000000);
    while (READ(POWER_RESET) & 0x80000000) {}
    return OK;
}

HANDLER(engine_config_get) {
    REPLY(u16, 0x08) = QUEUES;
    REPLY(u16, 0x0a) = SLOTS;
    REPLY(u64, 0x10) = PROGRAMS;
    return OK;
}

HANDLER(engine_print_enable) {
    self->verbose = FIELD(u8, 0x08) != 0;
    return OK;
}

HANDLER(engine_build_info) {
    LOG("%s on %s", build_version, rtkit_version);
    return OK;
}

HANDLER(engine_profile_start) {
    WRITE(PROFILE_CONTROL, (READ(PROFILE_CONTROL) & ~0xf0) | (FIELD(u8, 0x0c) & 0xf) << 4 | 1);
    return OK;
}

HANDLER(engine_profile_stop) {
    WRITE(PROFILE_CONTROL, READ(PROFILE_CONTROL) & ~1);
    return OK;
}

HANDLER(engine_profile_show) {
    LOG("%d cycles", READ(PROFILE_CYCLES));
    return OK;
}

HANDLER(engine_power_down) {
    ASSERT(!self->running);
    WRITE(POWER_STATE, 0);
    return OK;
}

HANDLER(engine_ping) {
    REPLY(u64, 0x10) = FIELD(u64, 0x08) + 1;
    return OK;
}

HANDLER(engine_device_on) {
    WRITE(POWER_STATE, READ(POWER_STATE) | 0xf);
    while ((READ(POWER_STATE) & 0xf0) != 0xf0) {}
    return OK;
}

HANDLER(engine_device_off) {
    if (self->running)
        return BUSY;
    WRITE(POWER_STATE, READ(POWER_STATE) & ~0xf);
    return OK;
}

HANDLER(engine_endpoint_set) {
    ASSERT(self->endpoint == 0);
    self->endpoint = FIELD(u64, 0x10) + FIELD(u16, 0x08);
    return OK;
}

HANDLER(engine_endpoint_unset) {
    LOG("endpoint %d", FIELD(u16, 0x08));
    self->endpoint = 0;
    return OK;
}

HANDLER(engine_property_write) {
    u32 property = FIELD(u32, 0x08);
    ASSERT(property < PROPERTIES);
    self->properties[property] = FIELD(u64, 0x10);
    return OK;
}

HANDLER(engine_property_read) {
    u32 property = FIELD(u32, 0x08);
    if (property >= PROPERTIES)
        return BAD_ARGUMENT;
    REPLY(u64, 0x10) = self->properties[property];
    return OK;
}

HANDLER(engine_resource_info) {
    REPLY(u32, 0x0c) = tm_vacancy(self->device, FIELD(u8, 0x08) % QUEUES);
    REPLY(u16, 0x10) = tm_committed(self->device);
    return OK;
}

HANDLER(engine_statistics_size) {
    REPLY(u64, 0x10) = 0x40 + 0x18 * (u64)FIELD(u16, 0x0a);
    return OK;
}

HANDLER(engine_cache_size) {
    REPLY(u64, 0x08) = (u64)(READ(CACHE_SIZE) & 0xfff) << 14;
    return OK;
}

HANDLER(engine_power_gating) {
    LOG("delay %d", FIELD(u32, 0x0c));
    WRITE(POWER_GATING, FIELD(u8, 0x08) ? FIELD(u32, 0x0c) : 0);
    return OK;
}

HANDLER(engine_quiesce) {
    if (!tm_wait_idle(self->device))
        return TIMED_OUT;
    REPLY(u32, 0x08) = tm_errors(self->device);
    return OK;
}

HANDLER(engine_load_program) {
    u32 index = FIELD(u32, 0x08);
    ASSERT(index < PROGRAMS);
    struct program *program = &self->programs[index];
    program->request.first_task = FIELD(u32, 0x0c);
    program->request.first_task_bytes = FIELD(u32, 0x10);
    program->request.task_count = FIELD(u32, 0x14);
    program->request.network = index;
    for (u32 slot = 0; slot < SLOTS; slot++)
        program->request.slots[slot] = ELEMENT(volatile u32, 0x20, 4, slot);
    program->loaded = true;
    LOG("program %d has %d tasks", index, program->request.task_count);
    return OK;
}

HANDLER(engine_unload_program) {
    struct program *program = &self->programs[FIELD(u32, 0x08) % PROGRAMS];
    if (program->processes)
        return BUSY;
    program->loaded = false;
    return OK;
}

HANDLER(engine_create_process) {
    struct program *program = &self->programs[FIELD(u32, 0x08) % PROGRAMS];
    ASSERT(program->loaded);
    REPLY(u32, 0x0c) = program->processes++;
    return OK;
}

HANDLER(engine_terminate_process) {
    LOG("process %d", FIELD(u32, 0x0c));
    self->programs[FIELD(u32, 0x08) % PROGRAMS].processes--;
    return OK;
}

/* The buffers are pairs of a slot and an address. They stay bound for later calls. */
HANDLER(engine_procedure_call) {
    u32 index = FIELD(u32, 0x08), queue = FIELD(u32, 0x0c), buffers = FIELD(u32, 0x10);
    if (index >= PROGRAMS || queue >= QUEUES || buffers > SLOTS || !self->programs[index].loaded) {
        LOG("program %d cannot run on queue %d", index, queue);
        return BAD_ARGUMENT;
    }
    struct request *request = &self->programs[index].request;
    for (u32 buffer = 0; buffer < buffers; buffer++)
        request->slots[ELEMENT(u32, 0x18, 8, buffer) % SLOTS] = ELEMENT(u32, 0x1c, 8, buffer);
    return tm_run(self->device, queue, request) ? OK : TIMED_OUT;
}

HANDLER(engine_version_check) { return FIELD(u16, 0x08) == 3 && FIELD(u16, 0x0a) <= 7 ? OK : BAD_ARGUMENT; }

HANDLER(engine_request_program_id) {
    for (u32 index = 0; index < PROGRAMS; index++)
        if (!self->programs[index].loaded) {
            REPLY(u32, 0x08) = index;
            return OK;
        }
    LOG("no free program");
    return BUSY;
}

HANDLER(engine_back_channel) {
    ASSERT(FIELD(u32, 0x08) == 0x55aa55aa);
    LOG("%d bytes", FIELD(u32, 0x18));
    return OK;
}

HANDLER(engine_trace_enable) {
    self->trace_mask |= FIELD(u16, 0x0e);
    LOG("mask %b", self->trace_mask);
    return OK;
}

HANDLER(engine_cpu_load) {
    u64 cycles;
    __asm__ volatile("mrs %0, S3_3_C15_C8_0" : "=r"(cycles));
    REPLY(u64, 0x08) = cycles;
    return OK;
}

#if CHIP == 1
HANDLER(engine_set_stream_id) {
    LOG("stream %x", FIELD(u8, 0x09));
    return OK;
}
#else
HANDLER(engine_thermal_limit) {
    WRITE(THERMAL_LIMIT, FIELD(u16, 0x08) * 64);
    return OK;
}

HANDLER(engine_premap_buffer) {
    ASSERT(FIELD(u64, 0x10) >> 32 == 0);
    self->properties[0] += FIELD(u64, 0x10) + FIELD(u32, 0x1c);
    return OK;
}
#endif
