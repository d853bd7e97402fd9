/* A persistent hook for parser.c, as one would write it for QEMU mode. */
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
struct registers {
    uint64_t rax, rbx, rcx, rdx, rdi, rsi, rbp, r8_to_r15[8], rip, rsp, rflags;
    uint8_t vectors[32][64];
};
#define SECOND_ARGUMENT rsi
#define THIRD_ARGUMENT rdx
#else
struct registers {
    uint64_t x[31], sp, pc;
    uint32_t cpsr;
    uint8_t vectors[32][256];
};
#define SECOND_ARGUMENT x[1]
#define THIRD_ARGUMENT x[2]
#endif

int afl_persistent_hook_init(void);
void afl_persistent_hook(struct registers *registers, uint64_t base, const uint8_t *input,
                         uint32_t size);

int afl_persistent_hook_init(void)
{
    return 1;
}

void afl_persistent_hook(struct registers *registers, uint64_t base, const uint8_t *input,
                         uint32_t size)
{
    double scale;
    memcpy((void *)(registers->SECOND_ARGUMENT + base), input, size);
    registers->THIRD_ARGUMENT = size;
    memcpy(&scale, registers->vectors[0], sizeof scale);
    scale *= 2;
    memcpy(registers->vectors[0], &scale, sizeof scale);
}
