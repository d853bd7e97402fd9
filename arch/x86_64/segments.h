/* Linux's selectors for user code, and the prefixes that choose a segment or a size. Also for
 * assembly. */
#pragma once

#define PREFIX_DS 0x3e /* changes nothing, in either mode */
#define PREFIX_FS 0x64
#define PREFIX_GS 0x65
#define PREFIX_OPERAND_SIZE 0x66
#define PREFIX_ADDRESS_SIZE 0x67

#define SEGMENT_CODE_32 0x23
#define SEGMENT_DATA 0x2b
#define SEGMENT_CODE_64 0x33

/* In a 32-bit program, fs leads to the thread's head by the last of the three descriptors that
 * set_thread_area() gives out. A base without a selector would not last, as setcontext() loads fs.
 */
#define HEAD_DESCRIPTOR 14
#define SEGMENT_HEAD (HEAD_DESCRIPTOR * 8 + 3)
