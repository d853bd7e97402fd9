#include "cli/foreground.h"

static struct runner *volatile running;

/* The terminal signals the program itself, unless that has become a daemon. */
static void pass_signal(int signal, siginfo_t *info, UNUSED void *context)
{
    if (running && (info->si_code != SI_KERNEL || runner_has_exited(running)))
        runner_signal(running, signal);
}

int foreground_run(struct runner *runner, uint64_t timeout_ms, struct run_result *outcome)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    struct sigaction action = {.sa_sigaction = pass_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    running = runner;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &action, NULL);
    int result = runner_run(runner, NULL, 0, timeout_ms, outcome);
    running = NULL;
    return result;
}
