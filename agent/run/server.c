/* The forkserver: the process stays at its entry point, and forks a worker whenever the last has
 * ended. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "agent/run/run.h"

static bool entry_reached;

static void become_worker(struct thread *thread, bool ignores_children)
{
    ids_become_worker(thread);
    agent.hosted_tid = thread->tid;
    threads_become_worker(thread);
    sys(prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (ignores_children)
        signals_install(thread, SIGCHLD);
    interception_start(thread);
    signals_set_mask(thread, thread->signals.mask);
}

/* Leaves the worker a zombie, so that its pid stays its own until the supervisor is done. */
static int await_worker(long pid)
{
    siginfo_t info = {0};
    while (sys(waitid, P_PID, pid, &info, WEXITED | WNOWAIT, 0) == -EINTR)
        continue;
    return wait_status_of(&info);
}

/* Returns in a worker, with its way of resetting. */
static enum reset_way serve(struct thread *thread)
{
    signals_block_all();
    const struct kernel_sigaction *action = &thread->actions[SIGCHLD];
    bool ignores_children = action->handler == (uint64_t)SIG_IGN || (action->flags & SA_NOCLDWAIT);
    if (ignores_children)
        sys(rt_sigaction, SIGCHLD, &(struct kernel_sigaction){0}, 0, sizeof action->mask);
    long pid = 0, older = 0;
    for (int status = 0;; status = pid > 0 ? await_worker(pid) : 0) {
        union request request = {.serve = {(int)MAX(pid, 0), status, (int)MAX(-pid, 0)}};
        enum reset_way reset = link_ask(thread, REQUEST_SERVE, request).answer.serve.reset;
        /* A late kill from afl-fuzz still finds the last worker's pid. */
        if (older > 0)
            sys(wait4, older, 0, 0, 0);
        older = pid;
        agent_lock();
        hiding_catch_up();
        code_learn_wanted(worker_watched_pc());
        pid = sys(clone, SIGCHLD);
        agent_unlock();
        if (pid == 0) {
            become_worker(thread, ignores_children);
            return reset;
        }
    }
}

void server_reach_entry(struct thread *thread, int obstacle)
{
    if (entry_reached)
        return;
    if (agent.boot->role == ROLE_DESCENDANT) {
        entry_reached = agent.in_run = true;
        return;
    }
    coverage_pause(thread, false);
    if (!threads_reach_start(thread))
        return;
    entry_reached = true;
    agent.awaits_start = false;
    for (const struct thread *each = agent.threads; each; each = each->next)
        ASK(thread, REQUEST_OWN, .own = {thread_block(each)});
    heap_reach_entry();
    union request request = {.entry = {(uint64_t)&entry_description}};
    request.entry.obstacle = obstacle;
    link_ask(thread, REQUEST_ENTRY, request);
    input_reach_start(thread, &entry_description);
    worker_prepare(thread);
    network_prepare(thread);
    enum reset_way reset = RESET_BY_FORK;
    if (agent.boot->role == ROLE_SERVER) {
        ids_prepare(thread);
        snapshot_prepare(thread);
        reset = serve(thread);
    } else {
        threads_prepare_single_run(thread);
    }
    worker_start(thread, reset);
}
