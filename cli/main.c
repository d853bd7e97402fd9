/* Finds the command, and owns the process's messages. */
#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "cli/cli.h"
#include "cli/dropin.h"
#include "forkserver/afl/server.h"

int cli_exit_code(int result)
{
    if (result >= 0)
        return EXIT_SUCCESS;
    cli_print_line("error: ", hwcov_error_message());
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

/* A failure's code stays, but the loss of its report is told too. */
static int finish_output(int code)
{
    int own = cli_exit_code(file_flush(stdout) ? 0 : file_fail_to_write("to standard output"));
    return code ?: own;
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
    return finish_output(code);
}

static int dispatch(const char *name, const char *const *argv)
{
    size_t least = MIN(cli_typo_distance(name, "help"), cli_typo_distance(name, "version"));
    const char *nearest = least == cli_typo_distance(name, "help") ? "--help" : "--version";
    for (const struct cli_command *const *command = cli_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return cli_run_command(*command, argv);
        size_t distance = cli_typo_distance(name, (*command)->name);
        if (distance < least) {
            least = distance;
            nearest = (*command)->name;
        }
    }
    return cli_exit_code(
        least == SIZE_MAX
            ? fail(ERROR_USAGE, "unknown command %s; see `hwcov --help`", name)
            : fail(ERROR_USAGE, "unknown command %s; did you mean %s?", name, nearest));
}

static void do_nothing(UNUSED int signal)
{
}

void cli_outlive_signal(int number)
{
    /* Not SIG_IGN, which the target would inherit. */
    if (signal(number, do_nothing) == SIG_IGN)
        signal(number, SIG_IGN);
}

int main(int argc, char **argv)
{
    /* One write a message, so that those of several jobs never mix. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    hwcov_log_set(cli_print_message, NULL);
    cli_outlive_signal(SIGXFSZ);
    if (argc && dropin_is_called(argv[0]))
        return dropin_main((const char *const *)argv + 1);
    /* afl-cmin asks so if it finds the variable's name in this file. It gives no arguments. */
    if (argc == 1 && getenv("AFL_DUMP_MAP_SIZE")) {
        printf("%zu\n", afl_largest_default_map());
        return EXIT_SUCCESS;
    }
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *first = argv[1];
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        if (argc > 2)
            return dispatch(argv[2], (const char *const[]){"--help", NULL});
        print_overview(stdout);
        return finish_output(EXIT_SUCCESS);
    }
    if (strcmp(first, "--version") == 0) {
        printf("hwcov %s\n", hwcov_version());
        return finish_output(EXIT_SUCCESS);
    }
    return dispatch(first, (const char *const *)argv + 2);
}
