/* gs is the program's alone, so it stays in its register while the agent runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/x86_64/segments.h"

static inline uint16_t segment_gs(void)
{
    uint16_t selector;
    __asm__ volatile("mov %%gs, %0" : "=r"(selector));
    return selector;
}

/* As in the kernel, one that cannot be loaded becomes 0. */
static inline void segment_load_gs(uint16_t selector)
{
    bool is_readable;
    __asm__ volatile("verr %1" : "=@ccz"(is_readable) : "r"(selector));
    __asm__ volatile("mov %0, %%gs" : : "r"(is_readable ? selector : 0) : "memory");
}
