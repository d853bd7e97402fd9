/* What a library that was built with -fsanitize=fuzzer-no-link expects of libFuzzer. */
#include "base/util.h"

#define EXPORT __attribute__((visibility("default")))
#define IGNORE(name)                                                   \
    EXPORT void ignore_##name(void) __asm__("__sanitizer_cov_" #name); \
    void ignore_##name(void)                                           \
    {                                                                  \
    }
#define IGNORE_SIZES(name) IGNORE(name##1) IGNORE(name##2) IGNORE(name##4) IGNORE(name##8)

// clang-format off
IGNORE(8bit_counters_init) IGNORE(bool_flag_init) IGNORE(pcs_init) IGNORE(trace_pc_guard_init)
IGNORE(trace_pc) IGNORE(trace_pc_guard) IGNORE(trace_pc_indir) IGNORE(trace_switch)
IGNORE(trace_gep) IGNORE(trace_div4) IGNORE(trace_div8) IGNORE(trace_cmpf) IGNORE(trace_cmpd)
IGNORE_SIZES(trace_cmp) IGNORE_SIZES(trace_const_cmp)

EXPORT _Thread_local uintptr_t lowest_stack __asm__("__sancov_lowest_stack");
// clang-format on

/* For a custom mutator, which is never called. */
EXPORT size_t mutate(uint8_t *data, size_t size, size_t room) __asm__("LLVMFuzzerMutate");
size_t mutate(UNUSED uint8_t *data, size_t size, UNUSED size_t room)
{
    return size;
}
