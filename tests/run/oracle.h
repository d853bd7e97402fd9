/* Judging runs of the programs in tests/programs by native runs and by single-stepping. */
#pragma once

#include "base/vec.h"
#include "tests/programs/announce.h"
#include "tests/support/support.h"

#define PROGRAMS BUILD_ROOT TARGETS_OF("programs")

/* An address without ASLR. All plug-ins count as one module, as they may share addresses. */
struct place {
    enum module_role role;
    uint64_t offset;
};

struct decision {
    struct place from, to;
    uint64_t count;
};

/* Sorted, without repeats. */
typedef VEC(struct decision) decision_list;

struct observation {
    struct outcome outcome;
    decision_list decisions;
};

/* Runs `command` under `wrapper`, which may be empty, always with the same environment. */
struct outcome run_under(const char *wrapper, const char *command);
/* The decisions with both ends in the program's own modules. */
struct observation observe_stepped(const char *command);
/* All that `hwcov run OPTIONS --edges` reports. */
struct observation observe_hwcov(const char *options, const char *command);
/* Reads an edge file in the scratch folder by the load addresses of the last run. */
decision_list read_decisions(const char *name);

/* Whether it lies in one of the program's own modules. */
bool is_announced(struct place place);
/* Those with both ends where `is_kept` holds. */
decision_list decisions_within(decision_list all, bool (*is_kept)(struct place));
/* The same code and standard output. */
void assert_same_outcome(struct outcome got, struct outcome wanted, const char *what);
void assert_same_decisions(decision_list got, decision_list wanted, const char *what);
/* Leaves out the first bytes, which hold no edges. */
void assert_same_map(const uint8_t *got, size_t size, const char *wanted_name, const char *what);
/* From the symbol table, as binutils reads it. */
uint64_t symbol_address(const char *program, const char *symbol);
