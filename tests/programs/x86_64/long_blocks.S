/* A very long block, instructions across pages, and deep calls with no decision in between. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
    mov $2, %ecx
again:
.rept 1500
    mix %rcx
.endr
    jmp 1f
    .balign 4096
    .skip 4093, 0xcc
1:  movabs $0x1122334455667788, %rax
    mix %rax
    call nest
    dec %ecx
    jnz again
end_exercise

nest:
.rept 200
    call 2f
    ret
2:
.endr
    ret
