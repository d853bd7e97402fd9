/* A persistent hook for parser.c in 32 bits, with QEMU mode's registers for i386. It is built in
 * either width: QEMU mode's own hooks are 64-bit code. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct registers {
    uint32_t eax, ebx, ecx, edx, edi, esi, ebp, eip, esp, eflags;
    uint8_t vectors[8][16];
};

struct __attribute__((packed)) call {
    uint32_t return_address, unused, data, size;
    double scale;
};

int afl_persistent_hook_init(void);
void afl_persistent_hook(struct registers *registers, uint64_t base, const uint8_t *input,
                         uint32_t size);

int afl_persistent_hook_init(void)
{
    return fflush(stderr) == 0;
}

void afl_persistent_hook(struct registers *registers, uint64_t base, const uint8_t *input,
                         uint32_t size)
{
    struct call *call = (struct call *)(uintptr_t)(registers->esp + base);
    memcpy((void *)(uintptr_t)(call->data + base), input, size);
    call->size = size;
    call->scale *= 2;
}
