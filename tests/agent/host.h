/* Lets a test's process stand in for a target, with no supervisor. The kernel is the real one. */
#pragma once

#include <criterion/criterion.h>

#include "agent/syscall/syscall.h"

extern struct thread host_thread;

/* For the `.init` of a suite. */
void host_init(void);
/* A system call of the target's, by way of the dispatcher. */
#define PERFORM(name, ...) host_perform((struct syscall){SYS_##name, {__VA_ARGS__}})
long host_perform(struct syscall call);
