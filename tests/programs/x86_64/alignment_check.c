/* Sets the flag that makes unaligned accesses fault, as HotSpot does to tell CPUs apart. */
#include <sys/syscall.h>

#include "tests/programs/program.h"

/* Position-independent. Makes the system call in rdi, with a call and a branch on the way. */
extern const uint8_t with_the_flag[], with_the_flag_end[];
__asm__(".text\n"
        "with_the_flag:\n"
        "    pushf; pushf; orl $0x40000, (%rsp); popf\n"
        "    call 1f\n"
        "    popf\n"
        "    ret\n"
        "1:  mov %edi, %eax\n"
        "    syscall\n"
        "    test %eax, %eax\n"
        "    jz 2f\n"
        "    pushf; pop %rax\n"
        "2:  ret\n"
        "with_the_flag_end:\n");

static void run(const uint8_t *code)
{
    CHECK(((long (*)(long))(uintptr_t)code)(SYS_getpid) & 0x40000);
}

int main(void)
{
    run(with_the_flag);
    for (int offset = 0; offset < 4; offset++) {
        uint8_t *page = map_memory(4096, PROT_READ | PROT_WRITE | PROT_EXEC);
        run(memcpy(page + offset, with_the_flag,
                   (uintptr_t)with_the_flag_end - (uintptr_t)with_the_flag));
    }
}
