#include "translator/decode_cache.h"

enum {
    LONGEST_KEY = sizeof(uint64_t) - 1
};

static size_t index_of(uint64_t key)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - DECODE_CACHE_BITS);
}

static void remember(struct decode_cache *cache, const struct instruction *op)
{
    uint64_t key = 1;
    for (size_t i = 0; i < op->form.key_size; i++)
        key = key << 8 | op->bytes[i];
    cache->keys[index_of(key)] = key;
    cache->forms[index_of(key)] = op->form;
}

bool decode_cache_get(struct decode_cache *cache, enum isa isa, const uint8_t *bytes,
                      size_t available, uint64_t pc, struct instruction *op)
{
    if (!instruction_examine(isa, bytes, available, pc, op))
        return false;
    uint64_t key = 1;
    for (size_t i = 0; i < MIN(op->insn.size, LONGEST_KEY); i++) {
        key = key << 8 | bytes[i];
        if (cache->keys[index_of(key)] == key) {
            op->form = cache->forms[index_of(key)];
            return true;
        }
    }
    if (!instruction_decode(isa, bytes, available, pc, op, NULL))
        return false;
    if (op->form.key_size <= LONGEST_KEY)
        remember(cache, op);
    return true;
}
