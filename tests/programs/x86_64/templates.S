/* The code that generated.c copies and patches. */
#include "tests/programs/x86_64/macros.inc"

function template_start
    mov $3, %ecx
1:  mov $0, %eax
    .globl template_value
    template_value = . - 4
    loop 1b
    ret
function template_end

/* Changes an instruction that lies just ahead, past the jump that Intel's manual asks for. */
function rewriter_start
    incl 2f - 4(%rip)
    jmp 1f
1:  mov $5, %eax
2:  ret
function rewriter_end

function patchable
    mov $5, %eax
    .globl patchable_value, patchable_branch
    patchable_value = . - 4
    test %eax, %eax
patchable_branch:
    jnz 1f
    neg %eax
1:  ret
