/* Allocates and frees ten million blocks, then prints its peak memory in KiB, with page tables. */
#include <stdio.h>
#include <stdlib.h>

enum {
    PAIRS = 10 * 1000 * 1000,
    LIVE = 1000,
};

int main(void)
{
    static char *volatile blocks[LIVE];
    for (size_t i = 0; i < PAIRS; i++) {
        free(blocks[i % LIVE]);
        blocks[i % LIVE] = malloc(1 + i % 500);
        blocks[i % LIVE][0] = 1;
    }
    FILE *status = fopen("/proc/self/status", "r");
    size_t total = 0, part;
    for (char line[256]; status && fgets(line, sizeof(line), status);)
        if (sscanf(line, "VmHWM: %zu", &part) == 1 || sscanf(line, "VmPTE: %zu", &part) == 1)
            total += part;
    printf("peak %zu\n", total);
    return !total;
}
