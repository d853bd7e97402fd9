/* A CmpLog server under the test client, and its map as AFL++ reads it. */
#pragma once

#include "tests/run/serving.h"

#define SUBJECTS BUILD_ROOT "/tests/probes/"

/* Defines a test for each way in which CmpLog reaches its probes. */
#define EACH_WAY(suite, check)         \
    Test(suite, check##_by_translator) \
    {                                  \
        check("--probes auto");        \
    }                                  \
    Test(suite, check##_by_traps)      \
    {                                  \
        check("--probes traps");       \
    }                                  \
    Test(suite, check##_by_jumps)      \
    {                                  \
        check("--probes jumps");       \
    }

enum {
    LAYOUT_COUNT = 4
};

/* The name of the register that holds it, from the architecture's folder. */
extern const char first_argument[];

struct entry {
    unsigned row, hits, size, attribute;
    bool is_routine, is_string;
    uint8_t values[2][32];
};

typedef VEC(struct entry) entry_list;

/* The bits of an attribute. */
enum {
    NOT_EQUAL = 0,
    EQUAL = 1,
    GREATER = 2,
    LESS = 4,
    FLOAT = 8
};

struct wanted_numbers {
    uint64_t first, second;
    unsigned size, attribute;
};

/* `layout` counts from that of the oldest AFL++. */
void serve_cmplog(struct afl_client *client, unsigned layout, const char *arguments);
/* Empties the rows and does a run, which must give `code`. */
entry_list log_run(struct afl_client *client, const char *input, int code);

/* The first entry with these operands, in either order, or NULL. */
const struct entry *find_numbers(entry_list entries, uint64_t a, uint64_t b);
/* The same for operands that start with these strings. */
const struct entry *find_bytes(entry_list entries, const char *a, const char *b);

/* The entry with these operands, which must have that size and attribute. */
const struct entry *require_numbers(entry_list entries, const struct wanted_numbers *wanted);

/* test_stepping.c: counts each instruction of one of tests/programs, translated and behind a
 * breakpoint. The counts must agree, and the program must behave as it does natively. */
void probe_every_instruction(const char *name);
