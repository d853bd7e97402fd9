#include "arch/postmortem.h"

#include <Zydis/Zydis.h>
#include <signal.h>

enum {
    DWARF_RSP = 7,
    PAGE_FAULT_WRITE = 1 << 1,
};

static const char *const names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
                                    "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};

const struct postmortem_machine postmortem_machine = {ISA_X86_64, COUNT_OF(names), DWARF_RSP, names,
                                                      .frame_pointer = 6};

enum postmortem_access postmortem_access_of(int code, uint64_t info, const uint8_t *bytes,
                                            size_t available)
{
    if (code != SI_KERNEL)
        return info & PAGE_FAULT_WRITE ? POSTMORTEM_WRITE : POSTMORTEM_READ;
    /* A non-canonical address raises no page fault, so only the instruction tells. */
    ZydisDecoder decoder;
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, available, &insn, operands)))
        return POSTMORTEM_READ;
    for (unsigned i = 0; i < insn.operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? POSTMORTEM_WRITE
                                                                         : POSTMORTEM_READ;
    return POSTMORTEM_READ;
}

uint64_t postmortem_undo_call(uint64_t *registers, uint64_t top_of_stack)
{
    registers[DWARF_RSP] += sizeof top_of_stack;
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
