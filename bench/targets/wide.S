/* A program of any size: COUNT functions, each called once and each with a few decisions. */
    .text
    .globl main
main:
    .cfi_startproc
    push %rbx
    lea functions(%rip), %rbx
1:  mov %ebx, %edi
    call *(%rbx)
    add $8, %rbx
    cmpq $0, (%rbx)
    jne 1b
    xor %eax, %eax
    pop %rbx
    ret
    .cfi_endproc

    .data
functions:
    .rept COUNT
    .text
    .p2align 4
1:  .cfi_startproc
    .irp bit, 8, 16, 32, 64, 128, 256, 512, 1024
    test $\bit, %edi
    jz 2f
    imul $1000003, %eax, %eax
    lea 7(%rax, %rdi, 2), %eax
    mov %eax, -8(%rsp)
    add -8(%rsp), %eax
2:
    .endr
    ret
    .cfi_endproc
    .data
    .quad 1b
    .endr
    .quad 0

    .section .note.GNU-stack, "", @progbits
