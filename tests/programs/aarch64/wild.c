/* Crashes that only AArch64 has, or that C cannot express. */
#include "tests/programs/program.h"

#define NOP 0xd503201f
#define LOAD_NEXT_WORD 0x18000020 /* ldr w0, . + 4 */

static void undefined(void)
{
    __asm__ volatile("udf 7");
}

static void unallocated(void)
{
    __asm__ volatile(".inst 0x02001c1c");
}

static void privileged(void)
{
    __asm__ volatile("mrs x28, sctlr_el1" ::: "x28");
}

static void smashed_return(void)
{
    __asm__ volatile("mov x30, 0x4444444444444444; ret");
}

static void odd_jump(void)
{
    __asm__ volatile("adr x30, . + 10; ret; nop; nop");
}

static void no_stack(void)
{
    __asm__ volatile("mov x0, 0; mov sp, x0; str x0, [sp, -16]!");
}

static void run_at_the_end(uint32_t instruction)
{
    size_t page = getpagesize();
    uint8_t *code = map_memory(2 * page, PROT_READ | PROT_WRITE);
    uint8_t *last = code + page - sizeof instruction;
    CHECK(munmap(code + page, page) == 0);
    memcpy(last, &instruction, sizeof instruction);
    CHECK(mprotect(code, page, PROT_READ | PROT_EXEC) == 0);
    ((void (*)(void))last)();
}

static void off_the_end(void)
{
    run_at_the_end(NOP);
}

static void literal_off_the_end(void)
{
    run_at_the_end(LOAD_NEXT_WORD);
}

/* Some processors raise SIGILL where they check a signature, and others SIGSEGV at the target. */
static void end_alike(UNUSED int number)
{
    abort();
}

/* A signature may have only 7 bits, so a guess could be right. This is the right one, changed. */
static void wrong_signature(void)
{
    signal(SIGILL, end_alike);
    signal(SIGSEGV, end_alike);
    __asm__ volatile(".arch armv8.5-a\n"
                     "adr x30, 1f; paciasp; eor x30, x30, 1 << 54; retaa; 1:" ::
                         : "x30");
}

/* These need a program that is marked for BTI. */
static void jump_past_the_pad(void)
{
    __asm__ volatile("adr x1, 1f; br x1; 1: nop" ::: "x1");
}

static void call_to_a_jump_pad(void)
{
    __asm__ volatile("adr x1, 1f; blr x1; 1: hint 36 /* bti j */" ::: "x1", "x30");
}

static void jump_to_a_call_pad(void)
{
    __asm__ volatile("adr x1, 1f; br x1; 1: hint 34 /* bti c */" ::: "x1");
}

int main(UNUSED int argc, char **argv)
{
    say("%d\n", work(27));
    show_behaviour((const struct behaviour[]){{"undefined", undefined},
                                              {"unallocated", unallocated},
                                              {"privileged", privileged},
                                              {"smashed-return", smashed_return},
                                              {"odd-jump", odd_jump},
                                              {"no-stack", no_stack},
                                              {"off-the-end", off_the_end},
                                              {"literal-off-the-end", literal_off_the_end},
                                              {"wrong-signature", wrong_signature},
                                              {"jump-past-the-pad", jump_past_the_pad},
                                              {"call-to-a-jump-pad", call_to_a_jump_pad},
                                              {"jump-to-a-call-pad", jump_to_a_call_pad},
                                              {0}},
                   argv[1]);
}
