/* Crashes that only x86-64 has, or that C cannot express. */
#include "tests/programs/program.h"

static void divide(void)
{
    __asm__ volatile("xor %%ecx, %%ecx; div %%ecx" ::: "rax", "rcx", "rdx");
}

static void breakpoint(void)
{
    __asm__ volatile("int3");
}

static void privileged(void)
{
    __asm__ volatile("hlt");
}

static void undefined(void)
{
    __asm__ volatile(".byte 0x06");
}

static void smashed_return(void)
{
    __asm__ volatile("movabs $0x4141414141414141, %rax; push %rax; ret");
}

static void no_stack(void)
{
    __asm__ volatile("xor %esp, %esp; push %rax");
}

/* The last instruction is cut off by the end of the mapping. */
static void off_the_end(void)
{
    uint8_t *code = map_memory(8192, PROT_READ | PROT_WRITE | PROT_EXEC);
    CHECK(munmap(code + 4096, 4096) == 0);
    code[4094] = 0x90; /* nop */
    code[4095] = 0xb8; /* mov $imm32, %eax */
    ((void (*)(void))(code + 4094))();
}

int main(UNUSED int argc, char **argv)
{
    say("%d\n", work(27));
    show_behaviour((const struct behaviour[]){{"divide", divide},
                                              {"breakpoint", breakpoint},
                                              {"privileged", privileged},
                                              {"undefined", undefined},
                                              {"smashed-return", smashed_return},
                                              {"no-stack", no_stack},
                                              {"off-the-end", off_the_end},
                                              {0}},
                   argv[1]);
}
