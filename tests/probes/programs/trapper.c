/* Compares while it handles, blocks and ignores SIGTRAP, and prints what it notices of that. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

static volatile sig_atomic_t traps;
static const char *volatile word = "word";

static void report(const char *when)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("%s: %d traps, blocked %d, equal %d\n", when, traps, sigismember(&blocked, SIGTRAP),
           strcmp(word, when) == 0);
}

static void count_trap(int signal)
{
    traps += signal == SIGTRAP && strcmp(word, "other") != 0;
}

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    signal(SIGTRAP, count_trap);
    raise(SIGTRAP);
    report("handled");
    sigprocmask(SIG_BLOCK, &all, NULL);
    raise(SIGTRAP);
    report("blocked");
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    report("unblocked");
    signal(SIGTRAP, SIG_IGN);
    raise(SIGTRAP);
    report("ignored");
    return 0;
}
