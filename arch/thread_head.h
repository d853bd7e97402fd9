/* What translated code knows of a thread. Its lane follows at THREAD_LANE_OFFSET. */
#pragma once

#include "abi/boot.h"
#include "abi/labels.h"
#include "host_cpu.h"

enum exit_reason {
    EXIT_RESUME,
    EXIT_SYSCALL,
    EXIT_RETURN,   /* a look-up missed, or is never made */
    EXIT_INDIRECT, /* the same; `site` tells from where */
    EXIT_LINK_JUMP,
    EXIT_LINK_CALL,
    EXIT_LEAVE,        /* a direct branch leaves the traced code */
    EXIT_TRACED_CALL,  /* return compression has to see it; `site` is as for EXIT_INDIRECT */
    EXIT_STALE,        /* the code has changed; `next` is the translation that noticed */
    EXIT_FLUSH,        /* the lane's `bits` are full */
    EXIT_PROBE,        /* `site` is its index */
    EXIT_OPAQUE,       /* an instruction follows whose effects the agent cannot see */
    EXIT_BREAKPOINT,   /* in native code */
    EXIT_CALL_DONE,    /* a function that the agent called has returned */
    EXIT_BAD_ACCESS,   /* `site` is its union heap_access_word, and spare[1] its address */
    EXIT_OBJECT,       /* the same for a union object_access */
    EXIT_TRAPPED_CALL, /* a system call of native code has come by a signal */
    EXIT_READS_CODE,   /* that is hidden; spare[1] is the address */
    EXIT_UNSUPPORTED,  /* an instruction cannot be translated; `site` has its first bytes */
};

struct thread_head {
    struct cpu_state cpu;
    uint64_t next;  /* the code to resume at, or 0 to look `cpu.pc` up */
    uint64_t enter; /* the agent's way in */
    uint64_t stack;
    uint64_t self;
    uint32_t site;
    uint32_t pending; /* a signal that waits for delivery */
    uint64_t spare[2];
    uint32_t lookups_left; /* look-ups that the second table may answer before the agent sees one */
    _Alignas(8) uint8_t parked[CPU_PARKED_SIZE]; /* registers that a system call would lose */
    struct label_head labels;
    struct range left; /* the object that an access of CHECK_FAILED has left */
    struct run_bounds runs[RUN_SLOTS];
};

#define THREAD_LANE_OFFSET CHANNEL_UNIT
/* The head lies this far above the start of the thread's signal stack. */
#define SIGNAL_STACK_AREA (64 * KIB)

_Static_assert(sizeof(struct cpu_state) <= REGISTER_CAPACITY * sizeof(uint64_t), "the boot block");
