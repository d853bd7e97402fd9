/* Each instruction set's part of arch/insn.h and arch/instruction.h, with the same contracts. */
#pragma once

#include "arch/instruction.h"

bool a64_classify(const uint8_t *bytes, size_t available, uint64_t address, struct insn *insn);
bool a64_examine(const uint8_t *bytes, size_t available, uint64_t address, struct instruction *op);
/* These complete an instruction that has been examined. */
void a64_describe_form(struct instruction *op);
bool a64_describe(struct instruction *op, struct operands *operands);
void a64_find_calculation(const struct instruction *op, struct operands *operands);
bool a64_format(const uint8_t *bytes, size_t available, uint64_t address, char *text);
bool a64_find_jump_table(const struct insn_step *path, size_t length, struct jump_table *table);
bool a64_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address, uint64_t *slot);

bool x86_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                  struct insn *insn);
bool x86_examine(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                 struct instruction *op);
bool x86_describe(enum isa isa, struct instruction *op, struct operands *operands);
bool x86_format(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address, char *text);
bool x86_find_jump_table(enum isa isa, const struct insn_step *path, size_t length, uint64_t got,
                         struct jump_table *table);
bool i386_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t got, uint64_t *slot);
/* For 64-bit code only. */
void x86_scan(const uint8_t *bytes, size_t available, size_t limit, struct insn_run *run);
bool x86_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address, uint64_t *slot);
bool a64_follow_pages(const struct instruction *op, struct insn_pages *pages,
                      struct insn_half *half);
