/* A library with faults, and with HARNESS a harness for it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int unpack(char *out, uint64_t *room, const uint8_t *data, size_t size);
int show(const char *text, size_t size, double scale, char *label, long a, long b, long c, long d,
         long e, uint64_t *length, const char *zeros);

static __attribute__((used)) int hidden(const uint8_t *data, size_t size)
{
    return size ? data[size - 1] : -1;
}

int unpack(char *out, uint64_t *room, const uint8_t *data, size_t size)
{
    uint32_t magic = 0;
    memcpy(&magic, data, size < sizeof magic ? 0 : sizeof magic);
    if (magic == 0x5ec07d51)
        abort();
    if (size && data[0] == 'W')
        out[*room] = 1;
    if (size && data[0] == 'R')
        return data[size];
    int was_clean = !out[0] && *room;
    out[0] = 1;
    *room = 0;
    printf("%d %.*s\n", was_clean, (int)size, data);
    return (int)size;
}

int show(const char *text, size_t size, double scale, char *label, long a, long b, long c, long d,
         long e, uint64_t *length, const char *zeros)
{
    printf("%s %zu %.2f %s %ld %ld %ld %ld %ld %lu %d\n", text, size, scale, label, a, b, c, d, e,
           *length, zeros[2]);
    label[0] = '?';
    return 0;
}

#ifdef HARNESS
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *option = "uninitialized";
static int turns;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    option = "none";
    for (int i = 1; i < *argc; i++)
        if (strncmp((*argv)[i], "--", 2) == 0)
            option = (*argv)[i];
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char out[8] = "";
    printf("%s turn %d: ", option, ++turns);
    unpack(out, &(uint64_t){4}, data, size);
    fflush(stdout);
    return 0;
}
#endif
