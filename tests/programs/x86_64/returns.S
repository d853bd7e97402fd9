/* Returns that pop arguments, go elsewhere than their call, or have no call. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
    mov $3, %ecx
again:
    push $11
    push %rcx
    call add_arguments
    mix %rax

    lea 1f(%rip), %rax
    push %rax
    ret
1:  call skip_two_bytes
    ud2
    call leave_two_frames

    lea 2f(%rip), %rax
    call retpoline
    lea 2f(%rip), %rax
    push %rax
    call *(%rsp)
    lea 2f(%rip), %rax
    mov %rax, -8(%rsp)
    call *-8(%rsp)
    pop %rax

    call 3f
3:  pop %rax
    lea 3b(%rip), %rdx
    sub %rdx, %rax
    mix %rax
    loop again
end_exercise

2:  mix %rcx
    ret

add_arguments:
    mov 8(%rsp), %rax
    add 16(%rsp), %rax
    ret $16

skip_two_bytes:
    addq $2, (%rsp)
    ret

leave_two_frames:
    call 1f
    ud2
1:  add $8, %rsp
    ret

retpoline:
    call 2f
1:  pause
    jmp 1b
2:  mov %rax, (%rsp)
    ret
