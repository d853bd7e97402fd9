/* Floating-point and vector state. The agent is compiled not to use these registers, so the SIMD
 * ones hold the target's values all the while. What SVE adds to them waits in the thread's head. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/aarch64/agent/labels.h"

enum {
    VECTOR_COUNT = 32,
    VECTOR_SIZE = 16,
    SVCR_STREAMING = 1,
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

_Static_assert(SVE_SIG_CONTEXT_SIZE(16) <= sizeof((struct parked_state){0}.scalable), "host_cpu.h");

static bool has_sve, has_sme;

static bool has_vector_length(int option)
{
    return machine_syscall(SYS_prctl, option, 0, 0, 0, 0, OWN_CALL_ARGUMENT) > 0;
}

void vectors_init(void)
{
    has_sve = has_vector_length(PR_SVE_GET_VL);
    has_sme = has_vector_length(PR_SME_GET_VL);
}

static struct sve_context *parked(struct thread_head *head)
{
    return (struct sve_context *)parked_state_of(head)->scalable;
}

static size_t record_size(unsigned vector_length)
{
    return ALIGN_UP(SVE_SIG_CONTEXT_SIZE(sve_vq_from_vl(vector_length)), 16);
}

/* A record may be no more than its header. */
static bool has_registers(const struct sve_context *record)
{
    return record->head.size >= record_size(record->vl) && record->vl >= VECTOR_SIZE;
}

static void *low_part(struct sve_context *record, size_t index)
{
    return (char *)(record + 1) + index * record->vl;
}

static bool is_streaming(void)
{
    uint64_t control = 0;
    if (has_sme)
        __asm__ volatile("mrs %0, s3_3_c4_c2_2" : "=r"(control));
    return control & SVCR_STREAMING;
}

/* A change of mode resets the floating-point status. */
static void set_streaming(bool streams)
{
    uint64_t status;
    __asm__ volatile("mrs %0, fpsr" : "=r"(status));
    if (streams)
        __asm__ volatile(".inst 0xd503437f"); /* smstart sm */
    else
        __asm__ volatile(".inst 0xd503427f"); /* smstop sm */
    __asm__ volatile("msr fpsr, %0" : : "r"(status));
}

void vectors_leave_streaming(void)
{
    if (is_streaming())
        set_streaming(false);
}

void vectors_discard(struct thread_head *head)
{
    parked(head)->head.size = 0;
    parked_state_of(head)->reserved_address = 0;
}

void vectors_park_live(struct thread_head *head)
{
    struct sve_context *record = parked(head);
    bool streams = is_streaming();
    record->head.size = 0;
    if (!has_sve && !streams)
        return;
    unsigned length = scalable_store(record + 1, !streams);
    *record = (struct sve_context){
        {SVE_MAGIC, record_size(length)}, length, streams ? SVE_SIG_FLAG_SM : 0};
}

void vectors_unpark(struct thread_head *head)
{
    const struct sve_context *record = parked(head);
    bool streams = record->flags & SVE_SIG_FLAG_SM;
    if (!has_registers(record) || !(streams ? has_sme : has_sve))
        return;
    if (streams)
        set_streaming(true);
    scalable_load(record + 1, !streams);
}

void machine_vectors_save(struct vector_state *state)
{
    vectors_store(state);
}

void machine_vectors_restore(const struct vector_state *state)
{
    vectors_load(state);
    vectors_discard(current_head());
}

void vectors_park(const mcontext_t *machine, struct thread_head *head)
{
    const struct _aarch64_ctx *record = frame_find_record(machine, SVE_MAGIC);
    const struct extra_context *extra = (const void *)frame_find_record(machine, EXTRA_MAGIC);
    struct _aarch64_ctx *kept = &parked(head)->head;
    /* If it has not fitted, it is the first that has not. */
    if (!record && extra)
        record = (const void *)extra->datap;
    if (!record || !machine_copy(kept, record, sizeof *kept) || kept->magic != SVE_MAGIC ||
        kept->size > sizeof parked_state_of(head)->scalable ||
        !machine_copy(kept, record, kept->size))
        kept->size = 0;
}

const struct _aarch64_ctx *vectors_to_frame(struct fpsimd_context *simd)
{
    struct sve_context *scalable = parked(current_head());
    simd->head = (struct _aarch64_ctx){FPSIMD_MAGIC, sizeof *simd};
    vectors_store(simd);
    /* Leaving the streaming mode has cleared the registers. */
    for (size_t i = 0; has_registers(scalable) && i < VECTOR_COUNT; i++)
        memcpy(&simd->vregs[i], low_part(scalable, i), VECTOR_SIZE);
    return &scalable->head;
}

/* Where both records have a register, the kernel goes by the SIMD one. */
bool vectors_from_frame(const mcontext_t *machine)
{
    const struct fpsimd_context *simd = (const void *)frame_find_record(machine, FPSIMD_MAGIC);
    struct sve_context *scalable = parked(current_head());
    if (!simd || simd->head.size != sizeof *simd)
        return false;
    vectors_load(simd);
    vectors_discard(current_head());
    vectors_park(machine, current_head());
    for (size_t i = 0; has_registers(scalable) && i < VECTOR_COUNT; i++)
        memcpy(low_part(scalable, i), &simd->vregs[i], VECTOR_SIZE);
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
