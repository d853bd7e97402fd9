#include "forkserver/process/release.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

/* Signals that come first, the SIGSTOP among them, take their course. */
static bool await_group_stop(pid_t tid)
{
    int status;
    while (TEMP_FAILURE_RETRY(waitpid(tid, &status, __WALL)) > 0 && WIFSTOPPED(status)) {
        if (status >> 16 == PTRACE_EVENT_STOP)
            return true;
        ptrace(PTRACE_CONT, tid, NULL, (long)WSTOPSIG(status));
    }
    return false;
}

int release_process(pid_t pid, enum isa isa, const released_list *threads)
{
    kill(pid, SIGSTOP);
    vec_each (thread, threads) {
        bool is_set =
            ptrace(PTRACE_SEIZE, thread->tid, NULL, NULL) == 0 && await_group_stop(thread->tid) &&
            host_set_registers(thread->tid, &thread->cpu) && host_set_mode(thread->tid, isa);
        int result = is_set ? 0 : fail_errno("cannot stop the program for the debugger");
        ptrace(PTRACE_DETACH, thread->tid, NULL, NULL);
        if (result < 0)
            return result;
    }
    return 0;
}
