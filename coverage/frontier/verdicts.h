/* What the solver knows of one-sided branches. A zeroed set is empty. */
#pragma once

#include <stdio.h>

#include "base/table.h"
#include "base/vec.h"

#define VERDICTS_FILE_NAME "verdicts.hwcov"

enum {
    VERDICT_MAX_RANGES = 6,
    VERDICT_TEXT_SIZE = 112,
};

/* Each says more than those before it, and replaces them. */
enum verdict_kind {
    VERDICT_SETTING, /* no input byte flows into the branch */
    VERDICT_UNTRIED,
    VERDICT_TOO_LARGE,
    VERDICT_TIMED_OUT,
    VERDICT_IMPOSSIBLE,
    VERDICT_DIVERGED,
    VERDICT_SOLVED,
    VERDICT_KIND_COUNT,
};

/* One word for each kind, and what it means. */
extern const char *const verdict_names[VERDICT_KIND_COUNT];
extern const char *const verdict_meanings[VERDICT_KIND_COUNT];

struct verdict {
    uint64_t module; /* its identity */
    uint64_t offset;
    enum verdict_kind kind;
    /* What decides the branch. */
    struct range bytes[VERDICT_MAX_RANGES];
    size_t range_count;
    bool has_more_bytes, has_size;
    char seen[VERDICT_TEXT_SIZE], wanted[VERDICT_TEXT_SIZE]; /* empty if they cannot be told */
};

struct verdicts {
    VEC(struct verdict) list;
    struct table index;
};

const struct verdict *verdicts_find(const struct verdicts *verdicts, uint64_t module,
                                    uint64_t offset);
/* Keeps the one that says more. */
int verdicts_add(struct verdicts *verdicts, const struct verdict *verdict);
/* Both add to the set. A missing file holds none. */
int verdicts_read(struct verdicts *verdicts, const char *path);
int verdicts_parse(struct verdicts *verdicts, FILE *stream);
int verdicts_write(const struct verdicts *verdicts, const char *path);
void verdicts_finish(struct verdicts *verdicts);

/* "bytes 4-7, 18 and the size: seen 0x10, wanted above 0x40" */
void verdict_write_condition(FILE *stream, void (*print)(FILE *stream, const char *text),
                             const struct verdict *verdict);
