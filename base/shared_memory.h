/* Memory that hwcov shares with a target: a file with no name, private to the user. */
#pragma once

#include "base/util.h"

/* Gives a descriptor, close-on-exec. `name` shows in /proc and in errors. */
int shared_memory_create(const char *name);
/* Makes the file end with these `size` bytes, and maps them for writing. */
int shared_memory_map(int fd, size_t offset, size_t size, void **memory);
/* The soft value of a resource limit such as RLIMIT_AS, which the target inherits. */
uint64_t shared_memory_limit(int resource);
