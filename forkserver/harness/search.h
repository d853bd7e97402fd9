/* Asks the loader where a library is, and whether it loads. None of its code runs. */
#pragma once

/* `environment` preloads it as `name` into `program`. `*path` is to be freed; it is absolute. */
int search_library(const char *program, const char *name, const char *const *environment,
                   const char *directory, char **path);
