/* hwcov resume: what each line of `hwcov fuzz --plan` begins with. */
#include "campaign/resume.h"

#include <unistd.h>

#include "cli/commands.h"

static int run(struct cli_arguments *arguments)
{
    text_list *words = &arguments->operands;
    if (words->count < 3)
        return cli_exit_code(
            fail(ERROR_USAGE, "no command given; usage: hwcov resume %s", resume_command.usage));
    int result = resume_prepare(words->items[0], words->items[1]) ?: vec_push(words, NULL);
    if (result < 0)
        return cli_exit_code(result);
    char *const *command = (char *const *)words->items + 2;
    execvp(command[0], command);
    return cli_exit_code(fail_errno("cannot start %s", command[0]));
}

static const struct option_row options[] = {{0}};

const struct cli_command resume_command = {
    .name = "resume",
    .summary = "Start one afl-fuzz instance, with its saved crashes out of harm's way",
    .usage = "OUT INSTANCE COMMAND [ARGS]",
    .example = "hwcov resume out default afl-fuzz -i - -o out -- hwcov afl -- ./program @@",
    .options = options,
    .takes_command = true,
    .run = run,
};
