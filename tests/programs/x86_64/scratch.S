/* r11, which the translator borrows, on its way between functions that use it and ones that do not.
 * Each is called before anything jumps to it, so that it is translated by itself. */
#include "tests/programs/x86_64/macros.inc"

/* Calls a function whose only use of r11 is in these. */
.macro alone instructions
    .subsection 1
1:  \instructions
    ret
    .subsection 0
    lea words(%rip), %rdx
    mov %rdx, %r11
    mov $3, %eax
    call 1b
    sub %rdx, %r11
    mix %r11
    mix %rax
.endm

begin_exercise
    mov $2, %r8d
2:  mov $1, %r11d
    call bystander
    call user
    call bystander_to_user
    mix %r11
    call user_to_bystander
    mix %r11
    lea user(%rip), %rsi
    call through_rsi
    mix %r11
    alone "lea 8(%rdx), %r11"
    alone "mov %rdx, %r11; inc %r11b; dec %r11b"
    alone "mov (%r11), %rax"
    alone "mov 8(%r11, %rax, 1), %al"
    alone "neg %rdx; lea (%rdx, %r11), %rax; neg %rdx"
    alone "push %r11; pop %rax; sub %rdx, %rax"
    alone "movq %r11, %xmm0; movq %xmm0, %rax; sub %rdx, %rax"
    dec %r8d
    jnz 2b
end_exercise

/* Its counter has to keep the flags. */
bystander:
    test %r8d, %r8d
    jz 1f
1:  ret
user:
    lea 5(%r11, %r11), %r11
    ret
bystander_to_user:
    call bystander
    jmp user
user_to_bystander:
    add $7, %r11
    jmp bystander
through_rsi:
    jmp *%rsi

    .data
words:
    .quad 11, 0x0102030405060708
