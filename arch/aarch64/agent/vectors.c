/* Floating-point and vector state. The agent is compiled not to use these registers, so the SIMD
 * ones hold the target's values all the while. What SVE adds to them waits in the thread's head. */
#include <string.h>

#include "arch/aarch64/agent/labels.h"

enum {
    VECTOR_COUNT = 32,
    VECTOR_SIZE = 16
};

/* QEMU mode's layout. */
struct hook_block {
    uint64_t registers[A64_REGISTER_COUNT], pc;
    uint32_t flags;
    uint8_t vectors[VECTOR_COUNT][256], predicates[17][32];
    uint32_t controls[16];
};

_Static_assert(sizeof(struct hook_block) == 9072, "the size that hooks are compiled for");
_Static_assert(sizeof(struct fpsimd_context) == CPU_VECTOR_STATE_SIZE, "host_cpu.h");

static struct _aarch64_ctx *parked(struct thread_head *head)
{
    return (struct _aarch64_ctx *)head->parked;
}

void machine_vectors_save(struct vector_state *state)
{
    vectors_store(state);
}

void machine_vectors_restore(const struct vector_state *state)
{
    vectors_load(state);
    parked(current_head())->size = 0;
}

void vectors_park(const mcontext_t *machine, struct thread_head *head)
{
    const struct _aarch64_ctx *record = frame_find_record(machine, SVE_MAGIC);
    parked(head)->size = 0;
    if (record && record->size <= sizeof head->parked)
        memcpy(head->parked, record, record->size);
}

uint8_t *vectors_to_frame(mcontext_t *machine)
{
    struct fpsimd_context *simd = (struct fpsimd_context *)machine->__reserved;
    const struct _aarch64_ctx *scalable = parked(current_head());
    simd->head = (struct _aarch64_ctx){FPSIMD_MAGIC, sizeof *simd};
    vectors_store(simd);
    memcpy(simd + 1, scalable, scalable->size);
    return (uint8_t *)(simd + 1) + scalable->size;
}

bool vectors_from_frame(const mcontext_t *machine)
{
    const struct _aarch64_ctx *simd = frame_find_record(machine, FPSIMD_MAGIC);
    if (!simd || simd->size != sizeof(struct fpsimd_context))
        return false;
    vectors_load(simd);
    vectors_park(machine, current_head());
    return true;
}

size_t machine_hook_block_size(void)
{
    return sizeof(struct hook_block);
}

static size_t vector_offset(size_t index)
{
    return offsetof(struct fpsimd_context, vregs) + index * VECTOR_SIZE;
}

void machine_hook_block_fill(void *block, const struct cpu_state *cpu,
                             const struct vector_state *vectors)
{
    struct hook_block *hook = block;
    *hook = (struct hook_block){.pc = cpu->pc, .flags = cpu->flags};
    memcpy(hook->registers, cpu->registers, sizeof hook->registers);
    for (size_t i = 0; i < VECTOR_COUNT; i++)
        memcpy(hook->vectors[i], vectors->bytes + vector_offset(i), VECTOR_SIZE);
}

void machine_hook_block_apply(const void *block, struct cpu_state *cpu,
                              struct vector_state *vectors)
{
    const struct hook_block *hook = block;
    memcpy(cpu->registers, hook->registers, sizeof cpu->registers);
    cpu->pc = hook->pc;
    cpu->flags = (cpu->flags & ~A64_CONDITION_FLAGS) | (hook->flags & A64_CONDITION_FLAGS);
    for (size_t i = 0; i < VECTOR_COUNT; i++)
        memcpy(vectors->bytes + vector_offset(i), hook->vectors[i], VECTOR_SIZE);
}
