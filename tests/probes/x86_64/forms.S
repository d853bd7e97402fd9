/* Compares known values in each form that the instruction set has. See test_forms.c. */
        .intel_syntax noprefix

/* Ends a comparison by a branch that goes the same way whatever happens. */
.macro  by branch
        \branch 1f
1:
.endm

        .text
        .globl main
        .type main, @function
main:
        .cfi_startproc
        lea rsi, [rip + data]
        mov ecx, 1
        mov eax, 0x1001
        cmp ax, 0x2001
        by je
        mov r9d, 0x10002
        cmp r9d, -2
        by jne
        movabs rax, 0x1000000000000003
        movabs r15, 0x2000000000000003
        cmp rax, r15
        by ja
        cmp dword ptr [rip + data], 0x20004
        by jge
        mov eax, 0x20005
        cmp eax, [rsi + 4 * rcx]
        setb al
        mov dword ptr [rsp - 8], 0x10006
        cmp dword ptr [rsp - 8], 0x20006
        mov eax, 5
        lea rdx, [rax + 1]
        cmovle eax, edx
        cmp dword ptr fs:[local@tpoff], 0x20007
        by je
        mov eax, 0x10008
        sub eax, 0x20008
        by jne
        mov eax, 0x10009
        xor eax, 0x20009
        sete al
        mov edi, 0x1000a
        lea eax, [rdi - 0x2000a]
        cmp eax, 5
        by ja
        mov eax, 0x1000b
        cmp eax, 0x2000b
        jmp 2f
2:      by jl
        mov r8d, -0x2000c
        add r8d, [rip + data + 8]
        cmp r8d, 7
        by jb

        movss xmm9, [rip + floats]
        ucomiss xmm9, [rip + floats + 4]
        by jp
        by jne
        movsd xmm1, [rip + doubles]
        movsd xmm2, [rip + doubles + 8]
        comisd xmm1, xmm2
        by ja
        cmpeqsd xmm2, xmm1
        fld tbyte ptr [rip + left + 3]
        fldz
        fld tbyte ptr [rip + right + 3]
        fucomip st, st(2)
        fcompp
        by jne

        movdqu xmm3, [rip + left]
        pcmpeqb xmm3, [rip + right]
        pmovmskb eax, xmm3
        cmp eax, 0xffff
        by jne
        lea rsi, [rip + left + 1]
        lea rdi, [rip + right + 1]
        mov ecx, 5
        repe cmpsb
        by jne
        /* The second half comes first, with its operands the other way round, and overlaps. */
        mov rax, [rip + right + 7]
        xor rax, [rip + left + 7]
        mov r8, rax
        mov rdx, [rip + left + 2]
        xor rdx, [rip + right + 2]
        or r8, rdx
        by jne

        /* None of these is to be logged. */
        mov eax, 0x100f0
        sub eax, 0x200f0
        add eax, ecx
        by je
        mov eax, 0xf1
        cmp al, 0xf2
        by je
        xor eax, eax
        ret
        .cfi_endproc

        .section .rodata
        .balign 16
left:   .ascii "ABCDEFGHIJKLMNOP"
right:  .ascii "abcdefghijklmnop"
data:   .long 0x10004, 0x10005, 0x1000c
floats: .float 1.5, 2.5
doubles: .double 3.5, 4.5

        .section .tdata, "awT", @progbits
local:  .long 0x10007

        .section .note.GNU-stack, "", @progbits
