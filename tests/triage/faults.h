/* A program and its library with planted faults. An input is searched for "!" and a letter, which
 * picks the fault; what follows is its argument. Each "(" before that adds a level of recursion.
 * Built with FIXED, the faults N, A and O are gone, and all code has moved. */
#pragma once

#include <stddef.h>

#define FAULT __attribute__((noinline, used))
/* Keeps the compiler from seeing through a fault, or making a tail call of it. */
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")
#define HIDE(value) __asm__ volatile("" : "+r"(value))

#ifdef FIXED
#define IS_FIXED 1
__asm__(".text\n.skip 1232");
#else
#define IS_FIXED 0
#endif

void write_null(void);
void overflow_heap(size_t extra);
