/* An agent's ELF image, as data of the supervisor. */
        .section .rodata
        .balign 16
        .globl IMAGE_NAME
        .hidden IMAGE_NAME
IMAGE_NAME:
        .incbin IMAGE_PATH

        .section .note.GNU-stack, "", %progbits
