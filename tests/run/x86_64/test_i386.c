/* Every source against native runs and single-stepping, on 32-bit programs. */
#include "tests/run/agreement.h"

AGREES(i386, pie, "i386/branches", 7)
AGREES(i386, static_glibc, "i386/branches-static", 7)
AGREES(i386, coroutines, "i386/coroutines", 0)
AGREES(i386, threads, "i386/threads", 0)
AGREES(i386, null_call, "i386/crash null-call", 128 + SIGSEGV)
