/* The target's own syscall user dispatch. A thread has one, which the agent needs or would trip. */
#include <sys/prctl.h>

#include "agent/syscall/syscall.h"

enum {
    MODE_INCLUSIVE = 2 /* from Linux 6.17: the range is what is dispatched */
};

/* The kernel judges the request, with a selector that lets every call pass. */
static long check(struct thread *thread, const uint64_t *arguments)
{
    static const char allow = SYSCALL_DISPATCH_FILTER_ALLOW;
    bool is_off = arguments[1] == PR_SYS_DISPATCH_OFF;
    long result = sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, arguments[1], arguments[2], arguments[3],
                      is_off ? arguments[4] : (uint64_t)&allow);
    sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
    interception_start(thread);
    return result;
}

long user_dispatch_set(struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    if ((int64_t)arguments[4] < 0 && arguments[1] != PR_SYS_DISPATCH_OFF)
        return -EFAULT;
    long result = check(thread, arguments);
    if (result == 0)
        thread->user_dispatch = (struct user_dispatch){
            arguments[1], {arguments[2], arguments[2] + arguments[3]}, (const char *)arguments[4]};
    return result;
}

bool user_dispatch_takes(struct thread *thread, const struct syscall *call)
{
    const struct user_dispatch *dispatch = &thread->user_dispatch;
    if (dispatch->mode == PR_SYS_DISPATCH_OFF || own_call_is_marked(call->arguments) ||
        range_holds(dispatch->range, thread->head.cpu.pc + CPU_SYSCALL_SIZE) !=
            (dispatch->mode == MODE_INCLUSIVE))
        return false;
    char state = SYSCALL_DISPATCH_FILTER_BLOCK;
    if (dispatch->selector && !machine_copy(&state, dispatch->selector, sizeof state)) {
        if (delivery_raise(thread, SIGSEGV, SI_KERNEL, 0))
            thread->actions[SIGSEGV].handler = (uint64_t)SIG_DFL;
        return true;
    }
    if (state == SYSCALL_DISPATCH_FILTER_ALLOW)
        return false;
    if (delivery_refuse_syscall(thread, CODE_DISPATCHED, 0) &&
        state != SYSCALL_DISPATCH_FILTER_BLOCK)
        thread->actions[SIGSYS].handler = (uint64_t)SIG_DFL;
    return true;
}
