/* The agent's ways in and out, and the few routines whose every instruction the signal handler
 * has to know. */
#include <sys/syscall.h>

#include "arch/x86_64/agent/offsets.h"
#include "arch/x86_64/segments.h"

#ifdef AGENT_I386
#define HEAD fs
#else
#define HEAD gs
#endif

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

#ifdef AGENT_I386
/* Native code leaves the upper halves undefined. r13 and r15 are as i386/widen.c expects them. */
.macro  save from, number
        mov r8d, \from
        mov HEAD:[8 * \number], r8
.endm
.macro  save_registers
        save eax, 0
        save HEAD:[8], 1
        save edx, 2
        save ebx, 3
        save HEAD:[32], 4
        save ebp, 5
        save esi, 6
        save edi, 7
        save r15d, 15
.endm
.macro  load_registers
        mov eax, HEAD:[8 * 0]
        mov ecx, HEAD:[8 * 1]
        mov edx, HEAD:[8 * 2]
        mov ebx, HEAD:[8 * 3]
        mov ebp, HEAD:[8 * 5]
        mov esi, HEAD:[8 * 6]
        mov edi, HEAD:[8 * 7]
        mov r13, HEAD:[HEAD_STACK]
        mov r15d, HEAD:[8 * 15]
.endm
#else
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
        mov HEAD:[8 * \number], \reg
.endm
.macro  load reg, number
        mov \reg, HEAD:[8 * \number]
.endm
.macro  save_registers
        each_register save
.endm
.macro  load_registers
        each_register load
        load rcx, 1
        load r11, 11
.endm
#endif

.macro  load_state
        push qword ptr HEAD:[HEAD_FLAGS]
        popfq
        load_registers
        mov rsp, HEAD:[8 * 4]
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
#ifdef AGENT_I386
        .code32
        push SEGMENT_CODE_64
        call 1f
1:      add dword ptr [esp], offset .Lto_64_bits
        retf
        .code64
        .set .Lto_64_bits, . - 1b
#endif
        mov ecx, REASON_CALL_DONE
/* ecx is the reason, and r11 the original pc. */
label machine_enter
        mov HEAD:[8 * 4], rsp
        mov rsp, HEAD:[HEAD_STACK]
        pushfq
        pop qword ptr HEAD:[HEAD_FLAGS]
        mov HEAD:[HEAD_PC], r11
        save_registers
        mov esi, ecx
#ifdef AGENT_I386
        jmp 1f
#endif
/* esi is the reason; the head has the rest. */
label machine_reenter
#ifdef AGENT_I386
        /* A signal may have found the program's own selector there. */
        mov eax, SEGMENT_HEAD
        mov fs, eax
#endif
1:      mov rsp, HEAD:[HEAD_STACK]
        mov rdi, HEAD:[HEAD_SELF]
        cld
        call machine_allow_unaligned
        call agent_dispatch

label machine_resume
        mov esi, REASON_RESUME
        cmp dword ptr HEAD:[HEAD_PENDING], 0
        jne machine_reenter
#ifdef AGENT_I386
        /* Only translations are 64-bit code. */
        mov rax, HEAD:[HEAD_NEXT]
        cmp byte ptr [rip + machine_runs_native_code], 0
        jne 1f
        cmp rax, HEAD:[HEAD_PC]
        jne 2f
1:      push rax
        mov dword ptr [rsp + 4], SEGMENT_CODE_32
        mov r8, rsp
        load_state
        jmp fword ptr [r8]
#endif
2:      load_state
        jmp qword ptr HEAD:[HEAD_NEXT]
label machine_resume_end

/* The way in for labels, where r11 is the site. It is taken too often for popfq. */
label machine_follow_enter
        mov HEAD:[8 * 4], rsp
        mov rsp, HEAD:[HEAD_STACK]
        save_registers
        pushfq
        pop rax
        mov HEAD:[HEAD_FLAGS], rax
        test eax, RARE_FLAGS
        jz 1f
        cld
        call machine_allow_unaligned
1:      mov rdi, HEAD:[HEAD_SELF]
        mov rsi, r11
        call agent_follow
label machine_follow_resume
        mov rsp, HEAD:[HEAD_STACK]
        cmp dword ptr HEAD:[HEAD_PENDING], 0
        jne machine_follow_step
        mov eax, HEAD:[HEAD_FLAGS]
        test eax, RARE_FLAGS
        jnz 2f
        /* The overflow flag is 8 in al, and only that overflows the sum. */
        xchg al, ah
        and al, 8
        add al, 0x78
        sahf
1:      load_registers
        mov rsp, HEAD:[8 * 4]
        jmp qword ptr HEAD:[HEAD_NEXT]
2:      push rax
        popfq
        jmp 1b

/* The labels are those after the instruction, so a signal has to wait for that too. */
label machine_follow_step
        mov rdi, HEAD:[HEAD_SELF]
        call agent_begin_stepping
        mov eax, ss
        push rax
        push qword ptr HEAD:[8 * 4]
        push qword ptr HEAD:[HEAD_FLAGS]
        or dword ptr [rsp], TRAP_FLAG
        mov eax, cs
        push rax
        push qword ptr HEAD:[HEAD_NEXT]
        load_registers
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

/* For 32-bit programs, i386/kernel.c has this and machine_clone, and chooses the way. */
#ifndef AGENT_I386
label machine_syscall_unless_pending
#endif
label machine_wide_syscall
        load_syscall
        cmp dword ptr HEAD:[HEAD_PENDING], 0
        jne machine_syscall_cancelled
        syscall
label machine_syscall_done
        ret
label machine_syscall_cancelled
        mov rax, RESULT_RESTART
        ret

/* The upper half of the last argument may hold a mark. */
.macro  load_compat_syscall
        load_syscall
        mov ebx, edi
        mov ecx, esi
        mov esi, r10d
        mov edi, r8d
        mov rbp, r9
.endm

label machine_compat_syscall
        push rbx
        push rbp
        load_compat_syscall
        call machine_compat_interruptible
        pop rbp
        pop rbx
        ret
label machine_compat_interruptible
        cmp dword ptr HEAD:[HEAD_PENDING], 0
        jne machine_syscall_cancelled
        int 0x80
label machine_compat_done
        ret

#ifdef AGENT_I386
label machine_compat_syscall_now
        push rbx
        push rbp
        push r12
        mov r12, rsi
        load_compat_syscall
        int 0x80
        test rax, rax
        jnz 1f
        mov rdi, r12
        test rdi, rdi
        jz 1f
        call agent_child_start
1:      pop r12
        pop rbp
        pop rbx
        ret
#else
label machine_clone
#endif
label machine_wide_clone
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
