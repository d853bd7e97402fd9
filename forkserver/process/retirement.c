#include "forkserver/process/retirement.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "forkserver/stack/unwind.h"
#include "image/symbols.h"

enum {
    STACK_DEPTH = 32,
    CALLER_SIZE = 200,
};

static const char *const syscall_names[] = {
#include "forkserver/syscall_names.h"
};

void name_system_call(long number, char name[SYSCALL_NAME_SIZE])
{
    if ((size_t)number < COUNT_OF(syscall_names) && syscall_names[number])
        snprintf(name, SYSCALL_NAME_SIZE, "%s", syscall_names[number]);
    else
        snprintf(name, SYSCALL_NAME_SIZE, "system call %ld", number);
}

/* In the form that --entry and --exit take. */
static void name_frame(const struct frame *frame, char caller[CALLER_SIZE])
{
    const struct module *module = frame->module;
    const struct symbol *symbol = symbols_at(module, frame->offset);
    if (symbol && symbols_find(module, symbol->name) == symbol)
        snprintf(caller, CALLER_SIZE, " from %s:%s", module->name, symbol->name);
    else
        snprintf(caller, CALLER_SIZE, " from %s+%#lx", module->name, frame_function(frame).start);
}

/* The innermost function in scope, as the one that makes the call is mostly the C library's. */
static void name_caller(const struct runner_crash *thread, char caller[CALLER_SIZE])
{
    struct unwinder *unwinder = NULL;
    frame_list frames = {0};
    if (unwinder_create(&unwinder) == 0) {
        unwinder_load(unwinder, thread->space);
        unwinder_walk(unwinder, thread, STACK_DEPTH, &frames);
    }
    const struct frame *chosen = NULL;
    vec_each (frame, &frames)
        if (frame->module && (!chosen || (frame->in_scope && !chosen->in_scope)))
            chosen = frame;
    if (chosen)
        name_frame(chosen, caller);
    vec_finish(&frames);
    unwinder_destroy(unwinder);
}

static void explain_call(struct retirement kind, const struct runner_crash *thread, char *text)
{
    static const char *const objections[RETIRE_ROUTINE] = {
        [RETIRE_TASK] =
            ", and a snapshot cannot take back processes, or threads with files of their own",
        [RETIRE_MAPPING] = " on memory that a snapshot cannot put back",
        [RETIRE_TOO_MUCH] = " after mapping, opening or changing more than a snapshot can record",
    };
    char name[SYSCALL_NAME_SIZE], caller[CALLER_SIZE] = "";
    name_system_call(kind.call, name);
    name_caller(thread, caller);
    snprintf(
        text, RUNNER_REASON_SIZE,
        "it calls %s%s%s. If that is part of its start-up, give an --entry after it; if of its "
        "clean-up, an --exit before it",
        name, caller,
        objections[kind.reason] ? objections[kind.reason] : ", which a snapshot cannot undo");
}

static void explain_end(struct retirement kind, char *text)
{
    static const char *const reasons[RETIRE_ROUTINE] = {
        [RETIRE_SYSCALL] = "it leaves translated code, or makes 32-bit system calls",
        [RETIRE_TASK] = "it ends with processes that a snapshot cannot take back. An "
                        "--exit before they start avoids that",
        [RETIRE_MAPPING] = "its memory cannot be put back as it was. An earlier --entry may help",
        [RETIRE_SIGNAL] = "signals arrive as it ends. An --exit before they are sent avoids that",
        [RETIRE_TOO_MUCH] = "it writes more memory than a snapshot can hold. A later --entry or an "
                            "earlier --exit may help",
    };
    char name[SYSCALL_NAME_SIZE];
    name_system_call(kind.detail, name);
    if (reasons[kind.reason])
        snprintf(text, RUNNER_REASON_SIZE, "%s", reasons[kind.reason]);
    else
        snprintf(text, RUNNER_REASON_SIZE,
                 "it changes a setting that %s may not set back without a privilege. If that is "
                 "part of its start-up, give an --entry after it",
                 name);
}

const char *retirements_explain(struct retirements *retirements, struct retirement kind,
                                const struct runner_crash *thread)
{
    if (kind.reason == RETIRE_NONE || kind.reason >= RETIRE_ROUTINE)
        return NULL;
    if (!thread || kind.call < 0 || kind.call == SYS_exit || kind.call == SYS_exit_group)
        kind = (struct retirement){kind.reason, kind.detail, -1};
    for (size_t i = 0; i < retirements->count; i++) {
        const struct retirement *known = &retirements->known[i].kind;
        if (known->reason == kind.reason && known->call == kind.call && known->pc == kind.pc)
            return retirements->known[i].text;
    }
    if (retirements->count == KNOWN_RETIREMENTS)
        return NULL;
    char *text = retirements->known[retirements->count].text;
    retirements->known[retirements->count++].kind = kind;
    if (thread && kind.call >= 0)
        explain_call(kind, thread, text);
    else
        explain_end(kind, text);
    return text;
}
