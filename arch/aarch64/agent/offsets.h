/* Layouts, for assembly. machine.c checks these. */
#pragma once

#define HEAD_STACK 288
#define HEAD_PENDING 308
#define FRAME_MASK 168
#define REASON_RESUME 0
#define RESULT_RESTART (-512)
