/* Instructions as text, and the little of their meaning that reports need. Plain data work, so
 * every host has every set. One thread at a time may use a disassembler. */
#pragma once

#include "arch/insn.h"

enum {
    DISASSEMBLY_MAX_SIZE = 160,
    /* General registers have the numbers of their encoding, whatever their width. */
    REGISTER_COUNT = 32,
    REGISTER_NONE = REGISTER_COUNT,
    REGISTER_RESULT = 0, /* of a function, in every calling convention here */
};

/* What the `destination` register becomes. */
enum effect_value {
    VALUE_UNKNOWN,
    VALUE_NUMBER,  /* `constant` */
    VALUE_ADDRESS, /* `constant`, worked out from the instruction's own address */
    VALUE_OFFSET,  /* `source` + `constant` */
    VALUE_SUM,     /* `source` + `addend`, perhaps scaled */
};

enum effect_action {
    ACTION_NONE,
    ACTION_DIVIDE, /* by `operand`; without one, by a value in memory */
    ACTION_STORE,  /* at `operand` + `index` + `displacement`; registers may be missing */
    ACTION_REPEAT, /* copies or fills `operand` items */
};

struct insn_effect {
    uint32_t written,
        read; /* a bit for each register; those that only form an address are not read */
    enum effect_value value;
    uint8_t destination, source, addend;
    uint64_t constant;
    enum effect_action action;
    uint8_t operand, index;
    uint64_t displacement;
    uint64_t slot; /* the fixed address of a memory operand, or 0 */
    bool sets_flags, tests_flags;
    bool is_padding;
};

struct disassembler;

/* NULL if memory ran out. */
struct disassembler *disassembler_create(enum isa isa);
void disassembler_destroy(struct disassembler *disassembler);

/* Gives "(unknown)" for bytes that it cannot read. */
void disassembler_text(struct disassembler *disassembler, const uint8_t *bytes, size_t available,
                       uint64_t address, char text[DISASSEMBLY_MAX_SIZE]);
/* Bytes that it cannot read are taken to write every register. */
void disassembler_effect(struct disassembler *disassembler, const uint8_t *bytes, size_t available,
                         uint64_t address, struct insn_effect *effect);
/* The register of a function's argument, counted from 0; REGISTER_NONE if it is on the stack. */
uint8_t disassembler_argument(const struct disassembler *disassembler, unsigned number);
/* A bit for each register that a call preserves. */
uint32_t disassembler_preserved(const struct disassembler *disassembler);
