/* hwcov's own system calls in the target carry a mark, by which the target's seccomp filters are
 * made to let them pass. It is the upper half of the sixth argument, which none of them uses; or
 * for mmap of the descriptor, where the kernel ignores it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#define OWN_CALL_MARK 0xe8776376U
#define OWN_CALL_ARGUMENT ((uint64_t)OWN_CALL_MARK << 32)
#define OWN_CALL_NO_FILE (OWN_CALL_ARGUMENT | UINT32_MAX)

static inline void own_call_mark(long number, uint64_t arguments[6])
{
    uint64_t *carrier = &arguments[number == SYS_mmap ? 4 : 5];
    *carrier = OWN_CALL_ARGUMENT | (uint32_t)*carrier;
}

static inline bool own_call_is_marked(const uint64_t arguments[6])
{
    return arguments[4] >> 32 == OWN_CALL_MARK || arguments[5] >> 32 == OWN_CALL_MARK;
}
