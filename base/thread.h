#pragma once

#include <pthread.h>

/* Starts a thread with all signals blocked: the host's handlers are no business of it. Gives 0 or
 * an errno value. */
int thread_spawn(pthread_t *thread, void *(*run)(void *), void *argument);
