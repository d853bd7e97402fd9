/* A process under ptrace, from just before its exec to its entry point. All calls for one tracee
 * come from the thread that seized it. */
#pragma once

#include "abi/timeline.h"
#include "arch/host.h"
#include "base/vec.h"
#include "forkserver/process/early_calls.h"
#include "forkserver/process/early_returns.h"
#include "forkserver/process/handover.h"
#include "forkserver/process/sysroot_tracer.h"

struct tracee {
    const void *filters; /* the seccomp filters that the agent knew before an exec */
    size_t filters_size;
    struct inheritance inheritance; /* the same */
    pid_t tid;
    enum isa isa;       /* since its last exec */
    bool is_descendant; /* of the target's first process */
    bool is_attached, is_leader;
    struct host_code patch;               /* that lies at the entry point, if it has a size */
    uint8_t original[HOST_STUB_CAPACITY]; /* the code at the entry point */
    int status;                           /* once it has ended */
    struct cpu_state cpu;                 /* at the entry point */
    uint64_t entry, random_bytes, vdso;
    struct handover handover;
    struct early_calls early; /* the caller sets its timeline, for the fixed clock */
    struct early_returns returns;
    struct sysroot_tracer sysroot;
    uint64_t held_signals; /* came while the supervisor ran code in it */
    VEC(pid_t) companions; /* its other threads, while they are stopped */
    /* If set, this is called after each exec, before the loader has run. */
    int (*after_exec)(void *context, struct tracee *tracee);
    void *context;
};

enum tracee_outcome {
    TRACEE_AT_ENTRY,
    TRACEE_EXEC_FAILED,
    TRACEE_FOREIGN, /* a 32-bit program, in a build with no agent for those */
    TRACEE_ENDED,
};

int tracee_seize(struct tracee *tracee, pid_t pid, pid_t tid);
/* As waitpid(), for the tracee or one of its other threads. */
pid_t tracee_wait(const struct tracee *tracee, pid_t tid, int *status);
/* Lets it call exec, and its loader and constructors run. Gives an enum tracee_outcome. */
int tracee_run_to_entry(struct tracee *tracee);
/* At the entry point: makes it call the kernel. Errors name `purpose`. */
int tracee_syscall(struct tracee *tracee, const char *purpose, long number,
                   const uint64_t arguments[6], uint64_t *result);
/* The same for a function that ends at a breakpoint. Its argument is a copy of `bytes`. */
int tracee_call(struct tracee *tracee, uint64_t function, const void *bytes, size_t size);
/* Takes out the code that tracee_syscall() has left. */
int tracee_restore_entry(struct tracee *tracee);
/* Lets it go, with `cpu` if that is not NULL. Harmless if it is gone. */
void tracee_detach(struct tracee *tracee, const struct cpu_state *cpu);
