/* Programs that reach the checker's limits, leak, or need a close look at the report. */
#include <pthread.h>

#include "cases.h"

enum {
    MANY = 40000
};

static char *blocks[MANY];

/* The last of many from one call stack. */
static char *crowded_block(void)
{
    for (size_t i = 0; i < HIDE(200); i++)
        blocks[i] = letters(10);
    return blocks[199];
}

static void read_after_free(char *block)
{
    free(HIDE(block));
    USE(block[0]);
}

CASE(rare_block_among_live_ones)
{
    crowded_block();
    read_after_free(letters(10));
}

CASE(rare_block_after_freed_ones)
{
    for (size_t i = 0; i < 2000; i++)
        free(letters(10));
    read_after_free(letters(10));
}

CASE(recurring_read_after_free)
{
    for (size_t i = 0; i < HIDE(2000); i++) {
        char *block = letters(10);
        free(HIDE(block));
        USE(i > 1000 && block[0]);
    }
}

CASE(many_live)
{
    for (size_t i = 0; i < MANY; i++)
        REQUIRE((blocks[i] = letters(1 + i % 100 + (i % 1000 ? 0 : 20000))));
    for (size_t i = 0; i < MANY; i++)
        free(blocks[i]);
}

/* Each block holds its own mark, which an overlap with another would spoil. */
CASE(churn)
{
    static size_t sizes[100];
    unsigned seed = 1;
    for (int i = 0; i < 1500; i++) {
        int slot = rand_r(&seed) % 100;
        char *old = blocks[slot];
        REQUIRE(!old || (old[0] == slot && old[sizes[slot] - 1] == slot));
        free(old);
        size_t size = sizes[slot] = 1 + rand_r(&seed) % (i % 20 ? 17000 : 300000);
        char *block = blocks[slot] = HIDE((char *)calloc(size, 1));
        REQUIRE(block && !block[0] && !block[size / 2] && !block[size - 1]);
        memset(block, slot, size);
    }
}

CASE(packed_write_past_end)
{
    crowded_block()[10] = 1;
}

CASE(packed_strlen_past_end)
{
    USE(strlen(crowded_block()));
}

CASE(packed_write_after_free)
{
    char *block = crowded_block();
    free(HIDE(block));
    block[0] = 1;
}

CASE(packed_double_free)
{
    char *block = crowded_block();
    free(HIDE(block));
    free(block);
}

CASE(packed_read_after_free)
{
    read_after_free(crowded_block());
}

CASE(packed_read_past_end)
{
    USE(crowded_block()[10]);
}

CASE(oversized_and_tested)
{
    REQUIRE(!HIDE((char *)malloc(HIDE(-5L))));
}

CASE(oversized_and_used)
{
    USE(letters(HIDE(1L << 50)));
}

CASE(overflowing_count_and_used)
{
    HIDE((volatile char *)calloc(HIDE(1L << 62), 8))[16] = 1;
}

CASE(null_pointer)
{
    *HIDE((volatile char *)NULL) = 1;
}

__attribute__((noinline)) static char *make(void)
{
    return HIDE((char *)malloc(24));
}

__attribute__((noinline)) static char *first_maker(void)
{
    return HIDE(make());
}

__attribute__((noinline)) static char *second_maker(void)
{
    return HIDE(make() + 1) - 1;
}

__attribute__((noinline)) static void release(char *block)
{
    free(block);
    USE(0);
}

static inline __attribute__((always_inline)) int inlined_reader(const char *block)
{
    return *(const volatile int *)(block + 4);
}

/* Both blocks come from one call site, with one stack pointer. */
CASE(two_makers)
{
    blocks[0] = first_maker();
    char *block = second_maker();
    release(HIDE(block));
    USE(inlined_reader(block));
}

__attribute__((noinline)) static void lose_list(void)
{
    char **head = HIDE((char **)calloc(1, 40));
    *head = letters(7);
    USE(0);
}

__attribute__((noinline)) static void wipe_stack(void)
{
    char stale[16384];
    explicit_bzero(stale, sizeof(stale));
}

CASE(leak)
{
    lose_list();
    wipe_stack();
}

static void *keep_nothing(void *argument)
{
    free(letters(5));
    return argument;
}

CASE(no_leak)
{
    static __thread char *volatile per_thread;
    pthread_t thread;
    pthread_create(&thread, NULL, keep_nothing, NULL);
    pthread_join(thread, NULL);
    per_thread = letters(10);
    blocks[0] = letters(100) + 50;
    blocks[1] = calloc(2, sizeof(char *));
    ((char **)blocks[1])[1] = malloc(0);
    puts(per_thread ? "buffered" : "");
    wipe_stack();
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
