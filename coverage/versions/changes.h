/* The code that is new since an old version, as a campaign and its reports keep it. The frontier
 * favours it. A zeroed set is empty. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/vec.h"

struct analysis;
struct versions;

#define CHANGES_FILE_NAME "changes.hwcov"

struct changed_code {
    uint64_t module; /* its identity */
    uint32_t start, end;
};

struct changes {
    VEC(struct changed_code) list;
};

/* All three add to the set. A folder without the file holds none. */
int changes_add(struct changes *changes, const struct versions *versions);
int changes_read(struct changes *changes, const char *folder);
int changes_parse(struct changes *changes, FILE *stream);
/* An empty set removes the file. */
int changes_write(const struct changes *changes, const char *folder);
void changes_finish(struct changes *changes);

/* Sets `is_changed` in the blocks. */
void changes_mark(const struct changes *changes, struct analysis *analysis);
