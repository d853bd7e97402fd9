/* Hot return addresses and jump targets that share their low 16 bits, for long enough that the
 * look-up tables trade them back and forth. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
    mov $2100, %edi
    lea first(%rip), %rsi
    lea second(%rip), %rdx
    jmp *%rsi
callee:
    ret

    .p2align 16
first:
    call callee
    lea 1(%rbx, %rbx, 2), %rbx
    jmp *%rdx
    .p2align 16
second:
    call callee
    dec %edi
    jz 1f
    jmp *%rsi
1:
end_exercise
