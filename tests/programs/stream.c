/* Ways to read an input that leave state behind: a stream's buffer and end-of-file flag, or an
 * offset. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int parse_stream(FILE *stream);
int parse_file(const char *path, int opens_once);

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

__attribute__((noinline)) int parse_file(const char *path, int opens_once)
{
    static int fd;
    char text[64] = "";
    if (!fd || !opens_once)
        fd = open(path, O_RDONLY | O_CLOEXEC);
    if (read(fd, text, sizeof text - 1) < 0)
        return 1;
    dprintf(1, "call %d: %s\n", ++calls, text);
    return opens_once ? 0 : close(fd);
}

int main(int argc, char **argv)
{
    if (argc > 2)
        return parse_file(argv[1], strcmp(argv[2], "once") == 0);
    FILE *stream = argc > 1 ? fopen(argv[1], "re") : stdin;
    return stream ? parse_stream(stream) : 1;
}
