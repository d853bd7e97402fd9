#include "shadow/bytes.h"

#define ONES 0x0101010101010101ULL

typedef uint64_t piece __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t word __attribute__((may_alias));

enum {
    STRIDE = 4 * sizeof(piece)
};

void *bytes_copy(void *to, const void *from, size_t size)
{
    char *out = to;
    const char *in = from;
    for (; size >= sizeof(piece); size -= sizeof(piece), in += sizeof(piece), out += sizeof(piece))
        *(piece *)out = *(const piece *)in;
    while (size--)
        *out++ = *in++;
    return out;
}

void bytes_fill(struct range range, uint8_t value)
{
    const piece pattern = {value * ONES, value * ONES};
    uintptr_t at = range.start;
    for (; range.end - at >= STRIDE; at += STRIDE) {
        piece *pieces = (piece *)at;
        pieces[0] = pieces[1] = pieces[2] = pieces[3] = pattern;
    }
    for (; range.end - at >= sizeof(piece); at += sizeof(piece))
        *(piece *)at = pattern;
    for (; at < range.end; at++)
        *(uint8_t *)at = value;
}

uintptr_t bytes_find_other(struct range range, uint8_t value)
{
    const piece pattern = {value * ONES, value * ONES};
    uintptr_t at = range.start;
    for (; range.end - at >= STRIDE; at += STRIDE) {
        const piece *pieces = (const piece *)at;
        piece other = (pieces[0] ^ pattern) | (pieces[1] ^ pattern) | (pieces[2] ^ pattern) |
                      (pieces[3] ^ pattern);
        if (other[0] | other[1])
            break;
    }
    while (range.end - at >= sizeof(piece) && ((const piece *)at)[0][0] == pattern[0] &&
           ((const piece *)at)[0][1] == pattern[0])
        at += sizeof(piece);
    for (; at < range.end; at++)
        if (*(const uint8_t *)at != value)
            return at;
    return 0;
}

/* Words are aligned, so none reaches into a page that holds no byte of the string. */
size_t bytes_before(const void *memory, uint8_t value, size_t limit)
{
    const uint8_t *bytes = memory;
    size_t count = 0;
    for (; count < limit && (uintptr_t)(bytes + count) % sizeof(word); count++)
        if (bytes[count] == value)
            return count;
    for (; limit - count >= sizeof(word); count += sizeof(word)) {
        uint64_t zero_if_equal = *(const word *)(bytes + count) ^ value * ONES;
        if ((zero_if_equal - ONES) & ~zero_if_equal & ONES << 7)
            break;
    }
    while (count < limit && bytes[count] != value)
        count++;
    return count;
}

size_t bytes_in_common(const void *left, const void *right, size_t limit)
{
    size_t count = 0;
    while (count < limit && ((const char *)left)[count] == ((const char *)right)[count])
        count++;
    return count;
}

const char *bytes_search(const char *text, const char *part)
{
    for (; *text; text++)
        if (bytes_start_with(text, part))
            return text;
    return NULL;
}

static unsigned digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    char small = (char)(digit | ('a' - 'A'));
    return small >= 'a' ? small - 'a' + 10U : UINT32_MAX;
}

uint64_t bytes_number(const char **text, unsigned base)
{
    uint64_t number = 0;
    for (; digit_value(**text) < base; ++*text)
        if (__builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit_value(**text), &number))
            number = UINT64_MAX;
    return number;
}
