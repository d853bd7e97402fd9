/* Data lies between instructions, looks like branches, and is read; so is the code itself. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
    jmp 1f
text:
    .byte 0x74, 0x02, 0xff, 0xe0, 0x0f, 0x84, 0xe8, 0x48
1:  mov text(%rip), %rax
    mix %rax
    xor %ecx, %ecx
dispatch:
    lea table(%rip), %rdx
    movslq (%rdx, %rcx, 4), %rax
    add %rdx, %rax
    inc %ecx
    jmp *%rax
table:
    .long 2f - table, 3f - table, 2f - table, 4f - table
2:  mix %rcx
3:  test %ecx, %ecx
    jnz dispatch
    .byte 0x48, 0xb8 /* would swallow the next eight bytes */
4:  call 5f
    .asciz "inline"
5:  pop %rsi
    movzbl 2(%rsi), %eax
    mix %rax

    lea exercise(%rip), %rsi
    mov $code_end - exercise, %ecx
6:  movzbl -1(%rsi, %rcx), %eax
    mix %rax
    loop 6b
code_end:
end_exercise
