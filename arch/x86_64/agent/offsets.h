/* struct thread_head, for assembly. machine.c checks these. */
#pragma once

#define HEAD_FLAGS 128
#define HEAD_PC 136
#define HEAD_NEXT 144
#define HEAD_STACK 160
#define HEAD_SELF 168
#define HEAD_PENDING 180
#define REASON_RESUME 0
#define REASON_CALL_DONE 13
#define RESULT_RESTART (-512)
