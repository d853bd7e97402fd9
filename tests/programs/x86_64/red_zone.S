/* A leaf keeps data in the 128 bytes below the stack pointer across branches and system calls. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
    mov $16, %ecx
1:  mov %rcx, -136(%rsp, %rcx, 8)
    dec %ecx
    jnz 1b
    lea 2f(%rip), %rax
    stc
    jmp *%rax
2:  jnc 3f
    mov $110, %eax /* getppid */
    syscall
3:  mov $16, %ecx
4:  mov -136(%rsp, %rcx, 8), %rax
    mix %rax
    loop 4b

    /* A call writes its return address and nothing else. */
    call 5f
    lea 5f(%rip), %rax
    call *%rax
    mov -16(%rsp), %rax
    mix %rax
    mov -128(%rsp), %rax
    mix %rax
end_exercise
5:  ret
