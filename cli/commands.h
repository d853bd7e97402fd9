/* Each command is defined in the file of its name. */
#pragma once

#include "cli/cli.h"

extern const struct cli_command doctor_command, afl_command, run_command, decode_command;
extern const struct cli_command cov_command, merge_command, diff_command, frontier_command;
extern const struct cli_command fuzz_command, resume_command, triage_command, regress_command;
extern const struct cli_command reproduce_command, debug_command;
extern const struct cli_command solve_command, seeds_command, send_command;
