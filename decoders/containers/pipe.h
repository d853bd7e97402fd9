/* Lets a trace that comes through a pipe be read like a file, whatever its size. */
#pragma once

#include "base/file.h"

/* "-" is standard input. */
bool pipe_is_at(const char *path);
/* Copies all that comes to a nameless file in TMPDIR, and maps that. */
int pipe_map(const char *path, struct file_view *view);
