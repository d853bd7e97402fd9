/* glibc's exit() only passes its status on to the function that runs the handlers and then calls
 * _exit(). So it is the third frame as the process ends. */
#include "forkserver/teardown/static_exit.h"

#include "forkserver/stack/unwind.h"
#include "forkserver/teardown/flow.h"
#include "image/code.h"

enum {
    EXIT_DEPTH = 3
};

static bool is_exit(const frame_list *stack)
{
    if (stack->count < EXIT_DEPTH)
        return false;
    vec_each (frame, stack)
        if (!frame->module || frame->offset < code_runtime_start(frame->module))
            return false;
    return flow_only_passes_on(&stack->items[EXIT_DEPTH - 1]);
}

static int look_at_end(void *context, const struct event *event, UNUSED size_t index,
                       const struct runner_crash *thread)
{
    if (event->kind != EVENT_END)
        return 0;
    struct unwinder *unwinder = NULL;
    frame_list stack = {0};
    int result = unwinder_create(&unwinder);
    if (result == 0) {
        unwinder_load(unwinder, thread->space);
        result = unwinder_walk(unwinder, thread, EXIT_DEPTH, &stack);
    }
    if (result >= 0 && is_exit(&stack))
        *(uint64_t *)context = frame_function(&stack.items[EXIT_DEPTH - 1]).start;
    vec_finish(&stack);
    unwinder_destroy(unwinder);
    return MIN(result, 0);
}

int static_exit_find(struct rehearsal *rehearsal, const void *input, size_t size, uint64_t *offset)
{
    rehearsal->on_event = look_at_end;
    rehearsal->context = offset;
    int result = rehearsal_run(rehearsal, input, size);
    rehearsal->on_event = NULL;
    return MIN(result, 0);
}
