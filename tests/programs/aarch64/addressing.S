/* Every instruction that is relative to pc, at the ends of its reach. */
#include "tests/programs/aarch64/macros.inc"

#define MIB (1 << 20)

/* Each kind of literal, into registers that a translator would like for itself. */
.macro load_literals place
.irp n, 1, 16, 17, 18, 28, 30
    ldr x\n, \place
    mix x\n
    ldr w\n, \place
    mix x\n
    ldrsw x\n, \place + 4
    mix x\n
    adr x\n, \place + 3
    ldrb w\n, [x\n]
    mix x\n
    adrp x\n, \place
    ldr x\n, [x\n, :lo12:\place]
    mix x\n
.endr
.irp vector, s28, d28, q28
    ldr \vector, \place
    mov x1, v28.d[0]
    mix x1
    mov x1, v28.d[1]
    mix x1
.endr
    mov x1, sp
    ldr xzr, \place
    adr xzr, \place
    adrp xzr, \place
    prfm pldl1keep, \place
    prfm 28, \place
    sub x1, sp, x1
    mix x1
.endm

/* The branch goes as far ahead as it can, and its opposite as far back. */
.macro farthest reach, branch:vararg
    mix x2
1:  \branch 2f
    b 3f
    .org 1b + \reach - 4
2:  add x0, x0, 1
    \branch 1b + 4
3:
.endm

    .balign 16
behind:
    .quad 0x8123456789abcdef, 0x0fedcba987654321
    .org behind + MIB - 1024

function exercise
    enter
    mov x0, 0
    load_literals behind
    load_literals ahead
    mov x2, 2
again:
    mov x28, x2
    farthest 32768, tbz x28, 0,
    farthest 32768, tbnz w2, 1,
    /* Both ways lead to the next instruction. */
    cbz x2, . + 4
    cbnz x28, . + 4
    tbz x28, 63, . + 4
    bl . + 4
    adr x1, .
    sub x1, x1, x30
    mix x1
    /* Both of these are always taken. */
    b.al 1f
    udf 0
1:  b.nv 1f
    .word 0xd4000001, 0x14000000 /* data that looks like svc and b */
1:  subs x2, x2, 1
    b.pl again
    b distant

    .org exercise + MIB - 64
    .balign 16
ahead:
    .quad 0xf00dfacecafe1234, 0x5555aaaa3333cccc

distant:
    mov x28, 1
1:  cmp x28, 0
    farthest MIB, b.eq
    subs x28, x28, 1
    b.mi 4f
    b distant + 4
4:  leave
