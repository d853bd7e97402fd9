/* How a test program tells a value, and its label. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Prints the value, and makes two events of allocation: its number, and then itself if it has a
 * label. Each place that calls this may do so once. */
void show(const char *name, uint64_t value);
/* Comes first. Gives a byte that has a label, for the numbers. */
void show_begin(uint8_t labelled);
/* Reads all of standard input, and calls that. */
void show_read(void *input, size_t size);

#define SHOW(expression) show(#expression, (uint64_t)(expression))
