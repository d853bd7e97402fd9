#include "solver/congruence.h"

#include "abi/label_arithmetic.h"

enum {
    MAX_TERMS = 4,
    MAX_VISITS = 48,
};

/* A constant, and multiples of some nodes. */
struct linear {
    const struct formula *formula;
    struct term {
        label_id label;
        uint64_t factor;
    } terms[MAX_TERMS];
    size_t count, visits;
    uint64_t constant;
};

static bool add_term(struct linear *sum, label_id label, uint64_t factor)
{
    for (size_t i = 0; i < sum->count; i++)
        if (sum->terms[i].label == label) {
            sum->terms[i].factor += factor;
            return true;
        }
    if (sum->count == MAX_TERMS)
        return false;
    sum->terms[sum->count++] = (struct term){label, factor};
    return true;
}

/* It looks through changes of width, as if nothing wrapped. */
static bool collect(struct linear *sum, label_id label, uint64_t factor)
{
    const struct label_node *nodes = sum->formula->nodes.items, *node = &nodes[label];
    if (++sum->visits > MAX_VISITS)
        return false;
    switch (node->op) {
    case LABEL_CONSTANT:
        sum->constant += factor * label_signed(node->value, node->width);
        return true;
    case LABEL_ADD:
    case LABEL_SUBTRACT:
        return collect(sum, node->first, factor) &&
               collect(sum, node->second, node->op == LABEL_ADD ? factor : -factor);
    case LABEL_MULTIPLY:
        if (nodes[node->first].op == LABEL_CONSTANT)
            return collect(sum, node->second, factor * nodes[node->first].value);
        if (nodes[node->second].op == LABEL_CONSTANT)
            return collect(sum, node->first, factor * nodes[node->second].value);
        break;
    case LABEL_SHIFT_LEFT:
        if (nodes[node->second].op == LABEL_CONSTANT && nodes[node->second].value < 64)
            return collect(sum, node->first, factor << nodes[node->second].value);
        break;
    case LABEL_EXTRACT:
    case LABEL_ZERO_EXTEND:
        if (node->op == LABEL_ZERO_EXTEND || !node->detail)
            return collect(sum, node->first, factor);
        break;
    default:
        break;
    }
    return add_term(sum, label, factor);
}

static uint64_t reduce(__int128 value, uint64_t modulus)
{
    return (value % modulus + modulus) % modulus;
}

/* Solves `factor * x = value` by Euclid's algorithm. */
static bool divide(__int128 value, __int128 factor, uint64_t modulus, struct congruence *found)
{
    __int128 rests[] = {modulus, reduce(factor, modulus)}, multiples[] = {0, 1};
    size_t last = 0;
    for (; rests[!last]; last = !last) {
        __int128 quotient = rests[last] / rests[!last];
        rests[last] -= quotient * rests[!last];
        multiples[last] -= quotient * multiples[!last];
    }
    value = reduce(value, modulus);
    found->modulus = modulus / rests[last];
    found->residue = reduce(value / rests[last] * multiples[last], found->modulus);
    return value % rests[last] == 0;
}

static bool solve_term(const struct linear *sum, struct term term, uint64_t modulus,
                       uint64_t wanted, struct congruence *found)
{
    found->label = term.label;
    return modulus > 1 && modulus <= INT64_MAX &&
           divide((__int128)wanted - (int64_t)sum->constant, (int64_t)term.factor, modulus, found);
}

bool congruence_of_remainder(const struct formula *formula, label_id label, uint64_t wanted,
                             struct congruence *found)
{
    const struct label_node *nodes = formula->nodes.items, *node = &nodes[label];
    struct linear sum = {formula};
    if (node->op == LABEL_REMAINDER || node->op == LABEL_REMAINDER_SIGNED)
        return collect(&sum, node->first, 1) && sum.count == 1 &&
               solve_term(&sum, sum.terms[0], formula->values.items[node->second], wanted, found);
    if (!collect(&sum, label, 1) || sum.count != 2)
        return false;
    /* The quotient is made from the dividend, so it is the later node. */
    bool is_swapped = sum.terms[0].label > sum.terms[1].label;
    struct term dividend = sum.terms[is_swapped], quotient = sum.terms[!is_swapped];
    uint64_t modulus = -quotient.factor & label_mask(node->width);
    uint64_t whole = nodes[dividend.label].value * dividend.factor + sum.constant;
    return wanted < modulus && nodes[quotient.label].value == whole / modulus &&
           solve_term(&sum, dividend, modulus, wanted, found);
}

bool congruence_of_test(const struct formula *formula, label_id label, uint64_t bound,
                        struct congruence *found)
{
    unsigned width = formula->nodes.items[label].width;
    struct linear sum = {formula};
    if (bound >> width / 2 == 0 || !collect(&sum, label, 1) || sum.count != 1)
        return false;
    uint64_t modulus = label_mask(width) / bound;
    struct term term = {sum.terms[0].label, sum.terms[0].factor * modulus & label_mask(width)};
    sum.constant = label_signed(sum.constant * modulus, width);
    return term.factor < modulus && solve_term(&sum, term, modulus, 0, found);
}

void congruence_merge(struct congruence *into, struct congruence other)
{
    struct congruence steps;
    if (other.label != into->label ||
        !divide((__int128)other.residue - into->residue, into->modulus, other.modulus, &steps) ||
        steps.modulus > INT64_MAX / into->modulus)
        return;
    into->residue += steps.residue * into->modulus;
    into->modulus *= steps.modulus;
}
