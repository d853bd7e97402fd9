#include "arch/fault.h"

#include <Zydis/Zydis.h>

enum {
    PAGE_FAULT_WRITE = 1 << 1 /* Intel SDM volume 3, "Page-Fault Error Code" */
};

struct named_register {
    const char *name;
    int index;
};

#ifdef __i386__
#define REGISTER(name) REG_E##name
#define MACHINE_MODE ZYDIS_MACHINE_MODE_LONG_COMPAT_32
static const struct named_register registers[] = {
    {"eax", REG_EAX}, {"ebx", REG_EBX}, {"ecx", REG_ECX}, {"edx", REG_EDX}, {"edi", REG_EDI},
    {"esi", REG_ESI}, {"ebp", REG_EBP}, {"esp", REG_ESP}, {"eip", REG_EIP},
};
#else
#define REGISTER(name) REG_R##name
#define MACHINE_MODE ZYDIS_MACHINE_MODE_LONG_64
static const struct named_register registers[] = {
    {"rax", REG_RAX}, {"rbx", REG_RBX}, {"rcx", REG_RCX}, {"rdx", REG_RDX}, {"rdi", REG_RDI},
    {"rsi", REG_RSI}, {"rbp", REG_RBP}, {"rsp", REG_RSP}, {"r8", REG_R8},   {"r9", REG_R9},
    {"r10", REG_R10}, {"r11", REG_R11}, {"r12", REG_R12}, {"r13", REG_R13}, {"r14", REG_R14},
    {"r15", REG_R15}, {"rip", REG_RIP},
};
#endif

void fault_read_state(const ucontext_t *context, struct fault_state *state)
{
    const greg_t *values = context->uc_mcontext.gregs;
    state->pc = values[REGISTER(IP)];
    state->sp = values[REGISTER(SP)];
    state->frame_pointer = values[REGISTER(BP)];
    state->write = values[REG_ERR] & PAGE_FAULT_WRITE;
    state->register_count = COUNT_OF(registers);
    for (size_t i = 0; i < COUNT_OF(registers); i++) {
        state->registers[i].name = registers[i].name;
        state->registers[i].value = values[registers[i].index];
    }
}

bool fault_recurs(const siginfo_t *info, const ucontext_t *context)
{
    const greg_t general_protection = 13;
    return info->si_code == SI_KERNEL ? context->uc_mcontext.gregs[REG_TRAPNO] == general_protection
                                      : info->si_code > 0;
}

/* Zydis is loaded only now, so that a program without a fault never pays for it. */
size_t fault_access_size(uintptr_t pc, void *(*load)(const char *library, const char *name))
{
    char name[] = "libZydis.so.0.0";
    name[sizeof(name) - 4] += ZYDIS_VERSION_MAJOR(ZYDIS_VERSION);
    name[sizeof(name) - 2] += ZYDIS_VERSION_MINOR(ZYDIS_VERSION);
    __typeof__(&ZydisDisassembleIntel) decode = load(name, "ZydisDisassembleIntel");
    ZydisDisassembledInstruction insn;
    if (!decode || !ZYAN_SUCCESS(decode(MACHINE_MODE, pc, (const void *)pc,
                                        ZYDIS_MAX_INSTRUCTION_LENGTH, &insn)))
        return 0;
    for (size_t i = 0; i < insn.info.operand_count; i++)
        if (insn.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            return insn.operands[i].size / 8;
    return 0;
}

const uintptr_t *fault_return_slot(const uintptr_t *low, const uintptr_t *high, uintptr_t pc)
{
    return low < high && high[-1] == pc ? high - 1 : NULL;
}
