/* Layouts, for assembly. machine.c checks these. */
#pragma once

#define HEAD_NEXT 272
#define HEAD_STACK 288
#define HEAD_PENDING 308
#define FRAME_MASK 168
#define REASON_RESUME 0
#define RESULT_RESTART (-512)
#define HEAD_SP 248
#define HEAD_FLAGS 264
#define HEAD_ABOVE_SIGNAL_STACK 0x10000
#define REASON_SYSCALL 1
#define OWN_MARK_HIGH 0xe877
#define OWN_MARK_LOW 0x6376
/* What the stub of a patched call takes of the stack. It spares the word that Go keeps below sp. */
#define PATCH_FRAME 96
