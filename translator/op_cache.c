#include "translator/op_cache.h"

#include "arch/host.h"

enum {
    LONGEST_STEM = sizeof(uint64_t) - 1
};

static size_t index_of(uint64_t stem)
{
    return stem * 0x9e3779b97f4a7c15 >> (64 - OP_CACHE_BITS);
}

static void remember(struct op_cache *cache, const struct op *op)
{
    uint64_t stem = 1;
    for (size_t i = 0; i < op->stem_size; i++)
        stem = stem << 8 | op->bytes[i];
    cache->stems[index_of(stem)] = stem;
    cache->ops[index_of(stem)] = *op;
}

bool op_cache_decode(struct op_cache *cache, const uint8_t *bytes, size_t available, uint64_t pc,
                     struct op *op)
{
    struct insn insn;
    if (!insn_classify(host_isa(), bytes, available, pc, &insn))
        return false;
    uint64_t stem = 1;
    for (size_t i = 0; i < MIN(insn.size, LONGEST_STEM); i++) {
        stem = stem << 8 | bytes[i];
        if (cache->stems[index_of(stem)] != stem)
            continue;
        *op = cache->ops[index_of(stem)];
        op->pc = pc;
        op->bytes = bytes;
        op->insn = insn;
        return true;
    }
    if (!codegen_decode(bytes, available, pc, op))
        return false;
    if (op->stem_size <= LONGEST_STEM)
        remember(cache, op);
    return true;
}
