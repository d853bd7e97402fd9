/* Jumps into the middle of instructions, where other instructions and branches hide. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
    mov $6, %ecx
again:
    /* The way in which C libraries skip a lock prefix. */
    test $1, %cl
    jz 1f + 1
1:  lock incq counter(%rip)

    xor %eax, %eax
    test $2, %cl
    jz 2f + 1
2:  .byte 0xb8 /* mov $imm32, %eax */
    cmp %ecx, %eax
    jne 3f
3:  mix %rax

    .byte 0xeb /* jumps to its own last byte */
    inc %eax
    mix %rax
    loop again
    mov counter(%rip), %rax
    mix %rax
end_exercise

    .data
counter:
    .quad 0
