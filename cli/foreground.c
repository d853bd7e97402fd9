#include "cli/foreground.h"

#include <signal.h>
#include <unistd.h>

#include "base/text.h"

static struct hwcov_target *volatile running;

/* The terminal signals the program itself, unless that has become a daemon. */
static void pass_signal(int signal, siginfo_t *info, UNUSED void *context)
{
    if (running && (info->si_code != SI_KERNEL || hwcov_target_has_exited(running)))
        hwcov_target_signal(running, signal);
}

int foreground_run(const struct target *target, struct hwcov_target_options options,
                   uint64_t timeout_ms, struct hwcov_target **handle, const struct hwcov_run **run)
{
    text_list settings = {0};
    int result = options_to_words(target_options, target, &settings) ?: vec_push(&settings, NULL);
    options.size = sizeof options;
    options.argv = target->argv;
    options.settings = settings.items;
    options.flags |= HWCOV_TARGET_ONCE;
    options.stdout_fd = STDOUT_FILENO;
    options.stderr_fd = STDERR_FILENO;
    result = result ?: hwcov_target_create(&options, handle);
    text_list_free(&settings);
    if (result < 0)
        return result;
    static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    struct sigaction action = {.sa_sigaction = pass_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    running = *handle;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &action, NULL);
    result = hwcov_target_run(*handle, NULL, 0, timeout_ms, run);
    running = NULL;
    return result;
}
