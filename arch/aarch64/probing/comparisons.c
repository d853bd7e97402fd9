/* Finds the instructions that compare, and the conditions that consume them. */
#include <stdio.h>

#include "arch/aarch64/probing/window.h"

enum {
    NO_RELATION = -1,
    /* Instructions that a compiler may schedule between a result and its use. */
    FLAGS_DISTANCE = 24,
    VALUE_DISTANCE = 8,
    EXCLUSIVE_DISTANCE = 32,
    REGISTER_ZERO = 31,
    SETS_FLAGS = 1 << 29,
    SUBTRACTS = 1 << 30,
};

/* The groups of the Arm ARM's A64 encoding index that matter here. */
enum form {
    FORM_OTHER,
    FORM_IMMEDIATE, /* add or subtract */
    FORM_SHIFTED,
    FORM_EXTENDED,
    FORM_CONDITIONAL_COMPARE,
    FORM_FLOAT_COMPARE,
    FORM_FLOAT_CONDITIONAL_COMPARE,
    FORM_EOR,
    FORM_ORR,
    FORM_SELECT,
    FORM_TEST,
    FORM_EXCLUSIVE,
    FORM_LOAD_CONSTANT, /* adr, adrp and the wide moves */
};

static const struct {
    uint32_t mask, bits;
    enum form form;
} forms[] = {
    {0x1f800000, 0x11000000, FORM_IMMEDIATE},
    {0x1f200000, 0x0b000000, FORM_SHIFTED},
    {0x1fe00000, 0x0b200000, FORM_EXTENDED},
    {0x3fe00410, 0x3a400000, FORM_CONDITIONAL_COMPARE},
    {0xffa0fc07, 0x1e202000, FORM_FLOAT_COMPARE},
    {0xffa00c00, 0x1e200400, FORM_FLOAT_CONDITIONAL_COMPARE},
    {0x7f200000, 0x4a000000, FORM_EOR},
    {0x7f200000, 0x2a000000, FORM_ORR},
    {0x3fe00800, 0x1a800000, FORM_SELECT},
    {0xff200c00, 0x1e200c00, FORM_SELECT},
    {0x7f000000, 0x6a000000, FORM_TEST},
    {0x7f800000, 0x72000000, FORM_TEST},
    {0x3f800000, 0x08000000, FORM_EXCLUSIVE},
    {0x1f000000, 0x10000000, FORM_LOAD_CONSTANT},
    {0x1f800000, 0x12800000, FORM_LOAD_CONSTANT},
};

struct a64_insn {
    uint64_t pc;
    uint32_t word;
    enum form form;
    unsigned destination, first, second; /* registers, if it has them */
};

static struct a64_insn instruction_at(const struct code_window *code, uint64_t pc)
{
    uint32_t word = window_word(code, pc);
    struct a64_insn found = {
        pc, word, FORM_OTHER, bit_field(word, 0, 5), bit_field(word, 5, 5), bit_field(word, 16, 5)};
    for (size_t i = 0; !found.form && i < COUNT_OF(forms); i++)
        if ((word & forms[i].mask) == forms[i].bits)
            found.form = forms[i].form;
    return found;
}

/* Moves on to the next instruction, through direct jumps. False where the way is not plain. */
static bool advance(const struct code_window *code, struct a64_insn *at)
{
    struct insn insn;
    if (!window_classify(code, at->pc, &insn) || insn.class > INSN_JUMP)
        return false;
    *at = instruction_at(code, insn.class == INSN_JUMP ? insn.target : at->pc + A64_SIZE);
    return true;
}

static bool is_arithmetic(const struct a64_insn *at)
{
    return at->form >= FORM_IMMEDIATE && at->form <= FORM_EXTENDED;
}

static bool sets_flags(const struct a64_insn *at)
{
    return is_arithmetic(at) ? at->word & SETS_FLAGS
                             : at->form == FORM_TEST ||
                                   (at->form >= FORM_CONDITIONAL_COMPARE && at->form < FORM_EOR);
}

static bool is_conditional_compare(const struct a64_insn *at)
{
    return at->form == FORM_CONDITIONAL_COMPARE || at->form == FORM_FLOAT_CONDITIONAL_COMPARE;
}

static int relation_of(unsigned condition)
{
    /* eq, hs, mi, vs, hi, ge, gt and al. Each odd condition is the opposite of the one before. */
    static const uint8_t relations[] = {
        RELATION_EQUAL,   RELATION_GREATER | RELATION_EQUAL, RELATION_LESS,    RELATION_EQUAL,
        RELATION_GREATER, RELATION_GREATER | RELATION_EQUAL, RELATION_GREATER, RELATION_EQUAL};
    int relation = relations[condition / 2];
    if (condition % 2 == 0)
        return relation;
    return relation == RELATION_EQUAL
               ? 0
               : (RELATION_EQUAL | RELATION_GREATER | RELATION_LESS) & ~relation;
}

/* What the code makes of the flags that `at` leaves. */
static int find_consumer(const struct code_window *code, struct a64_insn at)
{
    for (unsigned i = 0; i < FLAGS_DISTANCE && advance(code, &at); i++) {
        if (a64_is_flag_branch(at.word))
            return relation_of(bit_field(at.word, 0, 4));
        /* cset is a select of zeros, on the opposite condition. */
        bool is_set = at.form == FORM_SELECT && at.first == REGISTER_ZERO && at.first == at.second;
        if (at.form == FORM_SELECT || is_conditional_compare(&at))
            return relation_of(bit_field(at.word, 12, 4) ^ is_set);
        if (sets_flags(&at))
            break;
    }
    return NO_RELATION;
}

static bool compares_with_constant(const struct a64_insn *at, unsigned reg)
{
    return at->first == reg &&
           ((at->form == FORM_IMMEDIATE && sets_flags(at)) ||
            (at->form == FORM_CONDITIONAL_COMPARE && bit_field(at->word, 11, 1)));
}

/* What the code makes of the register that `at` writes; an inlined memcmp gathers several. */
static int find_later_consumer(const struct code_window *code, struct a64_insn at)
{
    unsigned value = at.destination;
    for (unsigned i = 0; i < VALUE_DISTANCE && advance(code, &at); i++) {
        if (a64_is_zero_branch(at.word) && at.destination == value)
            return relation_of(bit_field(at.word, 24, 1));
        if (compares_with_constant(&at, value))
            return find_consumer(code, at);
        if (at.form == FORM_ORR && (at.first == value || at.second == value))
            value = at.destination;
        else if (at.destination == value)
            break;
    }
    return NO_RELATION;
}

/* A trap between a load-exclusive and its store would make the store fail for ever. */
static bool is_in_exclusive_sequence(const struct code_window *code, uint64_t pc)
{
    for (uint64_t back = 1; back <= EXCLUSIVE_DISTANCE; back++) {
        struct a64_insn at = instruction_at(code, pc - back * A64_SIZE);
        if (at.form == FORM_EXCLUSIVE)
            return bit_field(at.word, 22, 1);
    }
    return false;
}

static struct operand general(unsigned number, unsigned modifier, unsigned shift)
{
    if (number == REGISTER_ZERO)
        return operand_constant(0);
    return (struct operand){
        .kind = OPERAND_REGISTER, .base = number, .shift = shift, .modifier = modifier};
}

static int64_t subtrahend(const struct a64_insn *at)
{
    int64_t value = (int64_t)bit_field(at->word, 10, 12) << 12 * bit_field(at->word, 22, 1);
    return at->word & SUBTRACTS ? value : -value;
}

static struct operand second_operand(const struct a64_insn *at)
{
    uint32_t word = at->word;
    unsigned negated = word & SUBTRACTS ? 0 : MODIFIER_NEGATED;
    if (at->form == FORM_IMMEDIATE)
        return operand_constant(subtrahend(at));
    if (at->form == FORM_EXTENDED)
        return general(at->second, negated | MODIFIER_EXTEND | bit_field(word, 13, 3),
                       bit_field(word, 10, 3));
    if (at->form != FORM_CONDITIONAL_COMPARE)
        return general(at->second, negated | bit_field(word, 22, 2), bit_field(word, 10, 6));
    if (bit_field(word, 11, 1))
        return operand_constant(negated ? -(int64_t)at->second : at->second);
    return general(at->second, negated, 0);
}

/* A constant of 24 bits is taken off in two steps, the upper half first. */
static int describe_two_steps(const struct code_window *code, struct a64_insn at,
                              struct comparison *found)
{
    unsigned value = at.destination;
    if (!bit_field(at.word, 22, 1))
        return NO_RELATION;
    for (unsigned i = 0; i < VALUE_DISTANCE && advance(code, &at); i++) {
        if (at.form == FORM_IMMEDIATE && at.first == value) {
            found->operands[1].constant += subtrahend(&at);
            return sets_flags(&at) ? find_consumer(code, at) : find_later_consumer(code, at);
        }
        if (at.destination == value)
            break;
    }
    return NO_RELATION;
}

/* GCC wipes its copy of the stack guard straight after the check. */
static bool is_stack_guard(const struct code_window *code, const struct a64_insn *at)
{
    return at->form == FORM_SHIFTED && at->destination == at->first &&
           window_word(code, at->pc + A64_SIZE) == a64_move_part(at->second, 0, 0, false);
}

/* An inlined memcmp is a chain of ccmp on equality, or of eor and orr. */
static bool is_piece(const struct code_window *code, struct a64_insn at)
{
    bool is_eor = at.form == FORM_EOR;
    if (at.form == FORM_CONDITIONAL_COMPARE)
        return relation_of(bit_field(at.word, 12, 4)) == RELATION_EQUAL;
    for (unsigned i = 0; i < VALUE_DISTANCE && advance(code, &at); i++) {
        if (is_eor && at.form == FORM_ORR)
            return true;
        if (sets_flags(&at))
            return at.form == FORM_CONDITIONAL_COMPARE && is_piece(code, at);
    }
    return false;
}

static int describe_integers(const struct code_window *code, const struct a64_insn *at,
                             struct comparison *found)
{
    *found = (struct comparison){COMPARISON_INTEGER, at->word >> 31 ? 8 : 4,
                                 .operands = {operand_register(at->first), second_operand(at)}};
    const struct operand *second = &found->operands[1];
    if (at->first == REGISTER_ZERO || (second->kind == OPERAND_CONSTANT && !second->constant) ||
        is_stack_guard(code, at))
        return NO_RELATION;
    found->is_piece = is_piece(code, *at);
    if (sets_flags(at))
        return find_consumer(code, *at);
    if (at->form == FORM_IMMEDIATE)
        return describe_two_steps(code, *at, found);
    return find_later_consumer(code, *at);
}

static int describe_floats(const struct code_window *code, const struct a64_insn *at,
                           struct comparison *found)
{
    *found = (struct comparison){COMPARISON_FLOAT, bit_field(at->word, 22, 1) ? 8 : 4,
                                 .operands = {{.kind = OPERAND_VECTOR, .base = at->first},
                                              {.kind = OPERAND_VECTOR, .base = at->second}}};
    if (at->form == FORM_FLOAT_COMPARE && bit_field(at->word, 3, 1))
        found->operands[1] = operand_constant(0);
    return find_consumer(code, *at);
}

bool probing_find_comparison(const struct code_window *code, uint64_t pc, struct comparison *found)
{
    struct a64_insn at = instruction_at(code, pc);
    if (at.form == FORM_OTHER || at.form > FORM_EOR)
        return false;
    bool is_float = at.form == FORM_FLOAT_COMPARE || at.form == FORM_FLOAT_CONDITIONAL_COMPARE;
    int relation =
        is_float ? describe_floats(code, &at, found) : describe_integers(code, &at, found);
    found->relation = relation;
    return relation != NO_RELATION && !is_in_exclusive_sequence(code, pc);
}

bool probing_tests_result(const struct code_window *code, uint64_t pc)
{
    struct a64_insn at = instruction_at(code, pc);
    for (unsigned i = 0; i < VALUE_DISTANCE; i++) {
        bool branches = a64_is_zero_branch(at.word) || a64_is_bit_branch(at.word);
        /* A comparing function returns an int or a bool; a pointer is some other's result. */
        if (branches ? at.destination == A64_X0
                     : compares_with_constant(&at, A64_X0) ||
                           (at.form == FORM_TEST && at.first == A64_X0))
            return !(at.word >> 31);
        if (at.destination == A64_X0 || !advance(code, &at))
            break;
    }
    return false;
}

enum constant_role probing_constant_role(const struct code_window *code, uint64_t pc)
{
    struct a64_insn at = instruction_at(code, pc);
    if (at.form == FORM_LOAD_CONSTANT)
        return CONSTANT_LOADED;
    return at.form == FORM_IMMEDIATE ? CONSTANT_USED : CONSTANT_NONE;
}

uint64_t probing_screen_constants(UNUSED const struct code_window *code, UNUSED uint64_t pc,
                                  uint64_t starts)
{
    return starts;
}

bool probing_find_register(const char *name, struct operand *operand, unsigned *size)
{
    static const char *const aliases[] = {"fp", "lr", "sp"};
    *size = name[0] == 'w' ? 4 : 8;
    for (unsigned number = 0; number < A64_REGISTER_COUNT; number++) {
        char plain[8];
        snprintf(plain, sizeof plain, "%c%u", *size == 4 ? 'w' : 'x', number);
        *operand = operand_register(number);
        if ((number != A64_SP && strcmp(name, plain) == 0) ||
            (number >= A64_FP && strcmp(name, aliases[number - A64_FP]) == 0))
            return true;
    }
    return false;
}
