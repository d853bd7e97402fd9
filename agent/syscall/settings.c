/* Settings of a thread or process that the kernel can be asked for. Before a run changes one, the
 * journal gets the call that sets it back.
 *
 * A lower hard limit and no_new_privs cannot be set back. So they are shown to the run, and
 * reach the kernel only before a call that ends the snapshot, such as exec. */
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/syscall/syscall.h"

enum {
    SCHEDULING_SIZE = 48, /* of the first struct sched_attr */
    NICE_BIAS = 20,       /* getpriority gives this less the nice value */
    IOPRIO_WHO_PROCESS = 1,
};

/* prctl options that are newer than some C libraries. */
enum {
    OPTION_GET_MDWE = 66,
    OPTION_GET_MEMORY_MERGE = 68,
    OPTION_GET_SHADOW_STACK = 74,
    OPTION_SET_SHADOW_STACK = 75,
    OPTION_GET_AUXV = 0x41555856,
};

/* The supervisor cannot look into a process that is not dumpable, so that is only pretended. So is
 * the use of huge pages while snapshots rule it out. */
static struct {
    long dumpable;
    bool has_no_new_privileges, has_no_huge_pages;
} shown = {.dumpable = 1};

static void undo_by(long asked, struct journal_call call)
{
    if (sys_failed(asked) && asked != -ESRCH)
        journal_invalidate(RETIRE_SYSCALL, call.number);
    else if (!sys_failed(asked))
        journal_undo_by(call);
}

static void note_scheduling(uint64_t tid)
{
    uint8_t data[SCHEDULING_SIZE];
    undo_by(sys(sched_getattr, tid, data, sizeof data, 0),
            (struct journal_call){SYS_sched_setattr, {tid, JOURNAL_DATA}, data, sizeof data});
}

static void note_affinity(uint64_t tid)
{
    uint8_t mask[JOURNAL_DATA_SIZE] = {0};
    undo_by(sys(sched_getaffinity, tid, sizeof mask, mask),
            (struct journal_call){
                SYS_sched_setaffinity, {tid, sizeof mask, JOURNAL_DATA}, mask, sizeof mask});
}

static uint64_t thread_named(const struct thread *thread, uint64_t argument)
{
    return (int)argument ? (int)argument : thread->tid;
}

static void note_setting(const struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    uint64_t second = thread_named(thread, arguments[1]);
    long old;
    if (call->number == SYS_sched_setaffinity) {
        note_affinity(thread_named(thread, arguments[0]));
    } else if (call->number == SYS_setpriority && (int)arguments[0] == PRIO_PROCESS) {
        old = sys(getpriority, PRIO_PROCESS, second);
        undo_by(old,
                (struct journal_call){SYS_setpriority, {PRIO_PROCESS, second, NICE_BIAS - old}});
    } else if (call->number == SYS_ioprio_set && (int)arguments[0] == IOPRIO_WHO_PROCESS) {
        old = sys(ioprio_get, IOPRIO_WHO_PROCESS, second);
        undo_by(old, (struct journal_call){SYS_ioprio_set, {IOPRIO_WHO_PROCESS, second, old}});
    } else if (call->number == SYS_personality) {
        old = sys(personality, UINT32_MAX);
        undo_by(old, (struct journal_call){SYS_personality, {old}});
    } else if (call->number == SYS_setpriority || call->number == SYS_ioprio_set) {
        journal_invalidate(RETIRE_SYSCALL, call->number);
    } else {
        note_scheduling(thread_named(thread, arguments[0]));
    }
}

long settings_change(struct thread *thread, const struct syscall *call)
{
    if (journal_is_recording())
        note_setting(thread, call);
    return machine_syscall_interruptible(call);
}

/* ---- prctl ---- */

static bool needs_no_undoing(int option)
{
    static const int options[] = {
        PR_GET_NAME,
        PR_CAPBSET_READ,
        PR_GET_KEEPCAPS,
        PR_GET_SECCOMP,
        PR_GET_SECUREBITS,
        PR_GET_TIMERSLACK,
        PR_GET_TID_ADDRESS,
        PR_GET_CHILD_SUBREAPER,
        PR_GET_TSC,
        PR_SVE_GET_VL,
        PR_GET_SPECULATION_CTRL,
        PR_GET_TAGGED_ADDR_CTRL,
        PR_MCE_KILL_GET,
        PR_GET_TIMING,
        OPTION_GET_MDWE,
        OPTION_GET_AUXV,
        OPTION_GET_MEMORY_MERGE,
        OPTION_GET_SHADOW_STACK,
        PR_SET_PTRACER,
        PR_SET_VMA,
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i] == option)
            return true;
    return false;
}

/* The first three belong to the calling thread, and the reset can reach only its own. One that the
 * run has started ends with it. */
static void note_option(struct thread *thread, const struct syscall *call)
{
    int option = (int)call->arguments[0], value = 0;
    bool is_of_thread =
        option == PR_SET_NAME || option == PR_SET_TIMERSLACK || option == PR_SET_KEEPCAPS;
    if (is_of_thread && !thread->is_kept)
        return;
    if (option == PR_SET_NAME) {
        registrations_note(thread, call);
    } else if (is_of_thread && thread == agent.worker) {
        long old = sys(prctl, option == PR_SET_KEEPCAPS ? PR_GET_KEEPCAPS : PR_GET_TIMERSLACK);
        undo_by(old, (struct journal_call){SYS_prctl, {option, old}});
    } else if (option == PR_SET_CHILD_SUBREAPER) {
        long result = sys(prctl, PR_GET_CHILD_SUBREAPER, &value);
        undo_by(result, (struct journal_call){SYS_prctl, {option, value}});
    } else if (!needs_no_undoing(option) &&
               !(option == PR_CAP_AMBIENT && call->arguments[1] == PR_CAP_AMBIENT_IS_SET)) {
        journal_invalidate(RETIRE_SYSCALL, call->number);
    }
}

static bool sets_flag(const struct syscall *call, int option)
{
    const uint64_t *arguments = call->arguments;
    return (int)arguments[0] == option && arguments[1] <= 1 &&
           (option == PR_SET_DUMPABLE || !(arguments[2] | arguments[3] | arguments[4]));
}

static long pretend(const struct syscall *call)
{
    int option = (int)call->arguments[0];
    journal_keep(&shown, sizeof shown);
    if (option == PR_SET_DUMPABLE) {
        shown.dumpable = (long)call->arguments[1];
    } else if (option == PR_SET_THP_DISABLE) {
        shown.has_no_huge_pages = call->arguments[1];
    } else {
        /* It cannot be taken back, and matters only to calls that end snapshots anyway. */
        shown.has_no_new_privileges = true;
        journal_postpone((struct journal_call){SYS_prctl, {option, 1}});
    }
    return 0;
}

long settings_control(struct thread *thread, const struct syscall *call)
{
    int option = (int)call->arguments[0];
    if (option == PR_GET_DUMPABLE)
        return shown.dumpable;
    /* As where the CPU has none: a translated return does not always go back to its call. */
    if (option == OPTION_SET_SHADOW_STACK && agent_translates())
        return -EINVAL;
    if (option == PR_SET_THP_DISABLE && !snapshot_has_begun())
        shown.has_no_huge_pages = call->arguments[1];
    if (option == PR_GET_THP_DISABLE && snapshot_has_begun())
        return shown.has_no_huge_pages;
    if (option == PR_GET_NO_NEW_PRIVS && shown.has_no_new_privileges)
        return 1;
    if (sets_flag(call, PR_SET_DUMPABLE) ||
        (sets_flag(call, PR_SET_THP_DISABLE) && snapshot_has_begun()) ||
        (sets_flag(call, PR_SET_NO_NEW_PRIVS) && call->arguments[1] && journal_is_recording() &&
         !agent.threaded))
        return pretend(call);
    if (journal_is_recording() && option != PR_GET_NO_NEW_PRIVS)
        note_option(thread, call);
    return machine_syscall_interruptible(call);
}
