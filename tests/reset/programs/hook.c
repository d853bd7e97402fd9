/* A persistent hook for parser.c, as one would write it for QEMU mode on x86-64. */
#include <stdint.h>
#include <string.h>

struct registers {
    uint64_t rax, rbx, rcx, rdx, rdi, rsi, rbp, r8_to_r15[8], rip, rsp, rflags;
    uint8_t vectors[32][64];
};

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
    memcpy((void *)(registers->rsi + base), input, size);
    registers->rdx = size;
    memcpy(&scale, registers->vectors[0], sizeof scale);
    scale *= 2;
    memcpy(registers->vectors[0], &scale, sizeof scale);
}
