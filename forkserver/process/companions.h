/* The threads that a tracee's constructors have started. They are stopped while the agent is
 * loaded, and then sent into it. */
#pragma once

#include "abi/boot.h"
#include "forkserver/process/tracee.h"

/* At the entry point: fills `tracee->companions`. */
int companions_stop(struct tracee *tracee);
/* Of a stopped thread. All zeros where the kernel does not tell. */
struct rseq_registration companions_rseq(pid_t tid);
/* `records` is room for a struct boot_thread each, in the tracee. `entry` is the state with which
 * the first thread starts the agent. */
int companions_redirect(struct tracee *tracee, uint64_t records, const struct cpu_state *entry);
