#pragma once

#include <execinfo.h>

/* pthread_exit would load it beside other threads, where the stepper has to take every step. */
static inline void load_unwinder(void)
{
    void *frame;
    backtrace(&frame, 1);
}
