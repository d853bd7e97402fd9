/* The faults of signal_pc.c. Each comes straight after a decision, whose flags are still live. */
#include "tests/programs/x86_64/macros.inc"

.macro fault name, site, instruction, setup=nop
function fault_\name
    mov %rsp, saved_stack(%rip)
    mov $0x10, %eax
    mov $0x20, %ecx
    mov $0x30, %edx
    mov $0, %esi
    mov $0x50, %edi
    call set_r11
    \setup
    cmp %ecx, %eax
    jb \site
    ud2
function \site
    \instruction
    pushf
.endm

    fault load, load_site, "mov (%rax), %rcx"
    fault illegal, illegal_site, ud2
    fault divide, divide_site, "div %rsi", "mov %r11, %r11"
    fault call, call_site, "call *8(%rcx)"
    fault jump, jump_site, "jmp *(%rdx, %rax, 2)", "mov %r11, %r11"
    fault push, push_site, "call recover", "mov $0x1000, %esp"
    fault return, return_site, ret, "mov $0x1000, %esp"
    fault breakpoint, breakpoint_site, int3
    .globl after_breakpoint
    after_breakpoint = breakpoint_site + 1

/* Apart, so that most of the faults come where r11 is parked. */
set_r11:
    mov $0x60, %r11d
function recover
    ret
