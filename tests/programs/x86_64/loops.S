/* The branches that have only a short form, prefixed branches, and a branch to the next instruction. */
#include "tests/programs/x86_64/macros.inc"

/* Not every assembler knows this prefix. */
#define bnd .byte 0xf2

begin_exercise
    mov $300, %ecx
1:  mix %rcx
    loop 1b
    jrcxz 2f
    ud2
2:  mov $9, %ecx
3:  cmp $4, %ecx
    loopne 3b
    mix %rcx
    jrcxz 2b
4:  cmp %eax, %eax
    loope 4b
    mix_flags

    /* With an address-size prefix, only ecx counts. */
    movabs $0x100000000, %rcx
    jrcxz 2b
    jecxz 5f
    ud2
5:  add $3, %rcx
6:  mix %rcx
    addr32 loop 6b

    mov $5, %ecx
7:  test $1, %cl
    jz 8f
8:  .byte 0x3e /* a hint that it is taken */
    jnz 9f
    mix %rcx
9:  dec %ecx
    bnd
    jnz 7b
    lea 10f(%rip), %rax
    notrack jmp *%rax
10: endbr64
    bnd
    call 11f
end_exercise
11: repz ret
