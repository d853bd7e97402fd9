/* How often seeds were handed out for each branch. A zeroed set is empty. */
#pragma once

#include <stdio.h>

#include "base/table.h"

#define ATTEMPTS_FILE_NAME "attempts.hwcov"

struct attempts {
    struct table counts; /* by a hash of the build id, and the branch's offset */
};

/* A missing file holds no attempts. Finish `attempts` whatever the result. */
int attempts_read(struct attempts *attempts, const char *path);
int attempts_parse(struct attempts *attempts, FILE *stream);
int attempts_write(const struct attempts *attempts, const char *path);
void attempts_finish(struct attempts *attempts);

uint64_t attempts_at(const struct attempts *attempts, const char *build_id, uint64_t offset);
int attempts_add(struct attempts *attempts, const char *build_id, uint64_t offset, uint64_t count);
