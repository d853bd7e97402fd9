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
        return label_compute(node->op, first, second, width);
    }
}

uint64_t label_evaluate(const struct label_trace *trace, const struct label_node *node,
                        const uint64_t *values)
{
    return evaluate_unmasked(trace, node, values) & label_mask(node->width);
}
