/* A function to loop over, with state that only a snapshot takes back. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int parse(int unused, const char *data, size_t size, double scale);
void finish(void);
void never(void);

static int calls, armed;

static int is(const char *data, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(data, word, size) == 0;
}

int parse(int unused, const char *data, size_t size, double scale)
{
    dprintf(STDOUT_FILENO, "call %d: %.*s %.1f\n", ++calls, (int)size, data, scale);
    if (is(data, size, "crash") || (armed && is(data, size, "fire")))
        raise(SIGSEGV);
    armed |= is(data, size, "arm");
    if (is(data, size, "exit"))
        exit(4);
    while (is(data, size, "hang"))
        pause();
    return unused;
}

void finish(void)
{
    dprintf(STDOUT_FILENO, "finish\n");
}

void never(void)
{
    abort();
}

int main(int argc, char **argv)
{
    static char data[256];
    FILE *file = argc > 1 ? fopen(argv[1], "re") : stdin;
    size_t size = file ? fread(data, 1, sizeof data, file) : 0;
    int result = parse(2, data, size, 1.5);
    dprintf(STDOUT_FILENO, "returned\n");
    finish();
    return result;
}
