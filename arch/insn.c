#include <stdio.h>

#include "arch/insn_sets.h"

bool insn_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                   struct insn *insn)
{
    if (isa == ISA_A64)
        return a64_classify(bytes, available, address, insn);
    return x86_classify(isa, bytes, available, address, insn);
}

bool instruction_examine(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                         struct instruction *op)
{
    op->isa = isa;
    if (isa == ISA_A64)
        return a64_examine(bytes, available, address, op);
    return x86_examine(isa, bytes, available, address, op);
}

bool instruction_decode(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                        struct instruction *op, struct operands *operands)
{
    *op = (struct instruction){0};
    /* Every word has a form, which is far quicker to find than its operands. */
    if (isa == ISA_A64 && bytes && !operands && a64_examine(bytes, available, address, op)) {
        a64_describe_form(op);
        return true;
    }
    struct operands unwanted;
    if (!operands)
        operands = &unwanted;
    *operands = (struct operands){.written = UINT32_MAX, .amount = OPERAND_UNKNOWN};
    if (!bytes || !instruction_examine(isa, bytes, available, address, op) ||
        !(isa == ISA_A64 ? a64_describe(op, operands) : x86_describe(isa, op, operands)))
        return false;
    op->form.accesses_memory = operands_access_memory(operands);
    operands->written = 0;
    for (const struct operand *at = operands->items; at < operands->items + operands->count; at++) {
        if (at->kind == OPERAND_REGISTER) {
            operands->read |= (uint32_t)!!(at->use & USE_READ) << at->base;
            operands->written |= (uint32_t)!!(at->use & USE_WRITTEN) << at->base;
        }
    }
    return true;
}

void instruction_format(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                        char text[DISASSEMBLY_MAX_SIZE])
{
    if (!bytes || !(isa == ISA_A64 ? a64_format(bytes, available, address, text)
                                   : x86_format(isa, bytes, available, address, text)))
        snprintf(text, DISASSEMBLY_MAX_SIZE, "(unknown)");
}

uint8_t isa_argument_register(enum isa isa, unsigned number)
{
    static const uint8_t x86_64[] = {7, 6, 2, 1, 8, 9}; /* rdi, rsi, rdx, rcx, r8, r9 */
    if (isa == ISA_X86_64 && number < COUNT_OF(x86_64))
        return x86_64[number];
    return isa == ISA_A64 && number < 8 ? number : OPERAND_UNKNOWN;
}

uint32_t isa_preserved_registers(enum isa isa)
{
    /* ebx, ebp, esi and edi. */
    if (isa == ISA_X86_32)
        return 1U << 3 | 7U << 5;
    /* x19 to x29; or rbx, rbp and r12 to r15. */
    return isa == ISA_A64 ? 0x7ffU << 19 : 1U << 3 | 1U << 5 | 0xfU << 12;
}

void insn_scan(enum isa isa, const uint8_t *bytes, size_t available, size_t limit,
               struct insn_run *run)
{
    run->size = run->starts = run->note_count = 0;
    if (isa == ISA_X86_64)
        x86_scan(bytes, available, limit, run);
}

bool insn_find_jump_table(enum isa isa, const struct insn_step *path, size_t length, uint64_t got,
                          struct jump_table *table)
{
    if (isa == ISA_A64)
        return a64_find_jump_table(path, length, table);
    return x86_find_jump_table(isa, path, length, got, table);
}

bool insn_find_stub_slot(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                         uint64_t got, uint64_t *slot)
{
    if (isa == ISA_X86_32)
        return i386_find_stub_slot(bytes, available, got, slot);
    if (isa == ISA_A64)
        return a64_find_stub_slot(bytes, available, address, slot);
    return isa == ISA_X86_64 && x86_find_stub_slot(bytes, available, address, slot);
}

bool insn_follow_pages(enum isa isa, const struct instruction *op, struct insn_pages *pages,
                       struct insn_half *half)
{
    return isa == ISA_A64 && a64_follow_pages(op, pages, half);
}
