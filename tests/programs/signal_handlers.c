/* Handlers that nest, get their details, change masks, reset themselves and jump out. */
#include <setjmp.h>

#include "tests/programs/program.h"

static sigjmp_buf landing;

static int is_blocked(int number)
{
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, number);
}

static void inner(int number, siginfo_t *info, UNUSED void *context)
{
    say("inner %d: code %d, blocked %d %d, %d\n", number, info->si_code, is_blocked(SIGUSR1),
        is_blocked(number), work(6));
}

static void outer(UNUSED int number, siginfo_t *info, void *context)
{
    say("outer: value %d\n", info->si_value.sival_int);
    raise(SIGUSR2);
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGHUP);
}

static void jump_out(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    siglongjmp(landing, 1);
}

int main(void)
{
    struct sigaction old;
    handle(SIGUSR1, outer, 0);
    handle(SIGUSR2, inner, SA_NODEFER | SA_RESETHAND);
    CHECK(sigaction(SIGUSR1, NULL, &old) == 0 && old.sa_sigaction == outer);
    say("flags %#x\n", old.sa_flags);
    sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = 42});
    CHECK(sigaction(SIGUSR2, NULL, &old) == 0 && old.sa_handler == SIG_DFL);

    handle(SIGHUP, inner, 0);
    raise(SIGHUP);
    say("SIGHUP waits: %d\n", is_blocked(SIGHUP));
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    handle(SIGTERM, jump_out, 0);
    if (!sigsetjmp(landing, 1))
        raise(SIGTERM);
    signal(SIGSEGV, SIG_IGN);
    raise(SIGSEGV);
    say("after the jump: %d %d\n", is_blocked(SIGTERM), work(7));
    raise(SIGUSR2);
}
