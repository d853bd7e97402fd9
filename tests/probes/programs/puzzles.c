/* Comparisons that blind mutation does not get past. `puzzles NAME FILE` aborts if the file solves
 * the puzzle of that name. */
#include <endian.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    INPUT_SIZE = 48
};

#define PUZZLE(name) __attribute__((noinline)) static bool name(const char *input)
#define FIELD(type, offset)                             \
    ({                                                  \
        type value;                                     \
        memcpy(&value, input + (offset), sizeof value); \
        value;                                          \
    })

static volatile int sink;
/* Through these, the library is really called. */
static volatile size_t twelve = 12;

/* Keeps the compiler from merging one test with the next. */
static bool passed(bool test)
{
    if (test)
        sink++;
    return test;
}

PUZZLE(chained)
{
    return passed(FIELD(uint16_t, 0) == 0xbe17) && passed(FIELD(uint32_t, 4) == 0x5eed1e55) &&
           passed(FIELD(uint64_t, 8) == 0x1badc0de8c0ffee5);
}

/* Optimized `&&` often comes to this: one branch, so one right field shows no progress. */
PUZZLE(merged)
{
    volatile uint32_t swapped = be32toh(FIELD(uint32_t, 12));
    return (int)(FIELD(uint16_t, 2) == 0xbe17) & (int)(swapped == 0x5eed1e55) &
           (int)(FIELD(uint64_t, 20) == 0x1badc0de8c0ffee5);
}

/* One step, so that it needs no coverage. */
PUZZLE(magic)
{
    return FIELD(uint32_t, 4) == 0x5eed1e55;
}

PUZZLE(big_endian)
{
    /* Or the compiler would swap the constants instead. */
    volatile uint32_t word = be32toh(FIELD(uint32_t, 2));
    volatile uint64_t wide = be64toh(FIELD(uint64_t, 8));
    return passed(word == 0x89504e47) && passed(wide == 0x0d0a1a0a00c0ffee);
}

PUZZLE(sparse_switch)
{
    switch (FIELD(uint32_t, 4)) {
    case 0x11223344:
        return passed(getpid() < 0);
    case 0x3badf00d:
        return passed(getppid() < 0);
    case 0x5ca1ab1e:
        return passed(sink < 0);
    case 0x7e57ab1e:
        return passed(dup(-1) > 0);
    case 0x9abcdef1:
        return passed(close(-1) > 0);
    case 0xd15ea5ed:
        return true;
    default:
        return false;
    }
}

PUZZLE(by_memcmp)
{
    return memcmp(input + 3,
                  "\x7fHW\0\xfe"
                  "COVER\x01\x02",
                  twelve) == 0;
}

PUZZLE(inlined_memcmp)
{
    return memcmp(input + 4, "0pen-Sesame+Now!", 16) == 0;
}

PUZZLE(overlapping_memcmp)
{
    return memcmp(input + 4, "This is a longer secret", 23) == 0;
}

PUZZLE(by_strcmp)
{
    return strcmp(input + 8, "xyzzy-plugh") == 0;
}

PUZZLE(by_strncasecmp)
{
    return strncasecmp(input + 2, "Content-Type", twelve) == 0;
}

__attribute__((noinline)) static int own_compare(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return *a - *b;
}

PUZZLE(own_strcmp)
{
    static const char *volatile word = "frobnicate";
    return own_compare(input + 1, word) == 0;
}

PUZZLE(keyword_table)
{
    static const struct {
        const char *name;
        long code;
    } words[] = {{"SELECT", 3}, {"INSERT", 1}, {"UPDATE", 4}, {"DELETE", 1}, {"VACUUM", 5}, {0}};
    for (size_t i = sink; words[i].name; i++)
        if (strcmp(input, words[i].name) == 0)
            return words[i].code == 5;
    return false;
}

PUZZLE(checksum)
{
    uint32_t sum = 0x811c9dc5;
    for (size_t i = 4; i < INPUT_SIZE; i++)
        sum = (sum ^ (uint8_t)input[i]) * 0x01000193;
    return FIELD(uint32_t, 0) == sum;
}

PUZZLE(floats)
{
    return passed(FIELD(float, 4) == 1234.567F) && passed(FIELD(double, 8) == -98765.4321e7);
}

static const struct {
    const char *name;
    bool (*is_solved)(const char *input);
} puzzles[] = {
    {"chained", chained},        {"big-endian", big_endian},
    {"switch", sparse_switch},   {"memcmp", by_memcmp},
    {"inlined", inlined_memcmp}, {"overlapping", overlapping_memcmp},
    {"strcmp", by_strcmp},       {"strncasecmp", by_strncasecmp},
    {"own-strcmp", own_strcmp},  {"checksum", checksum},
    {"floats", floats},          {"magic", magic},
    {"merged", merged},          {"table", keyword_table},
};

int main(int argc, char **argv)
{
    static char input[INPUT_SIZE + 1];
    if (argc != 3 || read(open(argv[2], O_RDONLY), input, INPUT_SIZE) != INPUT_SIZE)
        return 1;
    for (size_t i = 0; i < sizeof puzzles / sizeof *puzzles; i++)
        if (strcmp(argv[1], puzzles[i].name) == 0 && puzzles[i].is_solved(input))
            abort();
    return 0;
}
