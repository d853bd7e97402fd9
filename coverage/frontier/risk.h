/* Places in machine code where a wrong value is likely to corrupt memory or crash. */
#pragma once

#include "coverage/analysis/analysis.h"

enum risk_kind {
    RISK_COPY,       /* of a computed size */
    RISK_ALLOCATION, /* of a computed size */
    RISK_STRING,     /* a string function without a bound */
    RISK_FORMAT,     /* a computed format string */
    RISK_DIVISION,   /* by a variable */
    RISK_STORE,      /* at a computed index */
    RISK_KIND_COUNT,
};

extern const char *const risk_names[RISK_KIND_COUNT];

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_NUMBER,
    VALUE_ADDRESS, /* worked out from an instruction's own address */
    VALUE_SUM,     /* of two registers that are not both known */
};

/* What a register is known to hold. */
struct known_value {
    enum value_kind kind;
    uint64_t constant;
};

enum {
    RISK_STACK_WORDS = 8
};

/* Follows register values through straight-line code. Set `module`, and zero the rest. */
struct risk_scanner {
    const struct module_analysis *module;
    struct known_value registers[REGISTER_COUNT];
    struct known_value stack[RISK_STACK_WORDS]; /* of 32-bit x86 code, from the top */
};

/* What one instruction does that matters to the frontier. */
struct risk_finding {
    unsigned risks;    /* a bit for each enum risk_kind */
    uint64_t referent; /* the offset that it calls, jumps to or takes the address of; or 0 */
};

/* `insn` is the one at `offset`. */
struct risk_finding risk_scan(struct risk_scanner *scanner, uint64_t offset,
                              const struct insn *insn);
