#include "arch/x86_64/labels/describe.h"

#include <string.h>

#include "arch/x86_64/probing/terms.h"
#include "host_cpu.h"

enum {
    STATUS_FLAGS = ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF |
                   ZYDIS_CPUFLAG_OF,
    OPCODE_MOVS = 0xa4,
    OPCODE_CMPS = 0xa6,
    OPCODE_STOS = 0xaa,
    OPCODE_LODS = 0xac,
    OPCODE_SCAS = 0xae,
};

#define ALL_VECTORS (UINT32_MAX << STEP_FIRST_VECTOR)

static uint32_t general_bit(uint8_t number)
{
    return number < X86_REGISTER_COUNT && number != X86_RSP ? 1U << number : 0;
}

static uint32_t register_bit(const struct operand *operand)
{
    if (operand->kind == OPERAND_REGISTER)
        return general_bit(operand->base);
    if (operand->kind != OPERAND_VECTOR || operand->base >= STEP_VECTOR_COUNT)
        return 0;
    return operand->modifier ? STEP_STATUS_BIT : 1U << (STEP_FIRST_VECTOR + operand->base);
}

static bool is_x87(const ZydisDecodedInstruction *info)
{
    return info->meta.category == ZYDIS_CATEGORY_X87_ALU ||
           info->meta.category == ZYDIS_CATEGORY_FCMOV;
}

static struct operand take_operand(const struct x86_insn *insn, unsigned index)
{
    const ZydisDecodedOperand *decoded = &insn->operands[index];
    struct operand operand = x86_operand(insn, index);
    operand.size = decoded->size / 8 <= UINT8_MAX ? decoded->size / 8 : 0;
    /* What may be left as it is counts as read. */
    bool is_read =
        decoded->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE);
    operand.use = (is_read ? USE_READ : 0) |
                  (decoded->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? USE_WRITTEN : 0);
    ZydisRegister reg = decoded->type == ZYDIS_OPERAND_TYPE_REGISTER ? decoded->reg.value : 0;
    if (reg >= ZYDIS_REGISTER_ST0 && reg <= ZYDIS_REGISTER_ST7)
        return (struct operand){.kind = OPERAND_VECTOR,
                                .base = reg - ZYDIS_REGISTER_ST0,
                                .modifier = MODIFIER_X87,
                                .size = X87_SIZE,
                                .use = operand.use};
    if (operand.kind == OPERAND_VECTOR)
        operand.size = reg <= ZYDIS_REGISTER_XMM31 ? 16 : 32;
    if (operand.kind == OPERAND_MEMORY && decoded->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        operand.kind = OPERAND_SUM;
    /* Zydis places a push at the stack pointer, where it is only afterwards. */
    if (operand.kind == OPERAND_MEMORY && operand.base == X86_RSP && (operand.use & USE_WRITTEN) &&
        index >= insn->info.operand_count_visible)
        operand.constant = -operand.size;
    return operand;
}

static bool is_followed(const struct operand *operand)
{
    if (operand->kind == OPERAND_MEMORY || operand->kind == OPERAND_SUM)
        return operand->base != OPERAND_UNKNOWN && operand->index != OPERAND_UNKNOWN;
    return operand->kind != OPERAND_NONE &&
           (operand->kind != OPERAND_VECTOR || operand->base < STEP_VECTOR_COUNT);
}

/* False if it names a register that has no labels, such as one of MMX or AVX-512. */
static bool take_operands(const struct x86_insn *insn, struct step *step)
{
    bool is_whole = insn->info.encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX;
    bool is_jump = step->semantic == SEMANTIC_JUMP;
    for (unsigned i = 0; i < (is_jump ? 1 : insn->info.operand_count); i++) {
        struct operand operand = take_operand(insn, i);
        /* The indexes of a gather. */
        if (operand.kind == OPERAND_MEMORY && operand.index == OPERAND_UNKNOWN) {
            struct operand indexes = x86_register(insn->operands[i].mem.index);
            step->read |= register_bit(&indexes);
        }
        bool is_visible = i < insn->info.operand_count_visible;
        is_whole &= is_followed(&operand) || !is_visible;
        if (!is_followed(&operand) ||
            (!is_visible && operand.kind == OPERAND_REGISTER && operand.base == X86_RSP))
            continue;
        if (operand.use & USE_READ)
            step->read |= register_bit(&operand);
        if (step->count < STEP_OPERANDS)
            step->operands[step->count++] = operand;
        else if (operand.use & USE_WRITTEN)
            step->clobbered |= register_bit(&operand);
    }
    return is_whole;
}

static struct step_row string_row(const ZydisDecodedInstruction *info)
{
    struct step_row row = {SEMANTIC_STRING, .lane = info->operand_width / 8};
    if (info->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
        row.traits = STEP_REPEATS;
    if (info->attributes & ZYDIS_ATTRIB_HAS_REPNE)
        row.traits |= STEP_UNTIL_EQUAL;
    if (!(info->opcode & 1))
        row.lane = 1;
    static const uint8_t opcodes[] = {[STRING_MOVE] = OPCODE_MOVS,
                                      [STRING_STORE] = OPCODE_STOS,
                                      [STRING_LOAD] = OPCODE_LODS,
                                      [STRING_COMPARE] = OPCODE_CMPS,
                                      [STRING_SCAN] = OPCODE_SCAS};
    const uint8_t *found = memchr(opcodes, info->opcode & ~1, sizeof opcodes);
    row.variant = found ? found - opcodes : 0;
    return found ? row : (struct step_row){0};
}

static struct step_row find_row(const ZydisDecodedInstruction *info)
{
    struct step_row row = step_row_of(info->mnemonic);
    uint8_t condition = info->opcode & CONDITION_BITS;
    if (info->meta.category == ZYDIS_CATEGORY_STRINGOP)
        return string_row(info);
    if (info->meta.category == ZYDIS_CATEGORY_SETCC)
        return (struct step_row){SEMANTIC_SET, condition};
    if (info->meta.category == ZYDIS_CATEGORY_CMOV)
        return (struct step_row){SEMANTIC_MOVE_IF, condition};
    if (info->meta.category == ZYDIS_CATEGORY_COND_BR && info->operand_count == 3 &&
        info->cpu_flags->tested)
        return (struct step_row){SEMANTIC_BRANCH, condition};
    if (is_x87(info) && !row.semantic)
        return (struct step_row){SEMANTIC_X87, X87_OTHER};
    if (info->mnemonic == ZYDIS_MNEMONIC_IMUL && info->operand_count_visible > 1)
        return (struct step_row){SEMANTIC_MULTIPLY};
    return row;
}

static void repeat_first_operand(struct step *step)
{
    memmove(step->operands + 1, step->operands, (STEP_OPERANDS - 1) * sizeof *step->operands);
    step->count = MIN(step->count + 1, STEP_OPERANDS);
    step->operands[1].use = USE_READ;
    step->read |= register_bit(step->operands);
}

static void swap_operands(struct step *step)
{
    struct operand first = step->operands[0];
    step->operands[0] = step->operands[1];
    step->operands[1] = first;
}

static void become_shuffle(struct step *step, enum shuffle_kind kind, uint8_t constant)
{
    step->semantic = SEMANTIC_SHUFFLE;
    step->variant = kind;
    step->constant = constant;
}

/* Some mnemonics stand for several operations. */
static void settle_form(const ZydisDecodedInstruction *info, struct step *step)
{
    struct operand *operands = step->operands;
    bool stores = operands[0].kind == OPERAND_MEMORY;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_LEAVE:
        swap_operands(step);
        operands[0].use = USE_WRITTEN;
        break;
    case ZYDIS_MNEMONIC_BSWAP:
        repeat_first_operand(step);
        break;
    case ZYDIS_MNEMONIC_MOVSS:
    case ZYDIS_MNEMONIC_MOVSD:
    case ZYDIS_MNEMONIC_VMOVSS:
    case ZYDIS_MNEMONIC_VMOVSD:
        if (operands[0].kind == OPERAND_VECTOR && operands[1].kind == OPERAND_VECTOR)
            become_shuffle(step, SHUFFLE_INSERT, 0);
        break;
    case ZYDIS_MNEMONIC_MOVLPS:
    case ZYDIS_MNEMONIC_MOVLPD:
    case ZYDIS_MNEMONIC_VMOVLPS:
    case ZYDIS_MNEMONIC_VMOVLPD:
        if (!stores)
            become_shuffle(step, SHUFFLE_INSERT, 0);
        break;
    case ZYDIS_MNEMONIC_VPERMILPS:
    case ZYDIS_MNEMONIC_VPERMILPD:
        if (operands[2].kind != OPERAND_CONSTANT)
            step->semantic = SEMANTIC_UNKNOWN;
        break;
    default:
        if (stores && step->semantic == SEMANTIC_SHUFFLE && step->variant == SHUFFLE_UNPACK_LOW)
            become_shuffle(step, SHUFFLE_EXTRACT, 1);
    }
}

/* Whether the first operand of its form without VEX is a source too. */
static bool merges(const struct step *step)
{
    switch (step->semantic) {
    case SEMANTIC_SHUFFLE:
        return step->variant >= SHUFFLE_UNPACK_LOW || step->variant == SHUFFLE_LEFT ||
               step->variant == SHUFFLE_RIGHT;
    case SEMANTIC_LANES:
        return step->variant != LANE_ABSOLUTE && step->variant != LABEL_FLOAT_ROOT &&
               step->variant != LANE_FLOAT_ROUND;
    case SEMANTIC_CONVERT:
        return step->variant == CONVERT_FROM_INTEGER || step->variant == CONVERT_REAL;
    default:
        return step->semantic == SEMANTIC_SCALAR || step->semantic == SEMANTIC_PAIRS ||
               step->semantic == SEMANTIC_CARRYLESS || step->semantic == SEMANTIC_PACK ||
               step->semantic == SEMANTIC_PERMUTE || step->semantic == SEMANTIC_BLEND;
    }
}

/* As xor eax, eax. */
static bool ignores_sources(const struct step *step)
{
    const struct operand *a = &step->operands[step->semantic == SEMANTIC_LANES], *b = a + 1;
    return (step->semantic == SEMANTIC_LANES || step->semantic == SEMANTIC_ARITHMETIC) &&
           (step->variant == LABEL_XOR || step->variant == LABEL_SUBTRACT ||
            step->variant == LABEL_EQUAL) &&
           register_bit(a) && register_bit(a) == register_bit(b) && a->shift == b->shift;
}

static void settle_operands(const ZydisDecodedInstruction *info, struct step *step)
{
    settle_form(info, step);
    if (step->semantic == SEMANTIC_X87 && !(step->operands[0].use & USE_WRITTEN) &&
        (step->operands[1].use & USE_WRITTEN) && step->variant != X87_COMPARE)
        swap_operands(step);
    if (info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && merges(step))
        repeat_first_operand(step);
    if (step->count && step->operands[step->count - 1].kind == OPERAND_CONSTANT)
        step->constant = step->operands[step->count - 1].constant;
    if (ignores_sources(step)) {
        step->semantic = SEMANTIC_CONSTANT;
        step->read = 0;
    }
}

static uint32_t involved_registers(struct step *step)
{
    uint32_t involved = step->clobbered | (step->flags_written ? STEP_STATUS_BIT : 0);
    for (const struct operand *at = step->operands; at < step->operands + step->count; at++) {
        bool is_address = at->kind == OPERAND_MEMORY || at->kind == OPERAND_SUM;
        uint32_t terms = is_address ? general_bit(at->base) | general_bit(at->index) : 0;
        involved |= terms | register_bit(at);
        if (at->kind == OPERAND_SUM)
            step->read |= terms;
    }
    if (step->semantic >= SEMANTIC_ZERO_UPPER && step->semantic <= SEMANTIC_RESTORE_VECTORS)
        involved |= ALL_VECTORS;
    return involved | step->read;
}

static bool is_only_a_hint(const ZydisDecodedInstruction *info)
{
    return info->meta.category == ZYDIS_CATEGORY_PREFETCH ||
           info->meta.category == ZYDIS_CATEGORY_PREFETCHWT1 ||
           info->meta.category == ZYDIS_CATEGORY_WIDENOP;
}

static struct step_effects find_effects(const struct x86_insn *insn, struct step *step)
{
    const ZydisDecodedInstruction *info = &insn->info;
    struct step_effects effects = {involved_registers(step)};
    bool pushes = info->mnemonic == ZYDIS_MNEMONIC_PUSH,
         pops = info->mnemonic == ZYDIS_MNEMONIC_POP;
    if (pushes || pops)
        effects.stack_change = (int8_t)((pushes ? -1 : 1) * info->operand_width / 8);
    for (unsigned i = 0; i < (pushes || pops ? 1 : info->operand_count); i++) {
        struct operand operand = x86_operand(insn, i);
        if (operand.kind == OPERAND_REGISTER &&
            (insn->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            effects.written |= 1U << operand.base;
    }
    return effects;
}

struct step_effects step_describe(const struct instruction *op, bool are_flags_live,
                                  struct step *step)
{
    struct x86_insn insn;
    const ZydisDecodedInstruction *info = &insn.info;
    memset(step, 0, sizeof *step);
    if (!x86_decode_bytes(op->isa, op->bytes, op->insn.size, &insn) || is_only_a_hint(info))
        return (struct step_effects){0};
    struct step_row row = find_row(info);
    step->site.pc = op->pc;
    step->mnemonic = info->mnemonic;
    step->semantic = row.semantic;
    step->variant = row.variant;
    step->lane = row.lane;
    step->constant = row.constant;
    step->traits = row.traits | (are_flags_live ? STEP_FLAGS_LIVE : 0) |
                   (info->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ? STEP_CLEARS_UPPER : 0);
    const ZydisAccessedFlags *flags = info->cpu_flags;
    if (flags && are_flags_live)
        step->flags_written =
            (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & STATUS_FLAGS;
    if ((flags && (flags->tested & STATUS_FLAGS)) || step->semantic == SEMANTIC_X87)
        step->read = STEP_STATUS_BIT;
    if (info->mnemonic == ZYDIS_MNEMONIC_VZEROALL)
        step->clobbered = ALL_VECTORS;
    if (take_operands(&insn, step))
        settle_operands(info, step);
    else
        step->semantic = SEMANTIC_UNKNOWN;
    /* Without a set bit, these leave their first operand as it is. */
    if (step->semantic == SEMANTIC_BITS && step->variant <= BITS_LAST)
        step->read |= register_bit(step->operands);
    return find_effects(&insn, step);
}

bool step_is_thread_data(const struct operand *access)
{
    return access->modifier & MODIFIER_TLS;
}
