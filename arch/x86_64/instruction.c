/* The form, the operands and the text of an instruction, from Zydis. */
#include "arch/insn_sets.h"
#include "arch/x86_64/i386/widening.h"
#include "arch/x86_64/probing/terms.h"
#include "arch/x86_64/zydis.h"

enum {
    HIGH_BYTE_SHIFT = 8,
    VECTOR_SIZE = 16,
    CANARY_WORDS = 5, /* into the thread's record */
    LINUX_INTERRUPT = 0x80,
    RCX = ZYDIS_REGISTER_RCX - ZYDIS_REGISTER_RAX,
    RSP = ZYDIS_REGISTER_RSP - ZYDIS_REGISTER_RAX,
    R11 = ZYDIS_REGISTER_R11 - ZYDIS_REGISTER_RAX, /* SCRATCH_SECOND */
};

_Static_assert(ZYDIS_MAX_OPERAND_COUNT <= MAX_OPERANDS, "every operand has room");

ZydisRegister x86_whole_register(ZydisRegister reg)
{
    /* Zydis searches a table, so the common ones are worked out: there are 16 of each width. */
    if (reg >= ZYDIS_REGISTER_AX && reg <= ZYDIS_REGISTER_R15)
        return ZYDIS_REGISTER_RAX + (reg - ZYDIS_REGISTER_AX) % 16;
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
}

struct operand x86_register(ZydisRegister reg)
{
    ZydisRegister whole = reg <= ZYDIS_REGISTER_ZMM31 ? x86_whole_register(reg) : reg;
    if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
        return (struct operand){.kind = OPERAND_VECTOR, .base = whole - ZYDIS_REGISTER_ZMM0};
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return (struct operand){0};
    struct operand operand = operand_register(whole - ZYDIS_REGISTER_RAX);
    operand.shift = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH ? HIGH_BYTE_SHIFT : 0;
    return operand;
}

static uint8_t address_register(ZydisRegister reg)
{
    if (reg == ZYDIS_REGISTER_NONE)
        return OPERAND_ABSENT;
    if (reg == ZYDIS_REGISTER_RIP || reg == ZYDIS_REGISTER_EIP)
        return OPERAND_PC;
    return operand_term(x86_register(reg));
}

static uint8_t address_modifier(const struct x86_insn *insn, ZydisRegister segment)
{
    uint8_t modifier =
        insn->info.address_width < insn->info.stack_width ? MODIFIER_SHORT_ADDRESS : 0;
    if (segment != ZYDIS_REGISTER_FS && segment != ZYDIS_REGISTER_GS)
        return modifier;
    bool is_tls = (segment == ZYDIS_REGISTER_GS) == x86_is_32_bit(insn);
    return modifier | (is_tls ? MODIFIER_TLS : MODIFIER_SEGMENT);
}

bool x86_is_canary(const struct x86_insn *insn, const struct operand *operand)
{
    return operand->modifier == MODIFIER_TLS && operand->base == OPERAND_ABSENT &&
           operand->constant == CANARY_WORDS * insn->info.stack_width / 8;
}

struct operand x86_operand(const struct x86_insn *insn, unsigned index)
{
    const ZydisDecodedOperand *decoded = &insn->operands[index];
    if (decoded->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return operand_constant(decoded->imm.value.s);
    if (decoded->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return x86_register(decoded->reg.value);
    if (decoded->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return (struct operand){0};
    const ZydisDecodedOperandMem *memory = &decoded->mem;
    struct operand operand = operand_memory(address_register(memory->base), memory->disp.value);
    operand.index = address_register(memory->index);
    operand.shift = __builtin_ctz(MAX(memory->scale, 1));
    if (operand.base == OPERAND_PC)
        operand.constant += insn->info.length;
    operand.modifier = address_modifier(insn, memory->segment);
    if (x86_is_32_bit(insn) && operand.base == OPERAND_ABSENT && !operand.modifier)
        operand.constant = (uint32_t)operand.constant;
    return operand;
}

/* These have a memory operand, but leave some or all of it alone. */
static bool may_skip_bytes(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_CLFLUSH:
    case ZYDIS_MNEMONIC_CLFLUSHOPT:
    case ZYDIS_MNEMONIC_CLWB:
    case ZYDIS_MNEMONIC_CLDEMOTE:
    case ZYDIS_MNEMONIC_PREFETCHWT1:
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_XLAT:
        return true;
    default:
        return info->meta.category == ZYDIS_CATEGORY_PREFETCH ||
               info->avx.mask.reg > ZYDIS_REGISTER_K0;
    }
}

/* For a move whose second operand chooses the elements to move; otherwise 0. */
static uint8_t masked_element_size(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
        return 1;
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
        return 4;
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return 8;
    default:
        return 0;
    }
}

/* Correct code scans strings by whole vectors, with aligned loads and with byte compares. */
static bool may_read_on(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_LDDQU:
        return false;
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQA32:
    case ZYDIS_MNEMONIC_VMOVDQA64:
    case ZYDIS_MNEMONIC_VPCMPEQB:
    case ZYDIS_MNEMONIC_VPCMPISTRI:
    case ZYDIS_MNEMONIC_VPMINUB:
        return true;
    default:
        return info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    }
}

static void describe_access(const ZydisDecodedInstruction *info, ZydisMemoryOperandType type,
                            struct operand *access)
{
    if (type == ZYDIS_MEMOP_TYPE_AGEN)
        access->use = 0;
    else if (type != ZYDIS_MEMOP_TYPE_MEM || may_skip_bytes(info))
        access->use |= USE_PARTIAL;
    if (access->base == RSP) {
        /* Zydis places a push at the stack pointer, where it is only afterwards. */
        if ((access->use & USE_IMPLICIT) && (access->use & USE_WRITTEN))
            access->constant = -access->size;
        access->use |= USE_STACK;
    }
    if (info->meta.category == ZYDIS_CATEGORY_STRINGOP) {
        if (info->attributes & (ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
            access->use |= USE_SEARCHED;
        else if (info->attributes & ZYDIS_ATTRIB_HAS_REP)
            access->use |= USE_REPEATED;
    }
    if (access->size >= VECTOR_SIZE && !(access->use & USE_WRITTEN) && may_read_on(info))
        access->use |= USE_SCANNED;
    access->element_size = masked_element_size(info);
}

static struct operand result_of(ZydisMnemonic mnemonic, struct operand first, struct operand second)
{
    bool is_constant = second.kind == OPERAND_CONSTANT;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSXD:
        return is_constant ? second : operand_sum(operand_term(second), OPERAND_ABSENT, 0);
    case ZYDIS_MNEMONIC_XOR:
        return operand_term(second) == first.base && second.shift == first.shift
                   ? operand_constant(0)
                   : (struct operand){0};
    case ZYDIS_MNEMONIC_ADD:
        return is_constant ? operand_sum(first.base, OPERAND_ABSENT, second.constant)
                           : operand_sum(first.base, operand_term(second), 0);
    case ZYDIS_MNEMONIC_LEA:
        return operand_sum(second.base, second.index, second.constant);
    default:
        return (struct operand){0};
    }
}

static enum calculation calculation_of(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
        return CALCULATION_COPY;
    case ZYDIS_MNEMONIC_CDQE:
        return CALCULATION_EXTEND;
    case ZYDIS_MNEMONIC_LEA:
        return CALCULATION_ADDRESS;
    case ZYDIS_MNEMONIC_ADD:
        return CALCULATION_ADD;
    case ZYDIS_MNEMONIC_SUB:
        return CALCULATION_SUBTRACT;
    case ZYDIS_MNEMONIC_INC:
        return CALCULATION_INCREMENT;
    case ZYDIS_MNEMONIC_DEC:
        return CALCULATION_DECREMENT;
    case ZYDIS_MNEMONIC_SHL:
        return CALCULATION_SHIFT;
    case ZYDIS_MNEMONIC_IMUL:
        return info->operand_count_visible == 3 ? CALCULATION_MULTIPLY : CALCULATION_OTHER;
    default:
        return CALCULATION_OTHER;
    }
}

static void describe_operands(const struct x86_insn *insn, struct operands *operands)
{
    const ZydisDecodedInstruction *info = &insn->info;
    operands->count = info->operand_count;
    for (unsigned i = 0; i < info->operand_count; i++) {
        const ZydisDecodedOperand *decoded = &insn->operands[i];
        struct operand *operand = &operands->items[i];
        *operand = x86_operand(insn, i);
        operand->size = decoded->size / 8 <= UINT8_MAX ? decoded->size / 8 : 0;
        operand->use = (decoded->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? USE_READ : 0) |
                       (decoded->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? USE_WRITTEN : 0) |
                       (i >= info->operand_count_visible ? USE_IMPLICIT : 0);
        if (operand->kind == OPERAND_MEMORY)
            describe_access(info, decoded->mem.type, operand);
    }
    if (info->operand_count_visible == 2 && operands->items[0].kind == OPERAND_REGISTER)
        operands->result = result_of(info->mnemonic, operands->items[0], operands->items[1]);
    operands->calculation = calculation_of(info);
    operands->reads_canary =
        operands->calculation == CALCULATION_COPY && x86_is_canary(insn, &operands->items[1]);
    operands->amount =
        info->attributes & ZYDIS_ATTRIB_HAS_REP ? RCX : operand_term(operands->items[0]);
}

static enum operation operation_of(const struct x86_insn *insn)
{
    const ZydisDecodedInstruction *info = &insn->info;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return OPERATION_NOP;
    case ZYDIS_MNEMONIC_ENDBR32:
    case ZYDIS_MNEMONIC_ENDBR64:
        return OPERATION_BRANCH_TARGET;
    case ZYDIS_MNEMONIC_INT3:
        return OPERATION_BREAKPOINT;
    case ZYDIS_MNEMONIC_SYSCALL:
        return x86_is_32_bit(insn) ? OPERATION_OTHER : OPERATION_SYSCALL;
    case ZYDIS_MNEMONIC_INT:
        return x86_is_32_bit(insn) && !info->raw.prefix_count &&
                       info->raw.imm[0].value.u == LINUX_INTERRUPT
                   ? OPERATION_SYSCALL
                   : OPERATION_OTHER;
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
        return OPERATION_DIVIDE;
    default:
        return info->attributes & ZYDIS_ATTRIB_HAS_REP ? OPERATION_REPEAT : OPERATION_OTHER;
    }
}

/* With a count of 0, shifts and repeated compares leave the flags as they were. */
static bool always_writes_flags(const ZydisDecodedInstruction *info)
{
    switch (info->meta.category) {
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
        return info->raw.imm[0].size ? (info->raw.imm[0].value.u & 31) != 0
                                     : (info->opcode & ~1) == 0xd0;
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return false;
    default:
        return true;
    }
}

static bool may_use_r11(const struct instruction *op, const struct operands *operands)
{
    /* The agent carries out a system call on the saved registers. */
    if (op->insn.class == INSN_FAR)
        return op->form.operation != OPERATION_SYSCALL;
    for (const struct operand *at = operands->items; at < operands->items + operands->count; at++)
        if (at->kind != OPERAND_VECTOR && (at->base == R11 || at->index == R11))
            return true;
    return false;
}

/* Displacements and immediates come last, and only a shift's count and an interrupt's number have a
 * say in the form. */
static uint8_t key_size(const ZydisDecodedInstruction *info)
{
    if (info->meta.category == ZYDIS_CATEGORY_SHIFT ||
        info->meta.category == ZYDIS_CATEGORY_ROTATE || info->mnemonic == ZYDIS_MNEMONIC_INT ||
        info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return info->length;
    if (info->raw.disp.offset)
        return info->raw.disp.offset;
    return info->raw.imm[0].offset ? info->raw.imm[0].offset : info->length;
}

bool x86_describe(enum isa isa, struct instruction *op, struct operands *operands)
{
    struct x86_insn insn;
    const ZydisDecodedInstruction *info = &insn.info;
    if (!x86_decode_bytes(isa, op->bytes, op->insn.size, &insn))
        return false;
    describe_operands(&insn, operands);
    op->form = (struct instruction_form){
        .operation = operation_of(&insn),
        .key_size = key_size(info),
        /* Only conditional branches need it, and their displacement follows the opcode. */
        .opcode_offset = info->raw.imm[0].offset ? info->raw.imm[0].offset - 1 : 0,
        .modrm_offset = info->raw.modrm.offset,
    };
    op->form.may_use_scratch = isa == ISA_X86_64 && may_use_r11(op, operands);
    if (isa == ISA_X86_32) {
        op->form.accesses_memory = operands_access_memory(operands);
        op->form.widening = widening_choose(op, &insn);
    } else if ((info->attributes & ZYDIS_ATTRIB_HAS_MODRM) && info->raw.modrm.mod == 0 &&
               info->raw.modrm.rm == 5 && info->raw.disp.size == 32) {
        op->form.relative_offset = info->raw.disp.offset;
    }
    const ZydisAccessedFlags *flags = info->cpu_flags;
    if (flags) {
        op->form.flags_read = flags->tested;
        op->form.flags_written = flags->modified;
        if (always_writes_flags(info))
            op->form.flags_killed =
                flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
    }
    return true;
}

bool x86_format(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address, char *text)
{
    static const ZydisFormatterProperty turned_off[] = {
        ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatter formatter;
    struct x86_insn insn;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < COUNT_OF(turned_off); i++)
        ZydisFormatterSetProperty(&formatter, turned_off[i], 0);
    return x86_decode_bytes(isa, bytes, available, &insn) &&
           ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &insn.info, insn.operands,
                                                        insn.info.operand_count_visible, text,
                                                        DISASSEMBLY_MAX_SIZE, address, NULL));
}
