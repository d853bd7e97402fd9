# Data among instructions, as hand-written cryptography has it. Most of it also reads as code. The
# sweep must prove every code_ label, and nothing from a data_ label to the next label.
        .text
        .globl  _start
_start:
        call    code_listed
        call    code_unlisted
        call    code_inline_text
        call    code_lock
        call    code_exit
data_after_exit:
        .ascii  "this call never returns\0"

code_listed:
        .cfi_startproc
        lea     data_pointed(%rip), %rax
        mov     (%rax), %eax
        ret
data_pointed:
        .byte   0x48, 0x89, 0xc3, 0x74, 0x00, 0xc3
        .cfi_endproc

code_unlisted:
        mov     data_read(%rip), %eax
        lea     data_table(%rip), %rdx
        call    code_dispatch
        jmp     code_past_data
data_read:
        .byte   0x31, 0xc0, 0x90, 0xc3
data_table:
        .long   0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5
code_past_data:
        ret

code_dispatch:
        .cfi_startproc
        add     data_mask(%rip), %eax
        jmp     *%rax
data_mask:
        .byte   0x31, 0xc0, 0x90, 0xc3
        .cfi_endproc

code_inline_text:
        .cfi_startproc
        jmp     code_past_text
data_text:
        .byte   0x50, 0x51, 0x52, 0x53
code_past_text:
        ret
        .cfi_endproc

code_lock:
        .cfi_startproc
        je      data_unlocked
code_locked:
        lock
data_unlocked:
        incl    (%rdi)
code_after_lock:
        ret
        .cfi_endproc

code_exit:
        mov     $60, %eax
        syscall
data_after_syscall:
        .long   0, 1
code_end:
