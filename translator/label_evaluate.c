#include <math.h>
#include <string.h>

#include "translator/label_trace.h"

unsigned label_operand_count(enum label_op op)
{
    switch (op) {
    case LABEL_CONSTANT:
    case LABEL_INPUT:
    case LABEL_INPUT_SIZE:
    case LABEL_NUMBER:
        return 0;
    case LABEL_EXTRACT:
    case LABEL_ZERO_EXTEND:
    case LABEL_SIGN_EXTEND:
    case LABEL_LOOKUP:
    case LABEL_FLOAT_ROOT:
    case LABEL_FLOAT_CONVERT:
    case LABEL_FLOAT_FROM_SIGNED:
    case LABEL_FLOAT_TO_SIGNED:
        return 1;
    case LABEL_SELECT:
        return 3;
    default:
        return 2;
    }
}

double label_to_real(uint64_t bits, unsigned width)
{
    union {
        uint64_t bits;
        double real;
    } wide = {bits};
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)bits};
    return width == 64 ? wide.real : narrow.real;
}

uint64_t label_from_real(double real, unsigned width)
{
    union {
        double real;
        uint64_t bits;
    } wide = {real};
    union {
        float real;
        uint32_t bits;
    } narrow = {(float)real};
    return width == 64 ? wide.bits : narrow.bits;
}

static uint64_t divide_signed(int64_t dividend, int64_t divisor)
{
    if (!divisor)
        return dividend < 0 ? 1 : UINT64_MAX;
    return divisor == -1 ? -(uint64_t)dividend : (uint64_t)(dividend / divisor);
}

static uint64_t remainder_signed(int64_t dividend, int64_t divisor)
{
    if (!divisor)
        return (uint64_t)dividend;
    return divisor == -1 ? 0 : (uint64_t)(dividend % divisor);
}

static uint64_t look_up(const struct label_trace *trace, const struct label_node *node,
                        uint64_t offset)
{
    uint64_t value = 0;
    unsigned size = node->width / 8;
    if (size <= node->third && offset <= node->third - size)
        memcpy(&value, trace->tables + node->detail + offset, size);
    return value;
}

static uint64_t truncate_real(double real, unsigned width)
{
    double limit = ldexp(1, (int)width - 1);
    if (trunc(real) >= -limit && real < limit)
        return (uint64_t)(int64_t)real;
    return UINT64_C(1) << (width - 1);
}

/* A double has more than twice a float's digits, so rounding twice gives the same as once. */
static uint64_t evaluate_float(const struct label_node *node, uint64_t first, uint64_t second,
                               unsigned width)
{
    double a = label_to_real(first, width), b = label_to_real(second, width);
    switch (node->op) {
    case LABEL_FLOAT_ADD:
        return label_from_real(a + b, width);
    case LABEL_FLOAT_SUBTRACT:
        return label_from_real(a - b, width);
    case LABEL_FLOAT_MULTIPLY:
        return label_from_real(a * b, width);
    case LABEL_FLOAT_DIVIDE:
        return label_from_real(a / b, width);
    case LABEL_FLOAT_ROOT:
        return label_from_real(sqrt(a), width);
    case LABEL_FLOAT_EQUAL:
        return a == b;
    case LABEL_FLOAT_LESS:
        return a < b;
    case LABEL_FLOAT_UNORDERED:
        return isunordered(a, b);
    case LABEL_FLOAT_CONVERT:
        return label_from_real(a, node->width);
    case LABEL_FLOAT_FROM_SIGNED:
        if (node->width == 32)
            return label_from_real((float)label_signed(first, width), 32);
        return label_from_real((double)label_signed(first, width), 64);
    default:
        return truncate_real(a, node->width);
    }
}

static uint64_t evaluate_arithmetic(enum label_op op, uint64_t a, uint64_t b, unsigned width)
{
    int64_t signed_a = label_signed(a, width), signed_b = label_signed(b, width);
    switch (op) {
    case LABEL_ADD:
        return a + b;
    case LABEL_SUBTRACT:
        return a - b;
    case LABEL_MULTIPLY:
        return a * b;
    case LABEL_MULTIPLY_HIGH:
        return (uint64_t)((unsigned __int128)a * b >> width);
    case LABEL_MULTIPLY_HIGH_SIGNED:
        return (uint64_t)((__int128)signed_a * signed_b >> width);
    case LABEL_DIVIDE:
        return b ? a / b : UINT64_MAX;
    case LABEL_DIVIDE_SIGNED:
        return divide_signed(signed_a, signed_b);
    case LABEL_REMAINDER:
        return b ? a % b : a;
    case LABEL_REMAINDER_SIGNED:
        return remainder_signed(signed_a, signed_b);
    case LABEL_AND:
        return a & b;
    case LABEL_OR:
        return a | b;
    case LABEL_XOR:
        return a ^ b;
    case LABEL_SHIFT_LEFT:
        return b < width ? a << b : 0;
    case LABEL_SHIFT_RIGHT:
        return b < width ? a >> b : 0;
    case LABEL_SHIFT_RIGHT_SIGNED:
        return (uint64_t)(signed_a >> (b < width ? b : width - 1));
    case LABEL_EQUAL:
        return a == b;
    case LABEL_BELOW:
        return a < b;
    default:
        return signed_a < signed_b;
    }
}

static uint64_t evaluate_unmasked(const struct label_trace *trace, const struct label_node *node,
                                  const uint64_t *values)
{
    uint64_t first = values[node->first];
    uint64_t second = label_operand_count(node->op) > 1 ? values[node->second] : 0;
    unsigned width = trace->nodes[node->first].width;
    switch (node->op) {
    case LABEL_EXTRACT:
        return first >> node->detail;
    case LABEL_ZERO_EXTEND:
        return first;
    case LABEL_SIGN_EXTEND:
        return (uint64_t)label_signed(first, width);
    case LABEL_CONCAT:
        return first << trace->nodes[node->second].width | second;
    case LABEL_SELECT:
        return first ? second : values[node->third];
    case LABEL_LOOKUP:
        return look_up(trace, node, first);
    default:
        if (node->op >= LABEL_FLOAT_ADD)
            return evaluate_float(node, first, second, width);
        return evaluate_arithmetic(node->op, first, second, width);
    }
}

uint64_t label_evaluate(const struct label_trace *trace, const struct label_node *node,
                        const uint64_t *values)
{
    return evaluate_unmasked(trace, node, values) & label_mask(node->width);
}
