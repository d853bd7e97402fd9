/* The agent's ways in and out, and the few routines whose every instruction the signal handler
 * has to know. */
#include <sys/syscall.h>

#include "arch/x86_64/agent/offsets.h"

#define TRAP_FLAG (1 << 8)
#define ALIGNMENT_CHECK_FLAG (1 << 18)
#define RARE_FLAGS (ALIGNMENT_CHECK_FLAG | 1 << 10) /* and the direction */

        .intel_syntax noprefix
        .text

.macro  label name
        .globl \name
        .hidden \name
\name:
.endm

/* All but rsp, and rcx and r11, which translated code has saved already. */
.macro  each_register do
        \do rax, 0
        \do rdx, 2
        \do rbx, 3
        \do rbp, 5
        \do rsi, 6
        \do rdi, 7
        \do r8, 8
        \do r9, 9
        \do r10, 10
        \do r12, 12
        \do r13, 13
        \do r14, 14
        \do r15, 15
.endm
.macro  save reg, number
        mov gs:[8 * \number], \reg
.endm
.macro  load reg, number
        mov \reg, gs:[8 * \number]
.endm

/* From the struct syscall at rdi. */
.macro  load_syscall
        mov rax, [rdi]
        mov rsi, [rdi + 16]
        mov rdx, [rdi + 24]
        mov r10, [rdi + 32]
        mov r8, [rdi + 40]
        mov r9, [rdi + 48]
        mov rdi, [rdi + 8]
.endm

label machine_call_done
        mov ecx, REASON_CALL_DONE
/* ecx is the reason, and r11 the original pc. */
label machine_enter
        save rsp, 4
        mov rsp, gs:[HEAD_STACK]
        pushfq
        pop qword ptr gs:[HEAD_FLAGS]
        mov gs:[HEAD_PC], r11
        each_register save
        mov esi, ecx
/* esi is the reason; the head has the rest. */
label machine_reenter
        mov rsp, gs:[HEAD_STACK]
        mov rdi, gs:[HEAD_SELF]
        cld
        call machine_allow_unaligned
        call agent_dispatch

label machine_resume
        mov esi, REASON_RESUME
        cmp dword ptr gs:[HEAD_PENDING], 0
        jne machine_reenter
        push qword ptr gs:[HEAD_FLAGS]
        popfq
        each_register load
        load rcx, 1
        load r11, 11
        load rsp, 4
        jmp qword ptr gs:[HEAD_NEXT]
label machine_resume_end

/* The way in for labels, where r11 is the site. It is taken too often for popfq. */
label machine_follow_enter
        save rsp, 4
        mov rsp, gs:[HEAD_STACK]
        each_register save
        pushfq
        pop rax
        mov gs:[HEAD_FLAGS], rax
        test eax, RARE_FLAGS
        jz 1f
        cld
        call machine_allow_unaligned
1:      mov rdi, gs:[HEAD_SELF]
        mov rsi, r11
        call agent_follow
label machine_follow_resume
        mov rsp, gs:[HEAD_STACK]
        cmp dword ptr gs:[HEAD_PENDING], 0
        jne machine_follow_step
        mov eax, gs:[HEAD_FLAGS]
        test eax, RARE_FLAGS
        jnz 2f
        /* The overflow flag is 8 in al, and only that overflows the sum. */
        xchg al, ah
        and al, 8
        add al, 0x78
        sahf
1:      each_register load
        load rcx, 1
        load r11, 11
        load rsp, 4
        jmp qword ptr gs:[HEAD_NEXT]
2:      push rax
        popfq
        jmp 1b

/* The labels are those after the instruction, so a signal has to wait for that too. */
label machine_follow_step
        mov rdi, gs:[HEAD_SELF]
        call agent_begin_stepping
        mov eax, ss
        push rax
        push qword ptr gs:[8 * 4]
        push qword ptr gs:[HEAD_FLAGS]
        or dword ptr [rsp], TRAP_FLAG
        mov eax, cs
        push rax
        push qword ptr gs:[HEAD_NEXT]
        each_register load
        load rcx, 1
        load r11, 11
        iretq

/* A program that steps itself brings the trap flag along, through a stub. */
label machine_allow_unaligned
        pushfq
        test dword ptr [rsp], ALIGNMENT_CHECK_FLAG | TRAP_FLAG
        jnz 1f
        pop rax
        ret
1:      and dword ptr [rsp], ~(ALIGNMENT_CHECK_FLAG | TRAP_FLAG)
        popfq
        ret

.macro  plain_syscall
        mov rax, rdi
        mov rdi, rsi
        mov rsi, rdx
        mov rdx, rcx
        mov r10, r8
        mov r8, r9
        mov r9, [rsp + 8]
        syscall
        ret
.endm

label machine_syscall
        plain_syscall

label machine_gate
        plain_syscall
label machine_gate_end

label machine_syscall_unless_pending
        load_syscall
        cmp dword ptr gs:[HEAD_PENDING], 0
        jne machine_syscall_cancelled
        syscall
label machine_syscall_done
        ret
label machine_syscall_cancelled
        mov rax, RESULT_RESTART
        ret

label machine_compat_syscall
        push rbx
        push rbp
        load_syscall
        mov ebx, edi
        mov ecx, esi
        mov esi, r10d
        mov edi, r8d
        mov ebp, r9d
        call machine_compat_interruptible
        pop rbp
        pop rbx
        ret
label machine_compat_interruptible
        cmp dword ptr gs:[HEAD_PENDING], 0
        jne machine_syscall_cancelled
        int 0x80
label machine_compat_done
        ret

label machine_clone
        push rbx
        mov rbx, rsi
        load_syscall
        syscall
        test rax, rax
        jz 1f
        pop rbx
        ret
1:      mov rdi, rbx
        call agent_child_start

label machine_exit_thread
        mov dword ptr [rdi], 1
        mov rdi, rsi
        mov eax, SYS_exit
        syscall

label machine_signal_return
        mov eax, SYS_rt_sigreturn
        syscall

/* A fault from here to machine_guarded_failed gives false. */
label machine_guarded
label machine_copy
        mov rcx, rdx
        rep movsb
        mov eax, 1
        ret
label machine_load
        cmp esi, 4
        ja 8f
        je 4f
        cmp esi, 1
        ja 2f
        movzx eax, byte ptr [rdi]
        jmp 1f
2:      movzx eax, word ptr [rdi]
        jmp 1f
4:      mov eax, [rdi]
        jmp 1f
8:      mov rax, [rdi]
1:      mov [rdx], rax
        mov eax, 1
        ret
/* rdi is the area, and rsi the features. */
label machine_xrstor
        mov eax, esi
        xor edx, edx
        xrstor64 [rdi]
        mov eax, 1
        ret
label machine_fxrstor
        fxrstor64 [rdi]
        mov eax, 1
        ret
label machine_guarded_failed
        xor eax, eax
        ret

/* The compiler may call these two even in freestanding code. */
label memcpy
        mov rax, rdi
        mov rcx, rdx
        rep movsb
        ret

label memset
        mov r8, rdi
        mov eax, esi
        mov rcx, rdx
        rep stosb
        mov rax, r8
        ret

        .section .note.GNU-stack, "", @progbits
