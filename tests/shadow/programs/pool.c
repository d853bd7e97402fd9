/* A program with a pool of its own, whose overflows stay inside one array. */
#include "cases.h"

static struct pool {
    _Alignas(16) char bytes[1 << 16];
    size_t used, frees;
} pool;

void *pool_get(struct pool *from, size_t size)
{
    char *block = &from->bytes[from->used];
    from->used += (size + 15) / 16 * 16;
    return block;
}

void pool_put(struct pool *to, void *block)
{
    REQUIRE(!block || (size_t)((char *)block - to->bytes) < sizeof(to->bytes));
    to->frees++;
}

void *pool_zeros(size_t size)
{
    return memset(pool_get(&pool, size), 0, size);
}

/* As in Lua, one function does everything. */
void *pool_change(struct pool *in, void *old, size_t old_size, size_t size)
{
    void *block = size ? pool_get(in, size) : NULL;
    if (old && block)
        memcpy(block, old, old_size < size ? old_size : size);
    pool_put(in, old);
    return block;
}

CASE(ok_every_function)
{
    char *block = pool_zeros(10);
    REQUIRE(!block[0] && !block[9]);
    block[9] = 7;
    block = pool_change(&pool, block, 10, 5000);
    block[4999] = 1;
    REQUIRE(block[9] == 7 && !pool_change(&pool, block, 5000, 0));
    pool_put(&pool, pool_change(&pool, NULL, 0, 1));
    pool_get(&pool, 1);
}

CASE(ok_block_of_the_original)
{
    pool_put(&pool, &pool.bytes[16]);
    REQUIRE(pool.frees == 1);
}

CASE(overflow)
{
    char *block = pool_get(&pool, 10);
    block[HIDE(10)] = 1;
    pool_put(&pool, block);
}

CASE(stale)
{
    char *block = pool_get(&pool, 10);
    pool_change(&pool, block, 10, 20);
    USE(block[0]);
}

CASE(twice)
{
    char *block = pool_get(&pool, 10);
    pool_put(&pool, block);
    pool_put(&pool, block);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
