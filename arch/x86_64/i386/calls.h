/* What the parts of i386's system call layer share. arch/compat.h tells what it is for.
 *
 *     table.c    a row for each call        layouts.c   structs, both ways
 *     convert.c  what a row leads to        messages.c  struct msghdr, and control messages
 *     adapters.c calls that take more       kernel.c    the choice of int 0x80 */
#pragma once

#include "arch/compat.h"
#include "arch/x86_64/i386/numbers.h"

enum layout {
    LAYOUT_LONG,
    LAYOUT_TIME,   /* struct timespec or timeval, of two longs */
    LAYOUT_TIME64, /* struct timespec, with 64 bits for the seconds */
    LAYOUT_TWO_TIMES,
    LAYOUT_TWO_TIMES64,
    LAYOUT_TIMEX,
    LAYOUT_USAGE,
    LAYOUT_LIMIT,
    LAYOUT_OLD_LIMIT,
    LAYOUT_SYSINFO,
    LAYOUT_STAT,
    LAYOUT_STAT64,
    LAYOUT_LOCK,
    LAYOUT_LOCK64,
    LAYOUT_FILTER,
    LAYOUT_ACTION,
    LAYOUT_OLD_ACTION,
    LAYOUT_OLD_MASK,
    LAYOUT_MASK_HOLDER,
    LAYOUT_STACK,
    LAYOUT_EVENT,
    LAYOUT_SIGINFO,
    LAYOUT_CHILD_INFO, /* the part of siginfo that waitid writes */
    LAYOUTS,
};

enum {
    LARGEST_NARROW_LAYOUT = 128,
    MMAP2_OFFSET_BITS = 12,
};

/* How the 64-bit call gets an argument. */
enum argument_kind {
    WORD,
    SIGNED,
    PAIR,           /* this register and the next are its halves */
    VECTOR,         /* of struct iovec, and the next register is their number */
    DESCRIPTOR_SET, /* and the first argument is their number */
    ZERO,           /* this takes no register, */
    MASK_SIZE,      /* nor does this */
    /* Or else it points to a struct, and the lower bits are its layout. */
    IS_READ = 0x40,
    IS_WRITTEN = 0x80,
};

#define IN(layout) (IS_READ | LAYOUT_##layout)
#define OUT(layout) (IS_WRITTEN | LAYOUT_##layout)
#define IN_OUT(layout) (IS_READ | IS_WRITTEN | LAYOUT_##layout)

enum route {
    ROUTE_UNLISTED,
    ROUTE_WIDE,
    ROUTE_INT_80,
};

/* It gets the call that the row's arguments lead to. Gives 0 or an error. */
typedef long call_adapter(struct compat_call *compat, struct syscall *call);

struct i386_row {
    uint8_t route;
    int16_t wide_number;
    uint8_t arguments[SYSCALL_ARGUMENTS];
    call_adapter *adapt;
};

/* Every number has one. */
struct i386_row i386_row(long number);

/* ---- convert.c ---- */

/* No 32-bit process has memory there. It stands for a pointer that has faulted, so that the call
 * itself decides which of its errors comes first. */
#define FAULTING_ADDRESS (1ULL << 40)

/* Zeroed. NULL if the area is used up. */
void *convert_take(struct compat_call *compat, size_t size);
/* These give the address of the wide copy. */
uint64_t convert_struct(struct compat_call *compat, uint64_t address, uint8_t kind);
uint64_t convert_vector(struct compat_call *compat, uint64_t address, uint64_t count);
/* Writes to the program, as the kernel would have. False on a fault. */
bool convert_give(uint64_t address, const void *value, size_t size);

/* ---- layouts.c ---- */

struct layout_sizes {
    size_t narrow, wide;
};

struct layout_sizes layout_measure(enum layout layout);
void layout_widen(enum layout layout, void *wide, const void *narrow);
/* False if the call is to fail because a value does not fit. */
bool layout_narrow(enum layout layout, void *narrow, const void *wide);
/* The struct has been given to the program at `address`. */
void layout_note_given(enum layout layout, uint64_t address, const void *wide);

/* ---- messages.c and adapters.c ---- */

call_adapter adapt_messages;
call_adapter adapt_fcntl, adapt_futex, adapt_futex_time64, adapt_getdents, adapt_ipc;
call_adapter adapt_llseek, adapt_mmap2, adapt_old_mmap, adapt_old_select, adapt_prctl;
call_adapter adapt_open, adapt_seccomp, adapt_setsockopt, adapt_socketcall;
call_adapter adapt_sgetmask, adapt_signal, adapt_sigpending, adapt_sigprocmask, adapt_sigsuspend;
call_adapter adapt_ssetmask;
