#include "arch/postmortem.h"

#include <elf.h>
#include <signal.h>

#include "arch/x86_64/zydis.h"

enum {
    PAGE_FAULT_WRITE = 1 << 1,
};

const struct postmortem_machine *postmortem_machine_of(enum isa isa)
{
    static const char *const names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                                        "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
    static const char *const narrow_names[] = {"eax", "ecx", "edx", "ebx",
                                               "esp", "ebp", "esi", "edi"};
    static const struct postmortem_machine wide = {EM_X86_64, COUNT_OF(names), .stack_pointer = 7,
                                                   names, .frame_pointer = 6};
    static const struct postmortem_machine narrow = {
        EM_386, COUNT_OF(narrow_names), .stack_pointer = 4, narrow_names, .frame_pointer = 5};
    return isa == ISA_X86_32 ? &narrow : &wide;
}

enum postmortem_access postmortem_access_of(enum isa isa, int code, uint64_t info,
                                            const uint8_t *bytes, size_t available)
{
    if (code != SI_KERNEL)
        return info & PAGE_FAULT_WRITE ? POSTMORTEM_WRITE : POSTMORTEM_READ;
    /* A non-canonical address raises no page fault, so only the instruction tells. */
    struct x86_insn insn;
    if (!x86_decode_bytes(isa, bytes, available, &insn))
        return POSTMORTEM_READ;
    for (unsigned i = 0; i < insn.info.operand_count; i++)
        if (insn.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return insn.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? POSTMORTEM_WRITE
                                                                              : POSTMORTEM_READ;
    return POSTMORTEM_READ;
}

uint64_t postmortem_undo_call(enum isa isa, uint64_t *registers, uint64_t top_of_stack)
{
    registers[postmortem_machine_of(isa)->stack_pointer] += isa_word_size(isa);
    return top_of_stack;
}

uint64_t postmortem_last_return(UNUSED const uint64_t *registers, uint64_t below_stack)
{
    return below_stack;
}

uint64_t postmortem_strip_pointer(uint64_t pointer)
{
    return pointer;
}
