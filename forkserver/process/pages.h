/* The supervisor's half of snapshots: it finds the pages that a worker has written, and sends it
 * what they hold in the forkserver. agent/snapshot/snapshot.c tells the whole story. */
#pragma once

#include "base/process.h"
#include "base/table.h"

struct page_tracker {
    pid_t server;
    VEC(struct range) writable; /* the forkserver's private memory, less the agent's */
    const char *obstacle;       /* why snapshots cannot work, or NULL */
    uint64_t hot_bytes;         /* as in struct process_description */

    pid_t worker;
    int pagemap;
    struct table hot;
    size_t copies;
    VEC(uint64_t) found;
};

/* Studies the forkserver at its entry point, and fills the struct process_description at
 * `address`. */
int pages_describe(struct page_tracker *tracker, pid_t server, const struct range *agent_memory,
                   size_t agent_range_count, uint64_t address);
/* Adds newly written pages to the worker's struct hot_pages. Fails if they do not fit. */
int pages_scan(struct page_tracker *tracker, pid_t worker, uint64_t hot_pages, struct range heap);
/* The next scan is of another worker, even if it has the same pid. */
void pages_forget_worker(struct page_tracker *tracker);
void pages_finish(struct page_tracker *tracker);
