/* The supervisor's end of the seccomp filter that agent/core/interception.c falls back on. A thread
 * hears of each system call that the filter holds. If the caller has an agent, it is interrupted
 * with SIGSYS; any other call goes on. */
#pragma once

#include <sys/types.h>

struct listener;

/* Takes over the filter whose descriptor in the process is `remote_fd`. */
int listener_create(pid_t pid, int remote_fd, struct listener **created);
/* Calls that the filter holds fail from then on. Takes NULL. */
void listener_destroy(struct listener *listener);
