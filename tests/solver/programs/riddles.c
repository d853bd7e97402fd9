/* riddles NAME [FILE]: aborts if the input answers that riddle. Those whose names begin with
 * "fault" never abort; they go wrong for some value, on a path that any input takes. */
#include <ctype.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint8_t input[256];
static size_t size;
static volatile unsigned sink;

static uint32_t word_at(size_t offset)
{
    uint32_t word;
    memcpy(&word, input + offset, sizeof word);
    return word;
}

static uint64_t quad_at(size_t offset)
{
    return word_at(offset) | (uint64_t)word_at(offset + 4) << 32;
}

static bool arithmetic(void)
{
    return word_at(0) * 7 + 3 == 0x9e3779b9 && word_at(4) / 1000 == 31337 &&
           word_at(4) % 1000 == 271 && __builtin_bswap32(word_at(8)) - 5 == 0xfeedface;
}

/* Each condition ties a value to the one before. */
static bool equations(void)
{
    uint32_t a = word_at(0), b = word_at(4), c = word_at(8);
    if (a + b != 0x12345678)
        return false;
    sink++;
    if ((b ^ c) != 0x0badcafe)
        return false;
    sink++;
    return a - 6 * c == 0x76543214;
}

static bool mixing(void)
{
    uint64_t x = quad_at(0);
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x << 13 | x >> 51) + 0x1234;
    return x == 0x0123456789abcdef;
}

static bool bit_fields(void)
{
    struct {
        unsigned version : 3, kind : 9, length : 17;
        int bias : 11;
    } header;
    memcpy(&header, input, sizeof header);
    return header.version == 5 && header.kind == 300 && header.length == 99999 &&
           header.bias == -777 && __builtin_popcount(word_at(8)) == 29;
}

static bool base64(void)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    int8_t values[256];
    memset(values, -1, sizeof values);
    for (int i = 0; i < 64; i++)
        values[(uint8_t)digits[i]] = (int8_t)i;
    uint8_t decoded[12];
    for (size_t i = 0; i < 4; i++) {
        uint32_t group = 0;
        for (size_t j = 0; j < 4; j++) {
            if (values[input[4 * i + j]] < 0)
                return false;
            group = group << 6 | (uint32_t)values[input[4 * i + j]];
        }
        for (size_t j = 0; j < 3; j++)
            decoded[3 * i + j] = group >> (16 - 8 * j);
    }
    return memcmp(decoded, "open, sesame", sizeof decoded) == 0;
}

static __attribute__((noinline)) int hex_digit(uint8_t character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    sink++;
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

/* Digits and letters take different paths. */
static bool hex(void)
{
    uint8_t decoded[10];
    for (size_t i = 0; i < sizeof decoded; i++) {
        int high = hex_digit(input[2 * i]), low = high < 0 ? -1 : hex_digit(input[2 * i + 1]);
        if (low < 0)
            return false;
        decoded[i] = high << 4 | low;
    }
    return memcmp(decoded, "\xf0\x0d\x15\xab\x9e\x77\xc4\x2f\xee\x01", sizeof decoded) == 0;
}

static bool substitution(void)
{
    uint8_t box[256];
    for (int i = 0; i < 256; i++)
        box[i] = (uint8_t)(i * 167 + 13 + sink);
    for (int i = 0; i < 20; i++)
        if (box[input[i] ^ i] != (uint8_t)"a loop with one exit"[i])
            return false;
    return true;
}

static bool checksum(void)
{
    uint32_t table[256], sum = ~0U;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    for (int i = 4; i < 24; i++)
        sum = sum >> 8 ^ table[(uint8_t)(sum ^ input[i])];
    if (~sum != word_at(0))
        return false;
    sink++;
    return word_at(8) == 0x5eed5eed;
}

static bool counted_matches(void)
{
    for (int i = 0; i < 24; i++)
        if (input[i] == (uint8_t)(i * i + 101))
            sink++;
    return sink == 24;
}

static bool numbers(void)
{
    char *rest;
    return strtol((char *)input, &rest, 10) * 3 == -370368 && *rest == ',' &&
           strtoul(rest + 1, NULL, 16) == 0xc0ffee;
}

static bool floats(void)
{
    float narrow;
    double wide;
    memcpy(&narrow, input, sizeof narrow);
    memcpy(&wide, input + 8, sizeof wide);
    return narrow > 1234.5 && narrow < 1234.75 && wide * 2.5 + 1 == 3141593.5;
}

static bool growth(void)
{
    return size == 200 && word_at(196) == 0x21444e45;
}

static bool cases(void)
{
    switch (word_at(0) * 3 - 1000) {
    case 0:
        return sink++ == 5;
    case 1:
        return sink-- == 7;
    case 2:
        return (sink ^= 9) == 1;
    case 3:
        return (sink *= 5) == 1;
    case 4:
        return word_at(4) == 0xabad1dea;
    case 5:
        return (sink |= 6) == 1;
    default:
        return false;
    }
}

static bool fault_divisor(void)
{
    sink = 1000000 / (word_at(0) * 5 + 0x31313131);
    return false;
}

static bool copy_into(size_t room, size_t count)
{
    char *block = malloc(room);
    if (block && count) {
        memcpy(block, input, count);
        sink = (uint8_t)block[0];
    }
    free(block);
    return false;
}

/* With the terminator, one size in 2^32 wraps to nothing. */
static bool fault_wrap(void)
{
    uint32_t length = (word_at(0) ^ 0x78787840) | 64;
    return copy_into((uint32_t)(length + 1), 64 + sink);
}

static bool fault_copy(void)
{
    return copy_into(32, 16 + 100 * (size_t)(word_at(0) * 9 == 0x600dd00d));
}

static bool fault_index(void)
{
    uint32_t index = word_at(0) - 0x78787870;
    volatile char *block = malloc(1000);
    if (block && index <= 1000)
        block[index] = 1;
    free((void *)block);
    return false;
}

static bool fault_none(void)
{
    uint32_t index = word_at(0) - 0x78787870;
    volatile char *block = malloc(1000);
    if (block && index < 1000)
        block[index] = 1;
    free((void *)block);
    sink = 1000 / (word_at(4) | 1);
    return copy_into(input[8] + 1, input[8]);
}

static bool packed_decimal(void)
{
    uint64_t number = 0;
    for (size_t i = 0; i < 6; i++) {
        if (input[i] >> 4 > 9 || (input[i] & 15) > 9)
            return false;
        number = number * 100 + (input[i] >> 4) * UINT64_C(10) + (input[i] & 15);
    }
    return number == 271828182845;
}

static bool adler(void)
{
    uint32_t low = 1, high = 0;
    for (size_t i = 0; i < 16; i++) {
        low = (low + input[i]) % 65521;
        high = (high + low) % 65521;
    }
    return (high << 16 | low) == 0x35a1064a;
}

static bool remainders(void)
{
    if (word_at(0) * UINT64_C(48271) % 2147483647 != 123456789)
        return false;
    sink++;
    return word_at(4) % 1009 == 17 && word_at(4) % 1013 == 500 && word_at(4) % 1019 == 3;
}

static bool wide_mixing(void)
{
    uint64_t value = quad_at(0);
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 26) * 0x5eed1e55feedfacf;
    return (value ^ value << 17) == 0x1122334455667788;
}

static bool varints(void)
{
    uint32_t values[2] = {0};
    size_t at = 0;
    for (size_t i = 0; i < 2; i++)
        for (unsigned shift = 0; shift == 0 || (shift < 32 && input[at - 1] >= 0x80); shift += 7)
            values[i] |= (uint32_t)(input[at++] & 0x7f) << shift;
    return ((values[0] ^ 0x123456) | (values[1] ^ 0x7654321)) == 0;
}

static bool scanned(void)
{
    int major, minor;
    return sscanf((char *)input, "v%d.%d", &major, &minor) == 2 && major == 1234 && minor == 77;
}

static bool hopeless(void)
{
    if ((input[0] | 1) * (sink + 2) != 4)
        return false;
    sink++;
    return true;
}

int main(int argc, char **argv)
{
#define RIDDLE(name) {#name, name}
    static const struct {
        const char *name;
        bool (*is_answered)(void);
    } riddles[] = {
        RIDDLE(arithmetic),   RIDDLE(equations),      RIDDLE(mixing),
        RIDDLE(bit_fields),   RIDDLE(base64),         RIDDLE(hex),
        RIDDLE(substitution), RIDDLE(checksum),       RIDDLE(counted_matches),
        RIDDLE(numbers),      RIDDLE(floats),         RIDDLE(growth),
        RIDDLE(cases),        RIDDLE(fault_divisor),  RIDDLE(fault_wrap),
        RIDDLE(fault_copy),   RIDDLE(fault_index),    RIDDLE(fault_none),
        RIDDLE(hopeless),     RIDDLE(packed_decimal), RIDDLE(adler),
        RIDDLE(remainders),   RIDDLE(wide_mixing),    RIDDLE(varints),
        RIDDLE(scanned),
    };
    ssize_t got = read(argc > 2 ? open(argv[2], O_RDONLY) : 0, input, sizeof input - 1);
    size = got > 0 ? (size_t)got : 0;
    for (size_t i = 0; argc > 1 && i < sizeof riddles / sizeof *riddles; i++)
        if (strcmp(argv[1], riddles[i].name) == 0 && riddles[i].is_answered())
            abort();
    return 0;
}
