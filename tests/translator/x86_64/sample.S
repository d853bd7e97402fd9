/* long sample(const long *items, long count): 1007 plus the items that are not negative. It keeps
 * values in both scratch registers, and the flags across a load. */
    .intel_syntax noprefix
    .text
    .globl sample, sample_load, sample_return, sample_done, sample_add, sample_end
sample:
    xor eax, eax
    mov r11d, 1000
    mov ecx, 7
1:  cmp qword ptr [rdi], 0
sample_load:
    mov rdx, [rdi]
    jl sample_return
    call sample_add
sample_return:
    add rdi, 8
    sub rsi, 1
    jnz 1b
    lea rdx, [rip + sample_done]
    jmp rdx
sample_done:
    add rax, r11
    add rax, rcx
    ret
sample_add:
    add rax, rdx
    ret
sample_end:

/* Takes the agent's place: calls reach_agent(reason, pc, rax). */
    .globl enter_agent
enter_agent:
    mov rdi, rcx
    mov rsi, r11
    mov rdx, rax
    and rsp, -16
    call reach_agent

    .section .note.GNU-stack, "", @progbits
