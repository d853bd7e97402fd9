/* What the commands share: option tables, help, and exit codes. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "forkserver/target.h"
#include "include/hwcov.h"

enum {
    EXIT_USAGE = 2,
    EXIT_OWN_FAILURE = 125, /* for `run` and `reproduce`, whose other codes are the target's */
};

struct cli_arguments {
    void *settings;       /* the defaults, then filled from the command's table */
    struct target target; /* argv is NULL if no program was given */
    text_list operands;
};

enum cli_target_use {
    CLI_NO_TARGET,
    CLI_OPTIONAL_TARGET,
    CLI_NEEDS_TARGET,
};

struct cli_command {
    const char *name, *summary;
    const char *usage;   /* what follows the name */
    const char *example; /* a whole command line */
    const char *notes;   /* optional: whole lines, with what the options do not tell */
    const struct option_row *options;
    size_t settings_size;
    const void *defaults; /* settings to start from, where 0 is a value to choose; or NULL */
    enum cli_target_use target;
    size_t operand_count; /* with a target: how many may stand before "--" */
    int usage_exit;       /* the exit code for bad usage, if not EXIT_USAGE */
    bool takes_command;   /* its options end at the first operand */
    int (*run)(struct cli_arguments *arguments); /* gives the exit code */
};

/* Ends with NULL. */
extern const struct cli_command *const cli_commands[];

/* `argv` holds what follows the command's name. Returns 1 if help was asked for. */
int cli_parse(const struct cli_command *command, const char *const *argv,
              struct cli_arguments *arguments);
void cli_arguments_finish(const struct cli_command *command, struct cli_arguments *arguments);
void cli_print_help(const struct cli_command *command, FILE *stream);

/* One message on standard error, as harmless text. */
void cli_print_line(const char *label, const char *message);
/* The usual log sink. */
void cli_print_message(void *context, enum hwcov_log_level level, const char *message);
/* Parses and runs a command, and gives its exit code. */
int cli_run_command(const struct cli_command *command, const char *const *argv);
/* Under an AFL client, sends messages to its output folder too. */
void afl_log_everywhere(void);
/* Under an AFL client, puts the last error where its user will find it. */
void afl_report_error(void);
/* Prints the message of a negative result. Gives the exit code: 0, 1, or 2 for ERROR_USAGE. */
int cli_exit_code(int result);
/* The exit code that a shell gives for a wait status. */
static inline int cli_shell_code(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
/* Writes the edges and the raw map, each unless its path is NULL. */
int cli_write_coverage(const struct hwcov_coverage *coverage, const char *edges, const char *map);
/* For a suggestion: how far `typed` is from `name`, or SIZE_MAX if it is no slip for that. */
size_t cli_typo_distance(const char *typed, const char *name);
/* Makes the write that raises this signal fail, and not end hwcov. */
void cli_outlive_signal(int number);
