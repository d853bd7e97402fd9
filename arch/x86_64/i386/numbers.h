/* The system call numbers of i386. The kernel's header gives them the names of the 64-bit ones. */
#pragma once

#include <sys/syscall.h>

enum {
#define I386_CALL(name, number, namesake) I386_##name = (number),
#include "arch/x86_64/i386_calls.h"
#undef I386_CALL
};
