/* hwcov resume: what each line of `hwcov fuzz --plan` begins with. */
#include "campaign/resume.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "campaign/stopping.h"
#include "cli/commands.h"

enum {
    POLL_MICROSECONDS = 250000
};

static _Noreturn void watch(struct stop_watch rules, pid_t instance)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A shared folder may be out of reach for a while, which is no reason to stop. */
    while (getppid() == instance && stop_watch_check(&rules) <= STOP_NOT_YET)
        usleep(POLL_MICROSECONDS);
    if (getppid() == instance)
        kill(instance, SIGTERM);
    _exit(0);
}

/* In a child, as a scheduler's signals are for the instance, which this process becomes. */
static int start_watching(const char *folder, const struct stop_rules *rules)
{
    if (!rules->stall_seconds && !rules->crashes)
        return 0;
    pid_t instance = getpid(), child = fork();
    if (child == 0)
        watch((struct stop_watch){folder, *rules}, instance);
    return child < 0 ? fail_errno("cannot watch the campaign") : 0;
}

static int run(struct cli_arguments *arguments)
{
    text_list *words = &arguments->operands;
    if (words->count < 3)
        return cli_exit_code(
            fail(ERROR_USAGE, "no command given; usage: hwcov resume %s", resume_command.usage));
    int result = resume_prepare(words->items[0], words->items[1]) ?: vec_push(words, NULL);
    result = result ?: start_watching(words->items[0], arguments->settings);
    if (result < 0)
        return cli_exit_code(result);
    char *const *command = (char *const *)words->items + 2;
    execvp(command[0], command);
    return cli_exit_code(fail_errno("cannot start %s", command[0]));
}

static const struct option_row options[] = {
    {"stop-on-stall", 0, OPTION_DURATION, offsetof(struct stop_rules, stall_seconds), "DURATION",
     "stop it when no instance has found a new edge for so long"},
    {"stop-at-crashes", 0, OPTION_NUMBER, offsetof(struct stop_rules, crashes), "N",
     "stop it once OUT holds N crashes"},
    {0},
};

const struct cli_command resume_command = {
    .name = "resume",
    .summary = "Start one afl-fuzz instance, with its saved crashes out of harm's way",
    .usage = "[OPTIONS] OUT INSTANCE COMMAND [ARGS]",
    .example = "hwcov resume out default afl-fuzz -i - -o out -- hwcov afl -- ./program @@",
    .options = options,
    .settings_size = sizeof(struct stop_rules),
    .takes_command = true,
    .run = run,
};
