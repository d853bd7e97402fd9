#include "forkserver/feedback/labels.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/shared_memory.h"
#include "config.h"

/* Addresses that the agent reserves in the target, with some to spare for the program. */
#define ADDRESSES_NEEDED (8 * GIB)

int label_feedback_check(void)
{
    if (!HAVE_LABELS)
        return fail(ERROR_UNSUPPORTED,
                    "following the input through a program needs the semantics of its "
                    "instructions, which hwcov has for x86 only; CmpLog works here");
    if (MIN(shared_memory_limit(RLIMIT_AS), shared_memory_limit(RLIMIT_DATA)) < ADDRESSES_NEEDED)
        return fail(ERROR_LIMIT,
                    "following the input through a program reserves %zu GiB of addresses; raise "
                    "the memory limits (`ulimit -v` and `-d`)",
                    ADDRESSES_NEEDED / GIB);
    return 0;
}

int label_feedback_init(struct label_feedback *feedback)
{
    feedback->fd = label_feedback_check() ?: shared_memory_create("hwcov-labels");
    return feedback->fd < 0 ? feedback->fd
                            : shared_memory_map(feedback->fd, 0, sizeof *feedback->store,
                                                (void **)&feedback->store);
}

void label_feedback_finish(struct label_feedback *feedback)
{
    if (feedback->store)
        munmap(feedback->store, sizeof *feedback->store);
    if (feedback->fd > 0)
        close(feedback->fd);
    checked_trace_finish(&feedback->checked);
    *feedback = (struct label_feedback){0};
}

void label_feedback_begin(struct label_feedback *feedback)
{
    struct label_store *store = feedback->store;
    if (!store)
        return;
    size_t used = __atomic_load_n(&store->event_count, __ATOMIC_RELAXED);
    memset(store->events, 0, MIN(used, LABEL_EVENT_CAPACITY) * sizeof *store->events);
    memset(store, 0, offsetof(struct label_store, nodes));
    store->node_count = 1;
    store->input_size = feedback->input_size;
    feedback->is_checked = false;
}

const struct label_trace *label_feedback_trace(struct label_feedback *feedback)
{
    if (feedback->store && !feedback->is_checked)
        feedback->is_checked =
            label_check(feedback->store, feedback->input_size, &feedback->checked) == 0;
    return feedback->is_checked ? &feedback->checked.trace : NULL;
}
