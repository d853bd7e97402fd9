/* A persistent hook for parser.c, as one would write it for QEMU mode on AArch64. */
#include <stdint.h>
#include <string.h>

struct registers {
    uint64_t x[31], sp, pc;
    uint32_t cpsr;
    uint8_t vectors[32][256];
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
    memcpy(&scale, registers->vectors[0], sizeof scale);
    scale += size;
    memcpy(registers->vectors[0], &scale, sizeof scale);
    memcpy((void *)(registers->x[1] + base), input, size);
    registers->x[2] = size;
}
