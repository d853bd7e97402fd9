// Comparisons whose operands are not in the input as they stand, or are too long for one write.
// `wide-puzzles NAME FILE` aborts if the file solves the puzzle of that name.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <sstream>
#include <string>
#include <unistd.h>

#define PUZZLE(name) __attribute__((noinline)) static bool name()

static const char secret[] =
    "Seventy bytes are more than two writes of afl-fuzz can put in an input";
static char input[256];
static size_t size;
static volatile size_t zero;

template <typename Type> static Type field(size_t offset)
{
    Type value;
    memcpy(&value, input + offset, sizeof value);
    return value;
}

#ifdef __SIZEOF_INT128__
using two_words = unsigned __int128;
#else
using two_words = uint64_t;
#endif

static constexpr two_words wide = two_words(uintptr_t(0x1badc0de8c0ffee5))
                                      << 8 * sizeof(uintptr_t) |
                                  uintptr_t(0x5eed1e55feedface);

PUZZLE(memory_32)
{
    return memcmp(input + 3, secret, 32 + zero) == 0;
}

PUZZLE(memory_70)
{
    return memcmp(input + 5, secret, 70 + zero) == 0;
}

PUZZLE(long_string)
{
    return strcmp(input + 2, secret) == 0;
}

PUZZLE(digest)
{
    uint64_t words[4], state = field<uint64_t>(0);
    for (uint64_t &word : words)
        word = state = (state ^ state >> 29) * 0x9e3779b97f4a7c15 + 1;
    return memcmp(input + 8, words, sizeof words + zero) == 0;
}

// Where the library's memcmp is not called, clang makes this of two vectors.
PUZZLE(vectors)
{
    return memcmp(input + 4, secret, 32) == 0;
}

PUZZLE(equal_128)
{
    return field<two_words>(6) == wide;
}

PUZZLE(ordered_128)
{
    if (field<two_words>(6) <= wide + zero)
        return field<two_words>(6) > wide - 2 + zero;
    return false;
}

static std::string first_line()
{
    std::istringstream stream(std::string(input, size));
    std::string text;
    std::getline(stream, text);
    return text;
}

PUZZLE(line)
{
    return first_line() == "open sesame, please";
}

PUZZLE(long_line)
{
    return first_line() == secret;
}

PUZZLE(whole_string)
{
    return std::string(input, size) == "all of the input, and not one byte more";
}

PUZZLE(two_strings)
{
    return std::string(input + 4, 40) == std::string(secret, 40 + zero);
}

PUZZLE(promoted)
{
    double value = field<float>(8);
    return value > 1234.5671 && value < 1234.5673 && field<float>(20) + 0.0 * zero == -98765.25;
}

PUZZLE(merged)
{
    return (int)(field<uint16_t>(2) == 0xbe17) & (int)(field<uint32_t>(12) == 0x5eed1e55) &
           (int)(field<uint64_t>(20) == 0x1badc0de8c0ffee5);
}

PUZZLE(merged_differences)
{
    uint32_t difference = field<uint32_t>(4) ^ 0x5eed1e55;
    difference |= field<uint32_t>(12) ^ 0x1badc0de;
    difference |= field<uint32_t>(16) ^ 0x8c0ffee5;
    return difference == 0;
}

PUZZLE(far_apart)
{
    return (int)(field<uint32_t>(0) == 0x5eed1e55) & (int)(field<uint32_t>(40) == 0x1badc0de) &
           (int)(field<uint32_t>(76) == 0x8c0ffee5);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*is_solved)();
    } puzzles[] = {
        {"memory_32", memory_32},     {"memory_70", memory_70},
        {"long_string", long_string}, {"digest", digest},
        {"vectors", vectors},         {"equal_128", equal_128},
        {"ordered_128", ordered_128}, {"line", line},
        {"long_line", long_line},     {"whole_string", whole_string},
        {"two_strings", two_strings}, {"promoted", promoted},
        {"merged", merged},           {"merged_differences", merged_differences},
        {"far_apart", far_apart},
    };
    ssize_t got = argc == 3 ? read(open(argv[2], O_RDONLY), input, sizeof input - 1) : 0;
    size = got > 0 ? got : 0;
    for (const auto &puzzle : puzzles)
        if (size && strcmp(argv[1], puzzle.name) == 0 && puzzle.is_solved())
            abort();
    return 0;
}
