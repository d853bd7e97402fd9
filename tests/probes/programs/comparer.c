/* Compares standard input in the way that its argument names, and takes the same edges unless all
 * of it matches. */
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MANY = 100000,
    THREADS = 4
};

static char input[64];
static volatile size_t six = 6;
static volatile int matches;

int compare_word(uint32_t word);
int compare_nothing(const void *a, const void *b);

/* The comparison is its first instruction. */
__attribute__((noinline)) int compare_word(uint32_t word)
{
    return word == 0x64636261;
}

__attribute__((noinline)) int compare_nothing(const void *a, const void *b)
{
    return matches += a == b;
}

static void *compare_often(void *first)
{
    for (uint32_t i = 0; i < MANY; i++)
        if (compare_word(*(uint32_t *)first + i))
            matches++;
    return NULL;
}

static void compare_in_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, compare_often, input);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void compare_at_page_end(void)
{
    size_t size = getpagesize();
    char *page = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(page + size, size, PROT_NONE);
    char *volatile last = memcpy(page + size - 4, "end", 4);
    compare_nothing(page + size, input);
    compare_nothing(input, (void *)-(uintptr_t)size);
    matches += strcmp(input, last) == 0;
}

static void compare_by_library(void)
{
    matches += strcmp(input, "keyword") == 0;
    matches += strncasecmp(input, "HEADER and more", six) == 0;
    matches += memcmp(input, "bi\0nary", six) == 0;
    matches += strstr(input, "needle") != NULL;
    matches += memmem(input, sizeof input, "pinpoint", six) != NULL;
}

int main(int argc, char **argv)
{
    uint32_t word;
    if (argc != 2 || read(STDIN_FILENO, input, sizeof input - 1) < 0)
        return 2;
    memcpy(&word, input, sizeof word);
    switch (argv[1][0]) {
    case 'w':
        return compare_word(word);
    case 'o':
        compare_often(&word);
        break;
    case 't':
        compare_in_threads();
        break;
    case 'e':
        compare_at_page_end();
        break;
    default:
        compare_by_library();
    }
    return matches;
}
