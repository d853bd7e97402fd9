/* Finds the instructions that compare, and the conditions that consume them. */
#include <string.h>

#include "arch/probing.h"
#include "arch/x86_64/probing/screen.h"
#include "arch/x86_64/probing/terms.h"
#include "arch/x86_64/zydis.h"

enum {
    NO_RELATION = -1,
    /* Instructions that a compiler may schedule between a result and its use. */
    FLAGS_DISTANCE = 24,
    VALUE_DISTANCE = 10,
    SPILLED_DISTANCE = 48, /* in unoptimized code */
    RESULT_DISTANCE = 6,
    COMPARED_FLAGS = ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_PF,
    STATUS_DISTANCE = 4,
    LONG_DOUBLE_DISTANCE = 24, /* bytes */
    STATUS_LESS = 0x01,        /* C0, as fnstsw leaves it in ah */
    STATUS_EQUAL = 0x40,       /* C3 */
    OPCODE_LOOPNE = 0xe0,
};

/* With its explicit operands alone, which is quicker. */
static bool decode(const struct code_window *code, uint64_t pc, struct x86_insn *insn)
{
    ZydisDecoder decoder = x86_decoder(code->isa);
    ZydisDecoderContext context;
    insn->pc = pc;
    return range_holds(code->addresses, pc) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context,
                                                      code->bytes + (pc - code->addresses.start),
                                                      code->addresses.end - pc, &insn->info)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &insn->info, insn->operands,
                                                   insn->info.operand_count_visible));
}

/* False for what the agent cannot read. */
static bool describe_operand(const struct x86_insn *insn, unsigned index, struct operand *operand)
{
    *operand = x86_operand(insn, index);
    if (operand->kind == OPERAND_VECTOR)
        return operand->base < X86_REGISTER_COUNT;
    return operand->kind != OPERAND_NONE && !(operand->modifier & MODIFIER_SEGMENT);
}

static bool is_category(const struct x86_insn *insn, ZydisInstructionCategory category)
{
    return insn->info.meta.category == category;
}

/* Moves on to the next instruction, through direct jumps. False where the way is not plain. */
static bool advance(const struct code_window *code, struct x86_insn *insn)
{
    uint64_t next = insn->pc + insn->info.length;
    if (is_category(insn, ZYDIS_CATEGORY_UNCOND_BR)) {
        if (insn->operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        next += insn->operands[0].imm.value.s;
    }
    return !is_category(insn, ZYDIS_CATEGORY_RET) && decode(code, next, insn) &&
           !is_category(insn, ZYDIS_CATEGORY_CALL);
}

static int relation_of(unsigned condition)
{
    const int all = RELATION_EQUAL | RELATION_GREATER | RELATION_LESS;
    if ((condition & ~1U) == CONDITION_EQUAL)
        return condition & 1 ? 0 : RELATION_EQUAL;
    bool or_equal = (condition & ~1U) == CONDITION_BELOW_OR_EQUAL ||
                    (condition & ~1U) == CONDITION_LESS_OR_EQUAL;
    int relation = RELATION_LESS | (or_equal ? RELATION_EQUAL : 0);
    return condition & 1 ? all & ~relation : relation;
}

static bool changes_flags(const struct x86_insn *insn)
{
    const ZydisAccessedFlags *flags = insn->info.cpu_flags;
    return flags && ((flags->modified | flags->set_0 | flags->undefined) & COMPARED_FLAGS);
}

/* What the code makes of the flags that `insn` leaves. */
static int find_consumer(const struct code_window *code, struct x86_insn insn,
                         struct comparison *found)
{
    int relation = NO_RELATION;
    for (unsigned i = 0; i < FLAGS_DISTANCE && advance(code, &insn); i++) {
        const ZydisAccessedFlags *flags = insn.info.cpu_flags;
        bool tests = flags && (flags->tested & COMPARED_FLAGS);
        /* A compiler turns `a == b && c == d` into two setcc and one branch. */
        found->is_piece |= tests && !is_category(&insn, ZYDIS_CATEGORY_COND_BR);
        /* A test for "unordered" comes with the one that matters. */
        if (tests && (flags->tested & COMPARED_FLAGS) == ZYDIS_CPUFLAG_PF)
            relation = RELATION_EQUAL;
        else if (tests && changes_flags(&insn))
            return RELATION_LESS; /* sbb or adc */
        else if (tests)
            return relation_of(insn.info.opcode & CONDITION_BITS);
        else if (changes_flags(&insn))
            break;
    }
    return relation;
}

static ZydisRegister register_at(const struct x86_insn *insn, unsigned index)
{
    const ZydisDecodedOperand *operand = &insn->operands[index];
    return index < insn->info.operand_count_visible && operand->type == ZYDIS_OPERAND_TYPE_REGISTER
               ? x86_whole_register(operand->reg.value)
               : ZYDIS_REGISTER_NONE;
}

/* A bit for each general and each vector register. */
static uint64_t register_bit(ZydisRegister whole)
{
    struct operand found = x86_register(whole);
    return found.kind ? 1ULL << (found.base + (found.kind == OPERAND_VECTOR) * REGISTER_COUNT) : 0;
}

static uint64_t registers_used(const struct x86_insn *insn, ZydisOperandActions actions)
{
    uint64_t bits = 0;
    for (unsigned i = 0; i < insn->info.operand_count_visible; i++)
        if (insn->operands[i].actions & actions)
            bits |= register_bit(register_at(insn, i));
    return bits;
}

/* As an inlined memcmp does with its pieces. */
static bool merges(const struct x86_insn *insn)
{
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_OR || mnemonic == ZYDIS_MNEMONIC_POR ||
           mnemonic == ZYDIS_MNEMONIC_VPOR || mnemonic == ZYDIS_MNEMONIC_VORPS ||
           mnemonic == ZYDIS_MNEMONIC_PAND || mnemonic == ZYDIS_MNEMONIC_VPAND;
}

static bool copies(const struct x86_insn *insn)
{
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_MOVZX ||
           mnemonic == ZYDIS_MNEMONIC_PMOVMSKB || mnemonic == ZYDIS_MNEMONIC_VPMOVMSKB;
}

/* Unoptimized code compares by subtracting. */
static bool only_tests(const struct x86_insn *insn)
{
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_TEST || mnemonic == ZYDIS_MNEMONIC_PTEST ||
           mnemonic == ZYDIS_MNEMONIC_VPTEST ||
           ((mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_SUB) &&
            insn->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE);
}

static bool is_local(const struct x86_insn *insn, unsigned index)
{
    const ZydisDecodedOperand *operand = &insn->operands[index];
    return index < insn->info.operand_count_visible && operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           x86_whole_register(operand->mem.base) == ZYDIS_REGISTER_RBP && !operand->mem.index &&
           operand->mem.disp.value < 0;
}

/* Whether the difference that `xor` leaves goes to a local variable, or to a register that calls
 * preserve, and is later merged with another. Unoptimized code does so, with calls in between. */
static bool is_merged_later(const struct code_window *code, struct x86_insn insn)
{
    ZydisRegister holder = register_at(&insn, 0);
    int64_t local = 0;
    for (unsigned i = 0;
         i < SPILLED_DISTANCE && decode(code, insn.pc + insn.info.length, &insn) &&
         !is_category(&insn, ZYDIS_CATEGORY_COND_BR) &&
         !is_category(&insn, ZYDIS_CATEGORY_UNCOND_BR) && !is_category(&insn, ZYDIS_CATEGORY_RET);
         i++) {
        bool holds[2];
        for (unsigned n = 0; n < 2; n++)
            holds[n] = is_local(&insn, n) ? insn.operands[n].mem.disp.value == local
                                          : holder && register_at(&insn, n) == holder;
        if (merges(&insn) && (holds[0] || holds[1]))
            return local || is_local(&insn, 0) || is_local(&insn, 1) ||
                   holder == ZYDIS_REGISTER_RBX ||
                   (x86_is_32_bit(&insn) && holder >= ZYDIS_REGISTER_RSI);
        if (copies(&insn) && holds[1] && is_local(&insn, 0))
            local = insn.operands[0].mem.disp.value;
        else if (copies(&insn) && holds[1])
            holder = register_at(&insn, 0);
        else if (registers_used(&insn, ZYDIS_OPERAND_ACTION_MASK_WRITE) & register_bit(holder))
            holder = ZYDIS_REGISTER_NONE;
        if (!holder && !local)
            break;
    }
    return false;
}

/* What the code makes of the register that `insn` writes. */
static int find_later_consumer(const struct code_window *code, struct x86_insn insn,
                               struct comparison *found)
{
    uint64_t holders = register_bit(register_at(&insn, 0));
    for (unsigned i = 0; holders && i < VALUE_DISTANCE && advance(code, &insn) &&
                         !is_category(&insn, ZYDIS_CATEGORY_COND_BR);
         i++) {
        bool reads = holders & registers_used(&insn, ZYDIS_OPERAND_ACTION_MASK_READ);
        uint64_t written = registers_used(&insn, ZYDIS_OPERAND_ACTION_MASK_WRITE);
        if (reads && only_tests(&insn))
            return find_consumer(code, insn, found);
        holders &= ~written;
        if (!reads || !(merges(&insn) || copies(&insn)))
            continue;
        holders |= written;
        found->is_piece |= merges(&insn);
        int relation = changes_flags(&insn) ? find_consumer(code, insn, found) : NO_RELATION;
        if (relation != NO_RELATION)
            return relation;
    }
    return NO_RELATION;
}

static int find_any_consumer(const struct code_window *code, const struct x86_insn *insn,
                             struct comparison *found)
{
    int relation = changes_flags(insn) ? find_consumer(code, *insn, found) : NO_RELATION;
    return relation == NO_RELATION ? find_later_consumer(code, *insn, found) : relation;
}

static int describe_difference(const struct code_window *code, const struct x86_insn *insn,
                               struct comparison *found)
{
    int relation = find_any_consumer(code, insn, found);
    if (relation != NO_RELATION || insn->info.mnemonic != ZYDIS_MNEMONIC_XOR ||
        !is_merged_later(code, *insn))
        return relation;
    found->is_piece = true;
    return RELATION_EQUAL;
}

/* The sources are the last two operands, but for the predicate of cmpss and its like. */
static bool describe_sources(const struct x86_insn *insn, enum comparison_kind kind, unsigned size,
                             struct comparison *found)
{
    unsigned last = insn->info.operand_count_visible - 1;
    last -= kind == COMPARISON_FLOAT && insn->operands[last].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    *found = (struct comparison){kind, size};
    ZydisRegister first = register_at(insn, last - 1);
    return first != ZYDIS_REGISTER_RSP && (!first || first != register_at(insn, last)) &&
           describe_operand(insn, last - 1, &found->operands[0]) &&
           describe_operand(insn, last, &found->operands[1]) &&
           !x86_is_canary(insn, &found->operands[0]) && !x86_is_canary(insn, &found->operands[1]);
}

/* Other constants are more likely to be part of a sum or an address. */
static bool is_lowest_value(int64_t constant, unsigned size)
{
    return constant > UINT8_MAX || (constant < -UINT16_MAX && size < 8);
}

/* A range check, or a switch, subtracts its lowest value by adding. */
static bool describe_offset(const struct x86_insn *insn, struct comparison *found)
{
    if (!describe_sources(insn, COMPARISON_INTEGER, insn->info.operand_width / 8, found))
        return false;
    struct operand *second = &found->operands[1];
    if (insn->info.mnemonic == ZYDIS_MNEMONIC_LEA) {
        if (second->index != OPERAND_ABSENT || second->base == X86_RSP)
            return false;
        found->operands[0] = operand_register(second->base);
    }
    *second = operand_constant(-second->constant);
    return is_lowest_value(second->constant, found->size);
}

/* The same as `mov eax, -LOWEST; add eax, VALUE`. The site is the mov, so VALUE must not need eax.
 */
static int describe_loaded_offset(const struct code_window *code, const struct x86_insn *mov,
                                  struct comparison *found)
{
    struct x86_insn add = *mov;
    struct operand sum, *value = &found->operands[0];
    if (!advance(code, &add) || add.info.mnemonic != ZYDIS_MNEMONIC_ADD ||
        register_at(&add, 0) != register_at(mov, 0) ||
        !describe_sources(&add, COMPARISON_INTEGER, add.info.operand_width / 8, found))
        return NO_RELATION;
    sum = found->operands[0];
    *value = found->operands[1];
    if (value->kind == OPERAND_MEMORY && (value->base == sum.base || value->index == sum.base))
        return NO_RELATION;
    if (value->kind == OPERAND_MEMORY && value->base == OPERAND_PC)
        value->constant += mov->info.length;
    uint64_t lowest = -mov->operands[1].imm.value.u;
    found->operands[1] = operand_constant(found->size < 8 ? (int32_t)lowest : (int64_t)lowest);
    return is_lowest_value(found->operands[1].constant, found->size)
               ? find_any_consumer(code, &add, found)
               : NO_RELATION;
}

/* Whether the instructions that lead straight to `insn` seem to load a long double. */
static bool follows_long_double(const struct code_window *code, const struct x86_insn *insn)
{
    struct x86_insn at;
    for (uint64_t back = 1; back <= LONG_DOUBLE_DISTANCE; back++) {
        if (!decode(code, insn->pc - back, &at) || at.info.mnemonic != ZYDIS_MNEMONIC_FLD ||
            at.operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY || at.operands[0].size != 8 * X87_SIZE)
            continue;
        while (at.pc < insn->pc && decode(code, at.pc + at.info.length, &at))
            if (at.pc == insn->pc)
                return true;
    }
    return false;
}

/* Before fcomi, the outcome went through ax: then to the flags, or to a test of its bits. */
static int find_status_consumer(const struct code_window *code, struct x86_insn insn,
                                struct comparison *found)
{
    bool is_stored = false;
    for (unsigned i = 0; i < STATUS_DISTANCE * (1U + is_stored) && advance(code, &insn); i++) {
        ZydisMnemonic mnemonic = insn.info.mnemonic;
        is_stored |= mnemonic == ZYDIS_MNEMONIC_FNSTSW;
        if (is_stored && mnemonic == ZYDIS_MNEMONIC_SAHF)
            return find_consumer(code, insn, found);
        if (!is_stored || register_at(&insn, 0) != ZYDIS_REGISTER_RAX || !insn.info.raw.imm[0].size)
            continue;
        unsigned mask = insn.info.raw.imm[0].value.u >> (insn.info.operand_width > 8 ? 8 : 0);
        if (mnemonic != ZYDIS_MNEMONIC_TEST || !(mask & STATUS_LESS))
            return RELATION_EQUAL;
        return RELATION_LESS | (mask & STATUS_EQUAL ? RELATION_EQUAL : 0);
    }
    return NO_RELATION;
}

/* 64-bit code has only long doubles there, which go as bytes: no fuzzer knows numbers of this size.
 * 32-bit code has all its floats there, which go as doubles. */
static int describe_x87(const struct code_window *code, const struct x86_insn *insn,
                        struct comparison *found)
{
    struct operand top = {.kind = OPERAND_VECTOR, .modifier = MODIFIER_X87}, other = top;
    ZydisMnemonic mnemonic = insn->info.mnemonic;
    other.base = insn->info.raw.modrm.rm;
    if (mnemonic == ZYDIS_MNEMONIC_FTST) {
        other = operand_constant(0);
    } else if (insn->info.raw.modrm.mod != 3) {
        unsigned index = insn->operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY;
        if (!describe_operand(insn, index, &other))
            return NO_RELATION;
        other.size = insn->operands[index].size / 8;
        other.modifier |= mnemonic == ZYDIS_MNEMONIC_FICOM || mnemonic == ZYDIS_MNEMONIC_FICOMP
                              ? MODIFIER_X87 | MODIFIER_INTEGER
                              : MODIFIER_X87;
    }
    *found = (struct comparison){COMPARISON_FLOAT, sizeof(double), .operands = {top, other}};
    if (other.kind == OPERAND_VECTOR && (!x86_is_32_bit(insn) || follows_long_double(code, insn))) {
        found->kind = COMPARISON_VECTOR;
        found->size = X87_SIZE;
    }
    return changes_flags(insn) ? find_consumer(code, *insn, found)
                               : find_status_consumer(code, *insn, found);
}

static int predicate_relation(const struct x86_insn *insn)
{
    static const uint8_t relations[] = {RELATION_EQUAL,
                                        RELATION_LESS,
                                        RELATION_LESS | RELATION_EQUAL,
                                        0,
                                        0,
                                        RELATION_GREATER | RELATION_EQUAL,
                                        RELATION_GREATER,
                                        RELATION_EQUAL};
    return relations[insn->info.raw.imm[0].value.u % COUNT_OF(relations)];
}

static int describe_float(const struct code_window *code, const struct x86_insn *insn,
                          unsigned size, struct comparison *found)
{
    if (insn->info.operand_count_visible < 2 ||
        !describe_sources(insn, COMPARISON_FLOAT, size, found))
        return NO_RELATION;
    found->is_piece = !changes_flags(insn);
    return changes_flags(insn) ? find_consumer(code, *insn, found) : predicate_relation(insn);
}

static int describe(const struct code_window *code, const struct x86_insn *insn,
                    struct comparison *found)
{
    unsigned width = insn->info.operand_width / 8, vector_size = insn->operands[0].size / 8;
    switch (insn->info.mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
        return describe_sources(insn, COMPARISON_INTEGER, width, found)
                   ? find_consumer(code, *insn, found)
                   : NO_RELATION;
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_XOR:
        return describe_sources(insn, COMPARISON_INTEGER, width, found)
                   ? describe_difference(code, insn, found)
                   : NO_RELATION;
    case ZYDIS_MNEMONIC_SBB:
        return width == isa_word_size(code->isa) &&
                       describe_sources(insn, COMPARISON_INTEGER, width, found)
                   ? find_consumer(code, *insn, found)
                   : NO_RELATION;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_LEA:
        return describe_offset(insn, found) ? find_any_consumer(code, insn, found) : NO_RELATION;
    case ZYDIS_MNEMONIC_MOV:
        return describe_loaded_offset(code, insn, found);
    case ZYDIS_MNEMONIC_FCOMI:
    case ZYDIS_MNEMONIC_FCOMIP:
    case ZYDIS_MNEMONIC_FUCOMI:
    case ZYDIS_MNEMONIC_FUCOMIP:
    case ZYDIS_MNEMONIC_FCOM:
    case ZYDIS_MNEMONIC_FCOMP:
    case ZYDIS_MNEMONIC_FCOMPP:
    case ZYDIS_MNEMONIC_FUCOM:
    case ZYDIS_MNEMONIC_FUCOMP:
    case ZYDIS_MNEMONIC_FUCOMPP:
    case ZYDIS_MNEMONIC_FICOM:
    case ZYDIS_MNEMONIC_FICOMP:
    case ZYDIS_MNEMONIC_FTST:
        return describe_x87(code, insn, found);
    case ZYDIS_MNEMONIC_COMISS:
    case ZYDIS_MNEMONIC_UCOMISS:
    case ZYDIS_MNEMONIC_VCOMISS:
    case ZYDIS_MNEMONIC_VUCOMISS:
    case ZYDIS_MNEMONIC_CMPSS:
    case ZYDIS_MNEMONIC_VCMPSS:
        return describe_float(code, insn, sizeof(float), found);
    case ZYDIS_MNEMONIC_COMISD:
    case ZYDIS_MNEMONIC_UCOMISD:
    case ZYDIS_MNEMONIC_VCOMISD:
    case ZYDIS_MNEMONIC_VUCOMISD:
    case ZYDIS_MNEMONIC_CMPSD:
    case ZYDIS_MNEMONIC_VCMPSD:
        return describe_float(code, insn, sizeof(double), found);
    case ZYDIS_MNEMONIC_PCMPEQB:
    case ZYDIS_MNEMONIC_PCMPEQD:
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_VPCMPEQB:
    case ZYDIS_MNEMONIC_VPCMPEQD:
    case ZYDIS_MNEMONIC_VPXOR:
    case ZYDIS_MNEMONIC_VXORPS:
        return describe_sources(insn, COMPARISON_VECTOR, vector_size, found)
                   ? find_later_consumer(code, *insn, found)
                   : NO_RELATION;
    case ZYDIS_MNEMONIC_CMPSB:
        *found = (struct comparison){COMPARISON_MEMORY, .operands = {operand_register(X86_RSI),
                                                                     operand_register(X86_RDI),
                                                                     operand_register(X86_RCX)}};
        return insn->info.attributes & ZYDIS_ATTRIB_HAS_REPE ? RELATION_EQUAL : NO_RELATION;
    default:
        return NO_RELATION;
    }
}

bool probing_find_comparison(const struct code_window *code, uint64_t pc, struct comparison *found)
{
    struct x86_insn insn;
    if (!x86_may_compare(code->bytes + (pc - code->addresses.start), code->addresses.end - pc) ||
        !decode(code, pc, &insn))
        return false;
    *found = (struct comparison){0};
    int relation = describe(code, &insn, found);
    found->relation = relation;
    bool is_upper_half = insn.info.mnemonic == ZYDIS_MNEMONIC_SBB;
    found->is_piece = relation <= RELATION_EQUAL ? found->is_piece : is_upper_half;
    return relation != NO_RELATION;
}

bool probing_tests_result(const struct code_window *code, uint64_t pc)
{
    if (code->isa == ISA_X86_64 && !x86_may_test_result(code, pc, RESULT_DISTANCE))
        return false;
    struct x86_insn insn = {.pc = pc};
    for (unsigned i = 0; i < RESULT_DISTANCE && advance(code, &insn); i++) {
        /* A comparing function returns an int or a bool; a pointer is some other's result. */
        if (only_tests(&insn) && register_at(&insn, 0) == ZYDIS_REGISTER_RAX)
            return insn.info.operand_width < 64;
        if (registers_used(&insn, ZYDIS_OPERAND_ACTION_MASK_WRITE) &
            register_bit(ZYDIS_REGISTER_RAX))
            break;
    }
    return false;
}

bool probing_find_register(const char *name, struct operand *operand, unsigned *size)
{
    for (ZydisRegister reg = ZYDIS_REGISTER_AL; reg <= ZYDIS_REGISTER_R15; reg++) {
        if (strcmp(ZydisRegisterGetString(reg), name) == 0) {
            *size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8;
            *operand = x86_register(reg);
            return true;
        }
    }
    return false;
}

static uint32_t branch_condition(const ZydisDecodedInstruction *info)
{
    if (info->opcode < OPCODE_LOOPNE)
        return info->opcode & CONDITION_BITS;
    return (CONDITION_LOOPNE + info->opcode - OPCODE_LOOPNE) |
           (info->address_width < info->stack_width ? CONDITION_SHORT_COUNT : 0);
}

bool probing_find_decision(const struct code_window *code, uint64_t pc, struct decision *found)
{
    struct x86_insn insn;
    struct insn flow;
    if (!decode(code, pc, &insn) ||
        !insn_classify(code->isa, code->bytes + (pc - code->addresses.start), insn.info.length, pc,
                       &flow))
        return false;
    *found = (struct decision){.size = flow.size};
    if (flow.class == INSN_INDIRECT_JUMP || flow.class == INSN_INDIRECT_CALL)
        return describe_operand(&insn, 0, &found->destination);
    found->destination = operand_constant((int64_t)(flow.target - pc));
    found->condition = branch_condition(&insn.info);
    return flow.class == INSN_CONDITIONAL;
}
