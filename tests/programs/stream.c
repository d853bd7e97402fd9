/* Opens its input once, and parses it through a stream, whose buffer and end-of-file flag last. */
#include <stdio.h>

int parse_stream(FILE *stream);

static int calls;

__attribute__((noinline)) int parse_stream(FILE *stream)
{
    char text[64] = "";
    size_t size = 0;
    for (int next; size + 1 < sizeof text && (next = getc(stream)) != EOF && next != ';';)
        text[size++] = (char)next;
    dprintf(1, "call %d: %s\n", ++calls, text);
    return 0;
}

int main(int argc, char **argv)
{
    FILE *stream = argc > 1 ? fopen(argv[1], "re") : stdin;
    return stream ? parse_stream(stream) : 1;
}
