#include "solver/invert.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "solver/congruence.h"

enum {
    ATTEMPTS = 12, /* each starts from the run's own values. All but the first choose by chance */
    REPAIRS = 16,  /* in an attempt */
    MAX_EVALUATIONS = 500000,
    MAX_TRIED_EVALUATIONS = 4000000,
    MAX_STEPS = 20000, /* of one repair */
    MAX_DEPTH = 2000,
    MAX_TABLE_MATCHES = 8,
};

struct search {
    struct formula *formula;
    const struct label_node *nodes;
    uint64_t *values;
    uint64_t draws;
    unsigned steps, depth;
    bool is_random;
    struct congruence congruence; /* all that this attempt has wanted of one value */
};

/* The bits of `value` that are set in `care`. */
struct wish {
    uint64_t value, care;
};

/* Of a node with two operands: the one to change, and the one that stays. */
struct choice {
    label_id label;
    uint64_t present, other;
    unsigned width;
    bool is_first;
};

static bool want(struct search *search, label_id label, struct wish wish);

static uint64_t draw(struct search *search)
{
    search->draws++;
    return search->is_random ? XXH3_64bits(&search->draws, sizeof search->draws) : 0;
}

static bool want_exactly(struct search *search, label_id label, uint64_t value)
{
    return want(search, label, (struct wish){value, UINT64_MAX});
}

static bool is_constant(const struct search *search, label_id label)
{
    return search->nodes[label].op == LABEL_CONSTANT;
}

static bool grants(uint64_t value, struct wish wish)
{
    return !((value ^ wish.value) & wish.care);
}

/* A field that is read as it is, has been made shortly before it is used; a sum over many bytes
 * has a long chain of operands. */
static unsigned chain_length(const struct search *search, label_id label)
{
    unsigned length = 0;
    for (; label_operand_count(search->nodes[label].op) && length < 64; length++) {
        const struct label_node *node = &search->nodes[label];
        bool is_copy = node->op >= LABEL_EXTRACT && node->op <= LABEL_CONCAT;
        length += is_copy ? 0 : 8;
        label = is_constant(search, node->first) ? node->second : node->first;
    }
    return length;
}

static struct choice choose(struct search *search, const struct label_node *node)
{
    bool is_first = is_constant(search, node->second);
    if (!is_first && !is_constant(search, node->first))
        is_first = search->is_random
                       ? draw(search) & 1
                       : chain_length(search, node->first) <= chain_length(search, node->second);
    label_id label = is_first ? node->first : node->second;
    label_id other = is_first ? node->second : node->first;
    return (struct choice){label, search->values[label], search->values[other],
                           search->nodes[label].width, is_first};
}

/* The lower bits of a sum or product carry into those that matter. */
static uint64_t with_lower_bits(uint64_t care)
{
    return UINT64_MAX >> __builtin_clzll(care);
}

/* Newton's iteration doubles the number of right bits each time. */
static uint64_t odd_inverse(uint64_t odd)
{
    uint64_t inverse = odd;
    for (int i = 0; i < 5; i++)
        inverse *= 2 - odd * inverse;
    return inverse;
}

static bool want_product(struct search *search, struct choice choice, struct wish wish)
{
    if (!choice.other)
        return false;
    unsigned zeros = __builtin_ctzll(choice.other);
    uint64_t factor = (wish.value >> zeros) * odd_inverse(choice.other >> zeros);
    return want(search, choice.label, (struct wish){factor, with_lower_bits(wish.care) >> zeros});
}

static bool want_congruent(struct search *search, struct congruence wanted)
{
    congruence_merge(&wanted, search->congruence);
    search->congruence = wanted;
    uint64_t most = label_mask(search->nodes[wanted.label].width);
    if (wanted.residue > most)
        return false;
    uint64_t multiples = (most - wanted.residue) / wanted.modulus;
    uint64_t multiple = draw(search) % 2 ? draw(search) % (multiples ?: 1) : 0;
    return want_exactly(search, wanted.label, wanted.residue + multiple * wanted.modulus);
}

/* As a remainder is only guessed at, some attempts go without. */
static bool looks_for_remainders(struct search *search)
{
    return search->is_random && draw(search) % 4;
}

static bool want_arithmetic(struct search *search, const struct label_node *node, struct wish wish)
{
    struct congruence congruence;
    if (looks_for_remainders(search) &&
        congruence_of_remainder(search->formula, node - search->nodes, wish.value, &congruence))
        return want_congruent(search, congruence);
    struct choice choice = choose(search, node);
    uint64_t value = wish.value, other = choice.other;
    switch (node->op) {
    case LABEL_ADD:
        return want(search, choice.label, (struct wish){value - other, with_lower_bits(wish.care)});
    case LABEL_SUBTRACT:
        value = choice.is_first ? value + other : other - value;
        return want(search, choice.label, (struct wish){value, with_lower_bits(wish.care)});
    case LABEL_MULTIPLY:
        return want_product(search, choice, wish);
    case LABEL_MULTIPLY_HIGH:
    case LABEL_MULTIPLY_HIGH_SIGNED:
        return other &&
               want_exactly(search, choice.label,
                            (((unsigned __int128)value << node->width) + other - 1) / other);
    case LABEL_DIVIDE:
    case LABEL_DIVIDE_SIGNED:
        return want_exactly(search, choice.label,
                            choice.is_first ? value * other : other / (value ?: 1));
    default:
        return choice.is_first && other &&
               want_exactly(search, choice.label, choice.present - choice.present % other + value);
    }
}

/* Mixers are made of `x ^ (x >> n)`. Each round makes n more bits of x right. */
static bool unmix(const struct search *search, label_id plain, label_id shifted, uint64_t *value)
{
    const struct label_node *shift = &search->nodes[shifted];
    if ((shift->op != LABEL_SHIFT_LEFT && shift->op != LABEL_SHIFT_RIGHT) ||
        shift->first != plain || !search->values[shift->second])
        return false;
    uint64_t mixed = *value, count = search->values[shift->second];
    for (uint64_t right = count; right < shift->width; right += count)
        *value = (mixed ^ label_compute(shift->op, *value, count, shift->width)) &
                 label_mask(shift->width);
    return true;
}

/* An AND gives 1, and an OR gives 0, only if both operands do. The other result needs just one. */
static bool want_bits(struct search *search, const struct label_node *node, struct wish wish)
{
    struct choice choice = choose(search, node);
    uint64_t plain = wish.value;
    if (node->op == LABEL_XOR && (unmix(search, node->first, node->second, &plain) ||
                                  unmix(search, node->second, node->first, &plain)))
        return want_exactly(search, MIN(node->first, node->second), plain);
    if (node->op == LABEL_XOR)
        return want(search, choice.label, (struct wish){wish.value ^ choice.other, wish.care});
    uint64_t by_both = wish.care & (node->op == LABEL_AND ? wish.value : ~wish.value);
    uint64_t lacking = wish.care & ~by_both & (choice.other ^ wish.value);
    label_id other = choice.is_first ? node->second : node->first;
    if (!is_constant(search, other) && search->nodes[choice.label].op == LABEL_SHIFT_LEFT) {
        /* Fields that are packed: the bits below a shifted one are the other operand's. */
        uint64_t below = label_mask(MIN(search->values[search->nodes[choice.label].second], 64U));
        by_both |= lacking & below;
        return want(search, choice.label,
                    (struct wish){wish.value, (by_both | lacking) & ~below}) &&
               want(search, other, (struct wish){wish.value, by_both});
    }
    return want(search, other, (struct wish){wish.value, by_both}) &&
           (want(search, choice.label, (struct wish){wish.value, by_both | lacking}) ||
            want(search, other, (struct wish){wish.value, by_both | lacking}));
}

static bool want_shift_count(struct search *search, const struct label_node *node, struct wish wish)
{
    struct label_trace trace = {search->nodes, search->formula->nodes.count};
    uint64_t *count = &search->values[node->second], present = *count, start = draw(search);
    for (unsigned i = 0; i < node->width; i++) {
        uint64_t tried = *count = (start + i) % node->width;
        bool fits = grants(label_evaluate(&trace, node, search->values), wish);
        *count = present;
        if (fits)
            return want_exactly(search, node->second, tried);
    }
    return false;
}

static bool want_shifted(struct search *search, const struct label_node *node, struct wish wish)
{
    struct choice choice = choose(search, node);
    if (!choice.is_first)
        return want_shift_count(search, node, wish);
    uint64_t count = choice.other;
    if (count >= node->width)
        return false;
    if (node->op == LABEL_SHIFT_LEFT)
        return !(wish.value & wish.care & label_mask(count)) &&
               want(search, node->first, (struct wish){wish.value >> count, wish.care >> count});
    uint64_t incoming = wish.care & ~label_mask(node->width - count);
    struct wish moved = {wish.value << count, wish.care << count};
    if (node->op == LABEL_SHIFT_RIGHT)
        return !(wish.value & incoming) && want(search, node->first, moved);
    uint64_t sign = UINT64_C(1) << (node->width - 1);
    if (incoming)
        moved = (struct wish){wish.value & incoming ? moved.value | sign : moved.value & ~sign,
                              moved.care | sign};
    return want(search, node->first, moved);
}

static bool want_relation(struct search *search, const struct label_node *node, bool holds)
{
    struct choice choice = choose(search, node);
    if (node->op == LABEL_EQUAL && holds)
        return want_exactly(search, choice.label, choice.other);
    if (node->op == LABEL_EQUAL)
        return want_exactly(search, choice.label, choice.other ^ (1 + draw(search) % 127));
    bool goes_down = holds == choice.is_first;
    struct congruence congruence;
    if (goes_down && looks_for_remainders(search) &&
        congruence_of_test(search->formula, choice.label, choice.other - holds, &congruence))
        return want_congruent(search, congruence);
    /* The nearest value that will do, or by chance one a little further. */
    uint64_t distance = holds + draw(search) % 2 * (draw(search) % 16);
    return want_exactly(search, choice.label,
                        goes_down ? choice.other - distance : choice.other + distance);
}

static bool want_extended(struct search *search, const struct label_node *node, struct wish wish)
{
    uint64_t own = label_mask(search->nodes[node->first].width), sign = own / 2 + 1;
    uint64_t added = wish.care & ~own;
    if (node->op == LABEL_ZERO_EXTEND)
        return !(wish.value & added) && want(search, node->first, wish);
    if (!added)
        return want(search, node->first, wish);
    bool is_negative = wish.value & added;
    if (is_negative && (wish.value & added) != added)
        return false;
    wish.value = is_negative ? wish.value | sign : wish.value & ~sign;
    return want(search, node->first, (struct wish){wish.value, wish.care | sign});
}

static bool want_selected(struct search *search, const struct label_node *node, struct wish wish)
{
    bool condition = search->values[node->first];
    label_id taken = condition ? node->second : node->third;
    label_id passed = condition ? node->third : node->second;
    bool switches = grants(search->values[passed], wish) || draw(search) % 4 == 1;
    if (!switches && want(search, taken, wish))
        return true;
    return want(search, passed, wish) && want_exactly(search, node->first, !condition);
}

static bool want_entry(struct search *search, const struct label_node *node, struct wish wish)
{
    size_t size = node->width / 8, phase = search->values[node->first] % size;
    size_t count = node->third > phase ? (node->third - phase) / size : 0, start = draw(search);
    for (size_t i = 0, matches = 0; i < count && matches < MAX_TABLE_MATCHES; i++) {
        uint64_t offset = phase + (start % count + i) % count * size, entry = 0;
        memcpy(&entry, search->formula->tables + node->detail + offset, size);
        matches += grants(entry, wish);
        if (grants(entry, wish) && want_exactly(search, node->first, offset))
            return true;
    }
    return false;
}

static bool want_real(struct search *search, label_id label, double real)
{
    return want_exactly(search, label, label_from_real(real, search->nodes[label].width));
}

static bool want_float_order(struct search *search, const struct label_node *node, bool holds)
{
    struct choice choice = choose(search, node);
    double other = label_to_real(choice.other, choice.width);
    if (node->op == LABEL_FLOAT_UNORDERED)
        return want_real(search, choice.label, holds ? NAN : 1);
    if (holds == (node->op == LABEL_FLOAT_EQUAL) && draw(search) % 2 == 0)
        return want_real(search, choice.label, other);
    /* A step that a float can show too, as the operand may have been one. */
    double step = ldexp(fabs(other) ?: 1, -23 + (int)(draw(search) % 8));
    return want_real(search, choice.label, holds == choice.is_first ? other - step : other + step);
}

static bool want_float(struct search *search, const struct label_node *node, uint64_t bits)
{
    if (node->op == LABEL_FLOAT_TO_SIGNED)
        return want_real(search, node->first, (double)label_signed(bits, node->width));
    double real = label_to_real(bits, node->width);
    if (node->op == LABEL_FLOAT_FROM_SIGNED)
        return fabs(real) < 0x1p63 && want_exactly(search, node->first, llround(real));
    if (label_operand_count(node->op) == 1)
        return want_real(search, node->first, node->op == LABEL_FLOAT_ROOT ? real * real : real);
    struct choice choice = choose(search, node);
    double other = label_to_real(choice.other, choice.width);
    switch (node->op) {
    case LABEL_FLOAT_ADD:
        return want_real(search, choice.label, real - other);
    case LABEL_FLOAT_SUBTRACT:
        return want_real(search, choice.label, choice.is_first ? real + other : other - real);
    case LABEL_FLOAT_MULTIPLY:
        return other != 0 && want_real(search, choice.label, real / other);
    default:
        return real != 0 &&
               want_real(search, choice.label, choice.is_first ? real * other : other / real);
    }
}

static bool want_parts(struct search *search, const struct label_node *node, struct wish wish)
{
    unsigned low = search->nodes[node->second].width;
    return want(search, node->first, (struct wish){wish.value >> low, wish.care >> low}) &&
           want(search, node->second, wish);
}

static bool want_of_operands(struct search *search, const struct label_node *node, struct wish wish)
{
    switch (node->op) {
    case LABEL_ADD ... LABEL_REMAINDER_SIGNED:
        return want_arithmetic(search, node, wish);
    case LABEL_AND ... LABEL_XOR:
        return want_bits(search, node, wish);
    case LABEL_SHIFT_LEFT ... LABEL_SHIFT_RIGHT_SIGNED:
        return want_shifted(search, node, wish);
    case LABEL_EQUAL ... LABEL_LESS:
        return want_relation(search, node, wish.value);
    case LABEL_EXTRACT:
        return want(search, node->first,
                    (struct wish){wish.value << node->detail, wish.care << node->detail});
    case LABEL_ZERO_EXTEND:
    case LABEL_SIGN_EXTEND:
        return want_extended(search, node, wish);
    case LABEL_CONCAT:
        return want_parts(search, node, wish);
    case LABEL_SELECT:
        return want_selected(search, node, wish);
    case LABEL_LOOKUP:
        return want_entry(search, node, wish);
    case LABEL_FLOAT_EQUAL ... LABEL_FLOAT_UNORDERED:
        return want_float_order(search, node, wish.value);
    case LABEL_FLOAT_ADD ... LABEL_FLOAT_ROOT:
    case LABEL_FLOAT_CONVERT ... LABEL_FLOAT_TO_SIGNED:
        return want_float(search, node, wish.value);
    default:
        return false;
    }
}

/* True is only a hope, as the inverses leave much out. The formula is evaluated afterwards. */
static bool want(struct search *search, label_id label, struct wish wish)
{
    const struct label_node *node = &search->nodes[label];
    uint64_t *value = &search->values[label];
    wish.care &= label_mask(node->width);
    if (grants(*value, wish))
        return true;
    wish.value = (*value & ~wish.care) | (wish.value & wish.care);
    if (label_is_variable(node)) {
        *value = wish.value;
        return true;
    }
    if (++search->steps > MAX_STEPS || search->depth == MAX_DEPTH)
        return false;
    search->depth++;
    bool is_granted = want_of_operands(search, node, wish);
    search->depth--;
    if (is_granted)
        *value = wish.value;
    return is_granted;
}

static const struct demand *find_unmet(struct search *search)
{
    size_t count = search->formula->demands.count, start = draw(search) % count;
    for (size_t i = 0; i < count; i++) {
        const struct demand *demand = &search->formula->demands.items[(start + i) % count];
        if (!formula_meets(search->formula, demand))
            return demand;
    }
    return NULL;
}

static bool repair(struct search *search, const struct demand *demand)
{
    uint64_t value = search->values[demand->label];
    uint64_t slack = MIN(demand->high - demand->low, draw(search) % 2 * (draw(search) % 64));
    search->steps = 0;
    return want_exactly(search, demand->label,
                        value < demand->low ? demand->low + slack : demand->high - slack);
}

enum solvability invert_by_propagation(struct formula *formula)
{
    struct search search = {formula, formula->nodes.items, formula->values.items};
    size_t evaluations = 0;
    for (int attempt = 0; attempt < ATTEMPTS && evaluations < MAX_EVALUATIONS; attempt++) {
        search.is_random = attempt > 0;
        search.congruence = (struct congruence){0};
        formula_reset(formula);
        for (int i = 0; i <= REPAIRS && evaluations < MAX_EVALUATIONS; i++) {
            const struct demand *unmet = find_unmet(&search);
            if (!unmet)
                return OUTCOME_SOLVED;
            if (!repair(&search, unmet))
                break;
            formula_evaluate(formula);
            evaluations += formula->nodes.count;
        }
    }
    return OUTCOME_UNKNOWN;
}

/* Digits and letters first, as they are the least likely to end a text. */
static uint8_t nth_character(unsigned index)
{
    return (uint8_t)('0' + index);
}

enum solvability invert_by_trial(struct formula *formula)
{
    if (formula->variables.count != 1)
        return OUTCOME_UNKNOWN;
    label_id byte = formula->variables.items[0];
    if (formula->nodes.items[byte].op != LABEL_INPUT)
        return OUTCOME_UNKNOWN;
    for (unsigned i = 0; i <= UINT8_MAX; i++) {
        formula->values.items[byte] = nth_character(i);
        if (formula_holds(formula))
            return OUTCOME_SOLVED;
    }
    return OUTCOME_IMPOSSIBLE;
}

static size_t list_harmless(struct formula *formula, label_id byte, uint8_t *harmless)
{
    uint64_t *value = &formula->values.items[byte], present = *value;
    size_t count = 0;
    formula->demands.count--;
    for (unsigned i = 0; i <= UINT8_MAX; i++) {
        *value = harmless[count] = nth_character(i);
        count += formula_holds(formula);
    }
    formula->demands.count++;
    *value = present;
    return count;
}

enum solvability invert_last_demand(struct formula *formula, const label_id *bytes, size_t count)
{
    uint8_t harmless[INVERT_MAX_BYTES][UINT8_MAX + 1];
    size_t counts[INVERT_MAX_BYTES], combinations = 1;
    for (size_t i = 0; i < count; i++) {
        counts[i] = list_harmless(formula, bytes[i], harmless[i]);
        combinations *= counts[i];
    }
    if (combinations * formula->nodes.count > MAX_TRIED_EVALUATIONS)
        return OUTCOME_UNKNOWN;
    for (size_t combination = 0; combination < combinations; combination++) {
        for (size_t i = 0, rest = combination; i < count; rest /= counts[i++])
            formula->values.items[bytes[i]] = harmless[i][rest % counts[i]];
        if (formula_holds(formula))
            return OUTCOME_SOLVED;
    }
    return OUTCOME_IMPOSSIBLE;
}
