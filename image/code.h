/* A module's instructions and callees, by offset. */
#pragma once

#include <gelf.h>

#include "arch/instruction.h"
#include "image/module.h"

/* The target in `insn` is an offset too. False where there is no valid instruction. */
bool code_decode(const struct module *module, uint64_t offset, struct insn *insn);
/* The borrowed name of the import or function that a call of `offset` enters, or NULL. */
const char *code_callee_name(const struct module *module, uint64_t offset);
/* Whether that is a runtime function that is known never to return, such as abort. */
bool code_callee_exits(const struct module *module, uint64_t offset);
/* Where the C library begins in a static program, or else UINT64_MAX. Linkers put it after the
 * program's own code, with __libc_start_main near its head; only its cold parts come earlier. */
uint64_t code_runtime_start(const struct module *module);
/* Where an arm of a jump table leads. False unless that is code. */
bool code_read_arm(const struct module *module, const struct jump_table *table, uint64_t index,
                   uint64_t *offset);
/* Whether the file, which may be NULL, has that section. `addresses` may be NULL too. */
bool code_find_section(Elf *elf, const char *name, struct range *addresses);

/* ---- references.c ---- */

/* As instruction_examine(), with the target and the reference as offsets. */
bool code_examine_plainly(const struct module *module, uint64_t offset, struct instruction *op);
/* The same, and 32-bit x86 code has a reference wherever its base is known. That takes a sweep,
 * here and in the next. */
bool code_examine(const struct module *module, uint64_t offset, struct instruction *op);
/* As instruction_decode(), for the module at `base`. In 32-bit x86 code, an operand with a fixed or
 * a known base counts from OPERAND_PC, and a call that only gets the pc is shown as none. */
bool code_describe(const struct module *module, uint64_t offset, uint64_t base,
                   struct instruction *op, struct operands *operands);
/* The same with the operands as they are, for what works the bases out. */
bool code_decode_plainly(const struct module *module, uint64_t offset, uint64_t base,
                         struct instruction *op, struct operands *operands);
/* Whether the instruction at `offset`, whose target is an offset too, is such a call. */
bool code_only_gets_pc(const struct module *module, uint64_t offset, const struct insn *insn);
/* For the module's `got`. */
uint64_t code_find_got(const struct module *module);
