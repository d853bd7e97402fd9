/* Calls that open the signal mask only while they wait. */
#include <poll.h>
#include <sys/select.h>

#include "tests/programs/program.h"

static volatile int delivered;

static void note(UNUSED int number, UNUSED siginfo_t *info, void *context)
{
    sigset_t now;
    sigprocmask(SIG_BLOCK, NULL, &now);
    say("SIGUSR2 is blocked: now %d, on return %d\n", sigismember(&now, SIGUSR2),
        sigismember(&((ucontext_t *)context)->uc_sigmask, SIGUSR2));
    delivered += work(3);
}

static void report(int result)
{
    sigset_t now;
    int error = errno;
    sigprocmask(SIG_BLOCK, NULL, &now);
    say("%d %d, delivered %d, blocked %d\n", result, error, delivered, sigismember(&now, SIGUSR1));
    raise(SIGUSR1);
}

int main(void)
{
    sigset_t both, none;
    sigemptyset(&none);
    both = none;
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGUSR2);
    sigprocmask(SIG_BLOCK, &both, NULL);
    handle(SIGUSR1, note, 0);
    raise(SIGUSR1);
    report(sigsuspend(&none));
    report(ppoll(NULL, 0, NULL, &none));
    report(pselect(0, NULL, NULL, NULL, NULL, &none));
    report(sigwaitinfo(&both, NULL));
}
