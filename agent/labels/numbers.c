/* Models of the routines that parse numbers. The result is a value of its own, and the solver
 * writes the text for it. So the text has to be a stretch of the input, unchanged. */
#include "agent/labels/internal.h"

enum {
    LONGEST_NUMBER = 512, /* characters */
    LARGEST_BASE = 36,
};

static unsigned character(uint64_t address)
{
    uint64_t bits = 0;
    machine_load(address, 1, &bits);
    return bits;
}

static unsigned letter(uint64_t address)
{
    return character(address) | 0x20;
}

static uint64_t skip_digits(uint64_t at, unsigned base)
{
    while (character(at) - '0' < MIN(base, 10) || (base > 10 && letter(at) - 'a' < base - 10))
        at++;
    return at;
}

static uint64_t skip_sign(uint64_t at)
{
    return at + (character(at) == '-' || character(at) == '+');
}

static uint64_t skip_space(uint64_t at)
{
    while (character(at) == ' ' || character(at) - '\t' <= '\r' - '\t')
        at++;
    return at;
}

static bool has_hex_prefix(uint64_t at)
{
    return character(at) == '0' && letter(at + 1) == 'x' && skip_digits(at + 2, 16) > at + 2;
}

static struct value make_number(struct range text, unsigned base, struct value concrete)
{
    uint32_t first, offset;
    if (text.end - text.start > LONGEST_NUMBER || !input_labels_find(text.start, &first))
        return concrete;
    for (uint64_t i = 1; i < text.end - text.start; i++)
        if (!input_labels_find(text.start + i, &offset) || offset != first + i)
            return concrete;
    return nodes_intern(&(struct label_node){concrete.bits, .second = text.end - text.start,
                                             .third = base, .detail = first, .op = LABEL_NUMBER,
                                             .width = concrete.width});
}

struct value numbers_parse_integer(const struct routine_call *call, struct value result)
{
    unsigned base = call->variant & MODEL_DECIMAL ? 10 : (unsigned)call->arguments[2].bits;
    uint64_t start = skip_space(call->arguments[0].bits), digits = skip_sign(start);
    if (base == 1 || base > LARGEST_BASE)
        return result;
    if ((!base || base == 16) && has_hex_prefix(digits)) {
        /* The prefix stays, as without it the text might be read in another base. */
        if (digits == start)
            start += 2;
        digits += 2;
        base = 16;
    } else if (!base) {
        bool is_octal = character(digits) == '0' && skip_digits(digits, 8) > digits + 1;
        start += is_octal && digits == start;
        base = is_octal ? 8 : 10;
    }
    uint64_t end = skip_digits(digits, base);
    return make_number((struct range){start, end > digits ? end : start}, base, result);
}

struct value numbers_parse_real(const struct routine_call *call, uint64_t result)
{
    uint64_t start = skip_space(call->arguments[0].bits), digits = skip_sign(start);
    unsigned base = has_hex_prefix(digits) ? 16 : 10;
    uint64_t end = skip_digits(base == 16 ? digits + 2 : digits, base);
    bool has_point = character(end) == '.';
    if (has_point)
        end = skip_digits(end + 1, base);
    if (end == digits + has_point)
        return make_number((struct range){start, start}, 0, value_constant(result, 64));
    uint64_t exponent = skip_sign(end + 1);
    if (letter(end) == (base == 16 ? 'p' : 'e') && skip_digits(exponent, 10) > exponent)
        end = skip_digits(exponent, 10);
    return make_number((struct range){start, end}, 0, value_constant(result, 64));
}
