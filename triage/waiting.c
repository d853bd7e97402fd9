#include "triage/waiting.h"

#include <stdlib.h>

#include "base/process.h"

/* The second of three numbers; the first is the time on a core. */
uint64_t waiting_time(pid_t tid)
{
    char *text, *rest;
    if (process_read_file(tid, "schedstat", KIB, &text, NULL) < 0)
        return 0;
    (void)strtoull(text, &rest, 10);
    uint64_t waited = strtoull(rest, NULL, 10);
    free(text);
    return waited;
}
