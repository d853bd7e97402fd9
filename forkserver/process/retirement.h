/* Says why a run could not be undone: the call, its caller and the remedy. */
#pragma once

#include "abi/channel.h"
#include "forkserver/runner.h"

enum {
    KNOWN_RETIREMENTS = 16
};

struct retirement {
    enum retire_reason reason;
    uint32_t detail;
    long call; /* the system call that the program was making, or -1 */
    uint64_t pc;
};

/* Walking a stack takes far longer than a fork, so each kind is explained once. */
struct retirements {
    struct {
        struct retirement kind;
        char text[RUNNER_REASON_SIZE];
    } known[KNOWN_RETIREMENTS];
    size_t count;
};

/* `thread` is the one that stands at the call, or NULL. The text lasts as long as `retirements`.
 * NULL if there are too many kinds. */
const char *retirements_explain(struct retirements *retirements, struct retirement kind,
                                const struct runner_crash *thread);

void name_system_call(long number, char name[SYSCALL_NAME_SIZE]);
