/* Shares numbered tasks among threads, each with an examiner of its own. */
#pragma once

#include "report/triage/examiner.h"

struct crew {
    struct examiner_options examiner;
    size_t jobs; /* 0: one for each core */
    /* Each may be NULL. Once `cancelled` is set, no more tasks start. */
    const volatile sig_atomic_t *cancelled;
    void (*on_progress)(void *context, const char *stage, size_t done, size_t total);
    void *context;
};

typedef int (*crew_task)(void *context, struct examiner *examiner, size_t index);

/* Gives the first error, which ends the work. Cancellation is no error. */
int crew_run(const struct crew *crew, const char *stage, size_t count, crew_task task,
             void *context);

/* Ctrl-C may reach the target too, so what a task saw since then is void. */
static inline bool crew_is_cancelled(const struct crew *crew)
{
    return crew->cancelled && *crew->cancelled;
}
