/* hwcov under the names that `afl-fuzz -Q` and `-A` look for. */
#pragma once

#include <stdbool.h>

bool dropin_is_called(const char *program_name);
/* `argv` is what follows that name. Gives the exit code. */
int dropin_main(const char *const *argv);
