/* Z3, in a process of its own: it may hang or run out of memory, and is slow to load. A zeroed
 * `struct smt` has not started it yet. */
#pragma once

#include <sys/types.h>

#include "solver/formula.h"

#define SMT_PROGRAM "hwcov-smt"
#define SMT_MAX_MEMORY (2 * GIB)

/* The program reads this, the nodes, the demands and the tables. It answers with an enum
 * solvability in 64 bits, and a value for each variable. */
struct smt_request {
    uint64_t node_count, demand_count, tables_size;
};

struct smt {
    pid_t pid;
    int socket;
    bool is_missing;
};

/* Gives an enum solvability, or an error. A solution is in the formula's values. */
int smt_solve(struct smt *smt, struct formula *formula, uint64_t timeout_ms);
void smt_finish(struct smt *smt);
