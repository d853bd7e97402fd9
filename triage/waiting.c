#include "triage/waiting.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"

/* The second of three numbers; the first is the time on a core. */
uint64_t waiting_time(pid_t tid)
{
    char path[64], *text, *rest;
    snprintf(path, sizeof path, "/proc/%d/schedstat", tid);
    if (file_read(path, KIB, &text, NULL) < 0)
        return 0;
    (void)strtoull(text, &rest, 10);
    uint64_t waited = strtoull(rest, NULL, 10);
    free(text);
    return waited;
}
