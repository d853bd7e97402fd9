/* Floating-point and vector state. The agent is compiled not to use these registers, so they hold
 * the target's values all the while. Layouts are those of the Intel SDM, volume 1, chapter 13. */
#include <cpuid.h>
#include <string.h>

#include "arch/x86_64/agent/labels.h"

enum {
    FEATURES_UP_TO_KEYS = 0x2ff,
    FEATURE_SSE = 1 << 1,
    FEATURE_AVX = 1 << 2,
    FEATURE_KEYS = 1 << 9,
    LEGACY_SIZE = 512,
    HEADER_SIZE = 64,
    XMM_OFFSET = 160,
    YMM_OFFSET = 576,
    XMM_SIZE = 16,
    CONTROL_OFFSET = 24,
    /* Linux describes the extended state in bytes that the CPU leaves alone. */
    DESCRIPTION_OFFSET = 464,
    FRAME_MAGIC = 0x46505853,
    FRAME_END_MAGIC = 0x46505845,
};

struct description {
    uint32_t magic, extended_size;
    uint64_t features;
    uint32_t size;
};

/* QEMU mode's order. A 32-bit program has the first seven, and fewer and shorter vectors. */
static const uint8_t hook_order[] = {X86_RAX, X86_RBX, X86_RCX, X86_RDX, X86_RDI,
                                     X86_RSI, X86_RBP, X86_R8,  X86_R9,  X86_R10,
                                     X86_R11, X86_R12, X86_R13, X86_R14, X86_R15};

enum {
    PROGRAM_REGISTERS = AGENT_I386 ? X86_R8 : X86_REGISTER_COUNT
};

struct hook_block {
    cpu_word registers[PROGRAM_REGISTERS - 1];
    cpu_word pc, sp, flags;
    uint8_t vectors[AGENT_I386 ? 8 : 32][AGENT_I386 ? XMM_SIZE : 64];
};

static uint32_t features; /* 0 without XSAVE */
static uint32_t state_size = LEGACY_SIZE;

void vectors_init(void)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    if (!(ecx & bit_OSXSAVE))
        return;
    __asm__("xgetbv" : "=a"(features), "=d"(edx) : "c"(0));
    features &= FEATURES_UP_TO_KEYS;
    __cpuid_count(0xd, 0, eax, ebx, ecx, edx);
    state_size = MIN(ebx, CPU_VECTOR_STATE_SIZE - sizeof(uint32_t));
}

void machine_vectors_save(struct vector_state *state)
{
    memset(state->bytes + DESCRIPTION_OFFSET, 0, LEGACY_SIZE + HEADER_SIZE - DESCRIPTION_OFFSET);
    if (features)
        __asm__ volatile("xsave64 %0" : "+m"(*state) : "a"(features), "d"(0));
    else
        __asm__ volatile("fxsave64 %0" : "+m"(*state));
}

static bool restore(const void *area, uint32_t wanted)
{
    return wanted ? machine_xrstor(area, wanted) : machine_fxrstor(area);
}

void machine_vectors_restore(const struct vector_state *state)
{
    restore(state, features);
}

void vectors_reset(void)
{
    /* The default control words of the x87 and of SSE, and no part in use. */
    static const struct vector_state initial = {{0x7f, 0x03, [CONTROL_OFFSET] = 0x80, 0x1f}};
    restore(&initial, features & ~FEATURE_KEYS);
}

size_t vectors_frame_size(void)
{
    return state_size + sizeof(uint32_t);
}

bool vectors_to_frame(uint64_t address, size_t header_size)
{
    struct vector_state state;
    machine_vectors_save(&state);
    if (features) {
        struct description description = {FRAME_MAGIC, header_size + vectors_frame_size(), features,
                                          state_size};
        memcpy(state.bytes + DESCRIPTION_OFFSET, &description, sizeof description);
        memcpy(state.bytes + state_size, &(uint32_t){FRAME_END_MAGIC}, sizeof(uint32_t));
    }
    return machine_copy((void *)address, &state, vectors_frame_size());
}

bool vectors_from_frame(uint64_t address)
{
    struct description description;
    if (!address) {
        vectors_reset();
        return true;
    }
    return machine_copy(&description, (void *)(address + DESCRIPTION_OFFSET), sizeof description) &&
           restore((void *)address,
                   description.magic == FRAME_MAGIC ? features & description.features : 0);
}

size_t machine_hook_block_size(void)
{
    return sizeof(struct hook_block);
}

static uint64_t *features_in_use(const struct vector_state *vectors)
{
    return (uint64_t *)(vectors->bytes + LEGACY_SIZE);
}

void machine_hook_block_fill(void *block, const struct cpu_state *cpu,
                             const struct vector_state *vectors)
{
    struct hook_block *hook = block;
    *hook = (struct hook_block){.pc = cpu->pc, .sp = cpu->registers[X86_RSP], .flags = cpu->flags};
    for (size_t i = 0; i < COUNT_OF(hook->registers); i++)
        hook->registers[i] = cpu->registers[hook_order[i]];
    for (size_t i = 0; i < PROGRAM_REGISTERS; i++) {
        memcpy(hook->vectors[i], vectors->bytes + XMM_OFFSET + i * XMM_SIZE, XMM_SIZE);
        if (!AGENT_I386 && (*features_in_use(vectors) & FEATURE_AVX))
            memcpy(hook->vectors[i] + XMM_SIZE, vectors->bytes + YMM_OFFSET + i * XMM_SIZE,
                   XMM_SIZE);
    }
}

void machine_hook_block_apply(const void *block, struct cpu_state *cpu,
                              struct vector_state *vectors)
{
    const struct hook_block *hook = block;
    for (size_t i = 0; i < COUNT_OF(hook->registers); i++)
        cpu->registers[hook_order[i]] = hook->registers[i];
    cpu->pc = hook->pc;
    cpu->registers[X86_RSP] = hook->sp;
    cpu->flags = hook->flags;
    *features_in_use(vectors) |= features & FEATURE_SSE;
    for (size_t i = 0; i < PROGRAM_REGISTERS; i++) {
        const uint64_t *upper = (const uint64_t *)(hook->vectors[i] + XMM_SIZE);
        memcpy(vectors->bytes + XMM_OFFSET + i * XMM_SIZE, hook->vectors[i], XMM_SIZE);
        if (AGENT_I386)
            continue;
        memcpy(vectors->bytes + YMM_OFFSET + i * XMM_SIZE, upper, XMM_SIZE);
        /* Upper halves that are marked in use slow down SSE code. */
        if (upper[0] || upper[1])
            *features_in_use(vectors) |= features & FEATURE_AVX;
    }
}
