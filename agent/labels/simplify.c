/* Builds expressions in the form that suits a solver: constants are folded and come last, a value
 * that was taken apart is whole again, and comparisons look through what keeps their outcome. */
#include "agent/labels/internal.h"

/* How far a rule looks into an operand. The agent's stack is small. */
enum {
    REWRITE_DEPTH = 8,
    CHOICE_DEPTH = 2,
};

static const struct value NONE;

static enum label_op op_of(struct value a)
{
    return a.label ? node_at(a.label)->op : LABEL_CONSTANT;
}

static struct value first_of(struct value a)
{
    return value_of(node_at(a.label)->first);
}

static struct value second_of(struct value a)
{
    return value_of(node_at(a.label)->second);
}

static struct value third_of(struct value a)
{
    return value_of(node_at(a.label)->third);
}

/* Whether it is that operation, with a constant. */
static bool has_constant(struct value a, enum label_op op)
{
    return op_of(a) == op && !second_of(a).label;
}

static bool is_comparison(enum label_op op)
{
    return (op >= LABEL_EQUAL && op <= LABEL_LESS) ||
           (op >= LABEL_FLOAT_EQUAL && op <= LABEL_FLOAT_UNORDERED);
}

static struct value make(enum label_op op, struct value a, struct value b)
{
    unsigned width = is_comparison(op) ? 1 : a.width;
    uint64_t bits = op >= LABEL_FLOAT_ADD ? machine_compute_real(op, a.bits, b.bits, a.width, width)
                                          : label_compute(op, a.bits, b.bits, a.width);
    if (!a.label && !b.label)
        return value_constant(bits, width);
    return nodes_make((struct label_node){bits, .op = op, .width = width}, a, b, NONE);
}

struct value value_convert(enum label_op op, struct value a, unsigned width)
{
    if (op == LABEL_FLOAT_CONVERT && a.width == width)
        return a;
    uint64_t bits = machine_compute_real(op, a.bits, 0, a.width, width);
    /* A float that was widened loses nothing on the way back. */
    if (op == LABEL_FLOAT_CONVERT && op_of(a) == op && width == 32 && first_of(a).bits == bits)
        return first_of(a);
    return nodes_make((struct label_node){bits, .op = op, .width = width}, a, NONE, NONE);
}

/* ---- Widths ---- */

struct value value_extract(struct value a, unsigned low, unsigned width)
{
    while (a.label && width < a.width) {
        enum label_op op = op_of(a);
        bool extends = op == LABEL_ZERO_EXTEND || op == LABEL_SIGN_EXTEND;
        if (op == LABEL_EXTRACT) {
            low += node_at(a.label)->detail;
            a = first_of(a);
        } else if (op == LABEL_CONCAT && low + width <= second_of(a).width) {
            a = second_of(a);
        } else if (op == LABEL_CONCAT && low >= second_of(a).width) {
            low -= second_of(a).width;
            a = first_of(a);
        } else if (extends && low + width <= first_of(a).width) {
            a = first_of(a);
        } else if (op == LABEL_ZERO_EXTEND && low >= first_of(a).width) {
            return value_constant(0, width);
        } else if (extends) {
            a = first_of(a);
            low = MIN(low, a.width - 1);
            return value_resize(value_extract(a, low, a.width - low), width,
                                op == LABEL_SIGN_EXTEND);
        } else {
            struct label_node node = {a.bits >> low, .detail = low, .op = LABEL_EXTRACT,
                                      .width = width};
            return nodes_make(node, a, NONE, NONE);
        }
    }
    return a.label ? a : value_constant(a.bits >> low, width);
}

struct value value_resize(struct value a, unsigned width, bool is_signed)
{
    if (width <= a.width)
        return value_extract(a, 0, width);
    uint64_t bits = is_signed ? (uint64_t)label_signed(a.bits, a.width) : a.bits;
    enum label_op op = is_signed ? LABEL_SIGN_EXTEND : LABEL_ZERO_EXTEND;
    if (op_of(a) == LABEL_ZERO_EXTEND || op_of(a) == op) {
        op = op_of(a);
        a = first_of(a);
    }
    return nodes_make((struct label_node){bits, .op = op, .width = width}, a, NONE, NONE);
}

struct value value_concat(struct value high, struct value low)
{
    unsigned width = high.width + low.width;
    if (!high.label && !high.bits)
        return value_resize(low, width, false);
    if (op_of(high) == LABEL_EXTRACT && op_of(low) == LABEL_EXTRACT) {
        const struct label_node *upper = node_at(high.label), *lower = node_at(low.label);
        if (upper->first == lower->first && upper->detail == lower->detail + low.width)
            return value_extract(first_of(low), lower->detail, width);
    }
    struct label_node node = {high.bits << low.width | low.bits, .op = LABEL_CONCAT,
                              .width = width};
    return nodes_make(node, high, low, NONE);
}

/* The bytes from `at` on that are of one node, or of none. */
static struct value take_piece(const label_cell *cells, uint64_t bits, unsigned at, unsigned size)
{
    label_cell cell = cells[at];
    unsigned byte = cell % 8, count = 1;
    while (at + count < size && cells[at + count] == (cell ? cell + count : 0) &&
           (!cell || byte + count < 8))
        count++;
    struct value real = value_constant(bits >> 8 * at, 8 * count);
    if (!cell)
        return real;
    struct value whole = value_of(cell >> CELL_LABEL_SHIFT);
    if (8 * (byte + count) > whole.width ||
        (whole.bits >> 8 * byte & label_mask(real.width)) != real.bits)
        return real;
    return real.width == whole.width ? whole : value_extract(whole, 8 * byte, real.width);
}

struct value value_from_cells(const label_cell *cells, uint64_t bits, unsigned size)
{
    struct value value = take_piece(cells, bits, 0, size);
    while (value.width < 8 * size)
        value = value_concat(take_piece(cells, bits, value.width / 8, size), value);
    return value;
}

/* ---- Choices ---- */

static bool is_same(struct value a, struct value b)
{
    return a.label == b.label && a.bits == b.bits;
}

struct value value_select(struct value condition, struct value then, struct value otherwise)
{
    if (!condition.label || is_same(then, otherwise))
        return condition.bits ? then : otherwise;
    if (then.width == 1 && !then.label)
        return then.bits ? value_apply(LABEL_OR, condition, otherwise)
                         : value_apply(LABEL_AND, value_not(condition), otherwise);
    if (then.width == 1 && !otherwise.label)
        return otherwise.bits ? value_apply(LABEL_OR, value_not(condition), then)
                              : value_apply(LABEL_AND, condition, then);
    struct label_node node = {condition.bits ? then.bits : otherwise.bits, .op = LABEL_SELECT,
                              .width = then.width};
    if (has_constant(condition, LABEL_XOR))
        return nodes_make(node, first_of(condition), otherwise, then);
    return nodes_make(node, condition, then, otherwise);
}

static bool is_choice_of_constants(struct value a, unsigned depth)
{
    return !a.label ||
           (depth && op_of(a) == LABEL_SELECT && is_choice_of_constants(second_of(a), depth - 1) &&
            is_choice_of_constants(third_of(a), depth - 1));
}

/* One of the two is such a choice, and the other a constant. */
static struct value compare_choice(enum label_op op, struct value a, struct value b)
{
    if (a.label)
        return value_select(first_of(a), compare_choice(op, second_of(a), b),
                            compare_choice(op, third_of(a), b));
    if (b.label)
        return value_select(first_of(b), compare_choice(op, a, second_of(b)),
                            compare_choice(op, a, third_of(b)));
    return make(op, a, b);
}

/* ---- Comparisons ---- */

static struct value equal_to(struct value a, uint64_t constant, unsigned depth);

static struct value equal_extended(struct value a, uint64_t constant, unsigned depth)
{
    struct value narrow = first_of(a);
    struct value wanted = value_constant(constant, narrow.width);
    if (value_resize(wanted, a.width, op_of(a) == LABEL_SIGN_EXTEND).bits == constant)
        return equal_to(narrow, wanted.bits, depth);
    /* On another path a varint is wider, so the test stays; but not that of each byte for EOF. */
    if (narrow.width == 1 || constant == label_mask(a.width))
        return value_constant(0, 1);
    return make(LABEL_EQUAL, a, value_constant(constant, a.width));
}

/* A mask of a vector's comparisons is taken apart to the last bit. */
static struct value equal_bits(struct value a, uint64_t constant, unsigned depth)
{
    struct value all = value_constant(1, 1);
    for (; op_of(a) == LABEL_CONCAT && first_of(a).width == 1; a = second_of(a))
        all = value_apply(LABEL_AND, equal_to(first_of(a), constant >> (a.width - 1), 0), all);
    return value_apply(LABEL_AND, equal_to(a, constant, depth), all);
}

static struct value equal_to(struct value a, uint64_t constant, unsigned depth)
{
    struct value b = value_constant(constant, a.width);
    if (a.width == 1)
        return b.bits ? a : value_not(a);
    enum label_op op = depth ? op_of(a) : LABEL_CONSTANT;
    if (op == LABEL_ZERO_EXTEND || op == LABEL_SIGN_EXTEND)
        return equal_extended(a, b.bits, depth - 1);
    if (op == LABEL_CONCAT && first_of(a).width == 1)
        return equal_bits(a, b.bits, depth - 1);
    if (op == LABEL_ADD && !second_of(a).label)
        return equal_to(first_of(a), b.bits - second_of(a).bits, depth - 1);
    if (op == LABEL_XOR && !second_of(a).label)
        return equal_to(first_of(a), b.bits ^ second_of(a).bits, depth - 1);
    if ((op == LABEL_XOR || op == LABEL_SUBTRACT) && !b.bits && first_of(a).label)
        return make(LABEL_EQUAL, first_of(a), second_of(a));
    if (op == LABEL_OR && !b.bits)
        return value_apply(LABEL_AND, equal_to(first_of(a), 0, depth - 1),
                           equal_to(second_of(a), 0, depth - 1));
    if (op == LABEL_SELECT && is_choice_of_constants(a, CHOICE_DEPTH))
        return compare_choice(LABEL_EQUAL, a, b);
    return make(LABEL_EQUAL, a, b);
}

static struct value compare(enum label_op op, struct value a, struct value b)
{
    if (a.label == b.label)
        return value_constant(op == LABEL_EQUAL, 1);
    if (op == LABEL_EQUAL && !b.label)
        return equal_to(a, b.bits, REWRITE_DEPTH);
    if (op == LABEL_BELOW && !b.label && b.bits <= 1)
        return b.bits ? equal_to(a, 0, REWRITE_DEPTH) : value_constant(0, 1);
    if (op == LABEL_BELOW && !a.label && !a.bits)
        return value_not(equal_to(b, 0, REWRITE_DEPTH));
    if (op == LABEL_LESS && !b.label && !b.bits && op_of(a) == LABEL_ZERO_EXTEND)
        return value_constant(0, 1);
    if ((!a.label || !b.label) && is_choice_of_constants(a.label ? a : b, CHOICE_DEPTH))
        return compare_choice(op, a, b);
    return make(op, a, b);
}

/* ---- Arithmetic ---- */

/* Takes a constant term out of `*a`. */
static uint64_t take_addend(struct value *a)
{
    struct value whole = *a;
    if (!whole.label) {
        a->bits = 0;
        return whole.bits;
    }
    if (!has_constant(whole, LABEL_ADD))
        return 0;
    *a = first_of(whole);
    return second_of(whole).bits;
}

static struct value subtract_terms(struct value a, struct value b)
{
    if (a.label == b.label)
        return value_constant(0, a.width);
    if (op_of(a) == LABEL_ADD && first_of(a).label == b.label)
        return second_of(a);
    if (op_of(a) == LABEL_ADD && second_of(a).label == b.label)
        return first_of(a);
    return make(LABEL_SUBTRACT, a, b);
}

/* A sum has one constant, at its top. For an address, that is the table. */
static struct value add(enum label_op op, struct value a, struct value b)
{
    uint64_t left = take_addend(&a), right = take_addend(&b);
    struct value constant = value_constant(op == LABEL_ADD ? left + right : left - right, a.width);
    if (b.label && op == LABEL_SUBTRACT)
        a = subtract_terms(a, b);
    else if (b.label)
        a = a.label ? make(LABEL_ADD, a, b) : b;
    return constant.bits ? make(LABEL_ADD, a, constant) : a;
}

static struct value combine_bits(enum label_op op, struct value a, struct value b)
{
    uint64_t ones = label_mask(a.width);
    if (a.label == b.label)
        return op == LABEL_XOR ? value_constant(0, a.width) : a;
    if (!b.label && has_constant(a, op)) {
        b = make(op, second_of(a), b);
        a = first_of(a);
    }
    if (!b.label && b.bits == (op == LABEL_AND ? ones : 0))
        return a;
    if (!b.label && op != LABEL_XOR && b.bits == (op == LABEL_AND ? 0 : ones))
        return b;
    if (op_of(a) == LABEL_ZERO_EXTEND) {
        struct value narrow = first_of(a);
        bool fits = b.label ? op_of(b) == LABEL_ZERO_EXTEND && first_of(b).width == narrow.width
                            : op == LABEL_AND || b.bits <= label_mask(narrow.width);
        if (fits)
            return value_resize(value_apply(op, narrow, value_extract(b, 0, narrow.width)), a.width,
                                false);
    }
    if (op_of(a) == LABEL_SIGN_EXTEND && op_of(b) == LABEL_SIGN_EXTEND &&
        first_of(a).width == first_of(b).width)
        return value_resize(value_apply(op, first_of(a), first_of(b)), a.width, true);
    if (op == LABEL_AND && !b.label && !(b.bits & (b.bits + 1)))
        return value_resize(value_extract(a, 0, __builtin_ctzll(~b.bits)), a.width, false);
    return make(op, a, b);
}

static bool commutes(enum label_op op)
{
    return op == LABEL_MULTIPLY || op == LABEL_EQUAL || (op >= LABEL_AND && op <= LABEL_XOR);
}

struct value value_apply(enum label_op op, struct value a, struct value b)
{
    if (!a.label && !b.label)
        return make(op, a, b);
    if (!a.label && commutes(op))
        return value_apply(op, b, a);
    switch (op) {
    case LABEL_ADD:
    case LABEL_SUBTRACT:
        return add(op, a, b);
    case LABEL_AND:
    case LABEL_OR:
    case LABEL_XOR:
        return combine_bits(op, a, b);
    case LABEL_EQUAL:
    case LABEL_BELOW:
    case LABEL_LESS:
        return compare(op, a, b);
    case LABEL_MULTIPLY:
        if (!b.label && b.bits <= 1)
            return b.bits ? a : b;
        break;
    case LABEL_DIVIDE:
        if (!b.label && b.bits == 1)
            return a;
        break;
    case LABEL_SHIFT_LEFT:
    case LABEL_SHIFT_RIGHT:
    case LABEL_SHIFT_RIGHT_SIGNED:
        if (!b.label && !b.bits)
            return a;
        break;
    default:
        break;
    }
    return make(op, a, b);
}
