/* Finds the command, and owns the process's messages. */
#include <string.h>

#include "cli/cli.h"
#include "cli/dropin.h"
#include "config.h"

char **cli_process_arguments;

void cli_print_message(UNUSED void *context, enum log_level level, const char *message)
{
    if (level != LOG_LEVEL_DEBUG || getenv("HWCOV_DEBUG"))
        fprintf(stderr, "hwcov: %s%s\n", level == LOG_LEVEL_WARNING ? "warning: " : "", message);
}

int cli_exit_code(int result)
{
    if (result >= 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "hwcov: error: %s\n", error_message());
    afl_report_error();
    return result == -ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static void print_overview(FILE *stream)
{
    fputs("Usage: hwcov COMMAND [OPTIONS]\n\n"
          "Edge coverage of unmodified Linux binaries.\n\nCommands:\n",
          stream);
    for (const struct cli_command *const *command = cli_commands; *command; command++)
        fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\n`hwcov COMMAND --help` lists the options, with an example.\n", stream);
}

int cli_run_command(const struct cli_command *command, const char *const *argv)
{
    struct cli_arguments arguments;
    int result = cli_parse(command, argv, &arguments);
    int code = cli_exit_code(result);
    if (result < 0)
        code = command->usage_exit ?: code;
    else if (result > 0)
        cli_print_help(command, stdout);
    else
        code = command->run(&arguments);
    cli_arguments_finish(command, &arguments);
    return code;
}

static int dispatch(const char *name, const char *const *argv)
{
    for (const struct cli_command *const *command = cli_commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return cli_run_command(*command, argv);
    for (const struct cli_command *const *command = cli_commands; *command; command++)
        if (cli_word_distance(name, (*command)->name) <= 2)
            return cli_exit_code(
                fail(ERROR_USAGE, "unknown command %s; did you mean %s?", name, (*command)->name));
    return cli_exit_code(fail(ERROR_USAGE, "unknown command %s; see `hwcov --help`", name));
}

int main(int argc, char **argv)
{
    cli_process_arguments = argv;
    log_set_sink(cli_print_message, NULL);
    if (argc && dropin_is_called(argv[0]))
        return dropin_main((const char *const *)argv + 1);
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *first = argv[1];
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(first, "--version") == 0) {
        puts("hwcov " HWCOV_VERSION);
        return EXIT_SUCCESS;
    }
    return dispatch(first, (const char *const *)argv + 2);
}
