/* Has a large heap before `work`, which shows and changes the places that its input names. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEP = 300007,
    SIZE = 128 * STEP
};

int work(unsigned char *heap);

int work(unsigned char *heap)
{
    for (int letter; (letter = getchar()) != EOF;)
        printf("%d ", heap[(size_t)letter % 128 * STEP]++);
    return 0;
}

int main(void)
{
    static unsigned char *heap;
    heap = malloc(SIZE);
    return heap ? work(memset(heap, 7, SIZE)) : 1;
}
