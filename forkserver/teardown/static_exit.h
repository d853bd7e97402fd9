/* Finds exit() in a static program that has no symbol for it. */
#pragma once

#include "forkserver/teardown/rehearsal.h"

/* Sets `offset` if this input ends the program through exit(). */
int static_exit_find(struct rehearsal *rehearsal, const void *input, size_t size, uint64_t *offset);
