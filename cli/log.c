/* Messages on standard error. */
#include <string.h>

#include "base/plain.h"
#include "cli/cli.h"

/* Messages quote file names and symbols. */
void cli_print_line(const char *label, const char *message)
{
    flockfile(stderr);
    fprintf(stderr, "hwcov: %s", label);
    plain_write(stderr, message, strlen(message), true);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void cli_print_message(UNUSED void *context, enum hwcov_log_level level, const char *message)
{
    if (level != HWCOV_LOG_DEBUG || getenv("HWCOV_DEBUG"))
        cli_print_line(level == HWCOV_LOG_WARNING ? "warning: " : "", message);
}
