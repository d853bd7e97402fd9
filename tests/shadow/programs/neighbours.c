/* Correct C whose optimized code seems to leave one variable for the next. */
#include "cases.h"

#define APART __attribute__((noinline))

APART void fill(volatile char *to, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = (char)i;
}

struct text {
    char bytes[32];
};

APART struct text make_text(int length)
{
    struct text made;
    memset(made.bytes, 'a', length);
    return made;
}

/* The result has no name, and takes the variable's place and what looks like padding after it. */
CASE(result_in_a_shared_place)
{
    {
        char name[20];
        fill(name, sizeof name);
    }
    fill(make_text(HIDE(32)).bytes, 32);
}

/* The constants of the indices are folded into the addresses, which are then a neighbour's. */
APART int take_apart(long byte, long word)
{
    char low[16];
    long words[2];
    char high[16];
    USE(memset(low, 0, sizeof low));
    USE(memset(words, 0, sizeof words));
    USE(memset(high, 0, sizeof high));
    return ((char *)words)[byte - 16] + ((char *)words)[16 - byte + HIDE(4)] +
           (char)words[word - 2] + (char)words[HIDE(-1L) + 2];
}

CASE(narrow_accesses)
{
    USE(take_apart(HIDE(20), HIDE(3)));
}

struct header {
    char name[8], size[6], kind, end[1];
    int checksum;
};

APART void format_header(struct header *header)
{
    snprintf((char *)header, 16, "%-8s%6d%c", HIDE(&"name"[0]), 1, 'f');
    USE(header);
}

CASE(columns_as_one_string)
{
    struct header header;
    format_header(&header);
    USE(strlen((char *)&header));
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
