/* All that the checker takes from the program's C library, beside the functions that it replaces.
 * Any of it may be missing, and a static program's loader functions are not to be called. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

int __cxa_atexit(void (*function)(void *), void *argument, void *module);
void _dl_non_dynamic_init(void); /* tells a static glibc */

#pragma weak __ctype_get_mb_cur_max
#pragma weak __cxa_atexit
#pragma weak __errno_location
#pragma weak _dl_non_dynamic_init
#pragma weak _r_debug
#pragma weak dl_iterate_phdr
#pragma weak dladdr
#pragma weak dladdr1
#pragma weak dlerror
#pragma weak dlsym
#pragma weak dlvsym
#pragma weak environ
#pragma weak fflush
#pragma weak getauxval
#pragma weak getcontext
#pragma weak gnu_get_libc_version
#pragma weak makecontext
#pragma weak open_wmemstream
#pragma weak stderr
#pragma weak swapcontext

/* Compilers take the address of a declared name for granted. */
#define LIBC_HAS(name)                  \
    ({                                  \
        const void *address_ = &(name); \
        __asm__("" : "+r"(address_));   \
        address_ != NULL;               \
    })

static inline void libc_set_errno(int number)
{
    if (LIBC_HAS(__errno_location))
        errno = number;
}
