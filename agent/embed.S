/* The agent's ELF image, as data of the supervisor. */
        .section .rodata
        .balign 16
        .globl agent_image_start, agent_image_end
        .hidden agent_image_start, agent_image_end
agent_image_start:
        .incbin AGENT_IMAGE_PATH
agent_image_end:

        .section .note.GNU-stack, "", %progbits
