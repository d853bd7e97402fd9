/* The commands, in the order of the help. */
#include "cli/commands.h"

const struct cli_command *const cli_commands[] = {
    /* running a target */

    /* recordings */
    &decode_command,

    /* coverage reports */

    /* campaigns and crashes */

    NULL,
};
