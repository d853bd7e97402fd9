/* The commands, in the order of the help. */
#include "cli/commands.h"

const struct cli_command *const cli_commands[] = {
    /* running a target */
    &doctor_command,
    &afl_command,
    &run_command,

    /* recordings */
    &decode_command,

    /* coverage reports */
    &cov_command,
    &merge_command,
    &diff_command,
    &frontier_command,

    /* campaigns and crashes */
    &fuzz_command,
    &solve_command,
    &resume_command,
    &triage_command,
    &reproduce_command,
    &debug_command,
    &regress_command,

    /* servers */
    &seeds_command,
    &send_command,

    NULL,
};
