/* As much of IOKit's user client interface as the kext needs. */

#define BAD_ARGUMENT 0xe00002c2
#define TIMED_OUT 0xe00002d6
#define ANY_SIZE 0xffffffff

struct arguments {
    u64 header[4];
    const u64 *scalar_input;
    u32 scalar_input_count;
    const void *structure_input;
    u32 structure_input_size;
    void *input_descriptor;
    u64 *scalar_output;
    u32 scalar_output_count;
    void *structure_output;
    u32 structure_output_size;
};

struct device;
typedef u32 action(struct device *device, void *reference, struct arguments *arguments);

struct method {
    action *function;
    u32 scalars_in, bytes_in, scalars_out, bytes_out;
};

struct method2022 {
    struct method method;
    u8 allow_async;
    const char *entitlement;
};

void IOLog(const char *format, ...);
u32 call_method(struct device *device, struct arguments *arguments, const struct method *method);
u32 dispatch_method(struct device *device, u32 selector, struct arguments *arguments, const struct method2022 *methods,
                    u64 count);
