/* --sysroot, from just before an exec to the entry point.
 *
 * The kernel would look for a program's loader, or a script's interpreter, on the machine. So the
 * tracer has it start the sysroot's loader instead, maps the program beside that, and changes the
 * stack to what the kernel would have left. No loader can tell the difference. The paths that the
 * loader and the constructors name are changed as they enter the kernel. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "abi/sysroot.h"
#include "arch/host.h"

enum {
    SCRIPT_LINE_SIZE = 256, /* as much as the kernel reads */
};

/* What an exec is to start. */
struct sysroot_start {
    struct sysroot_view view;
    char name[PATH_MAX]; /* as the exec has given it */
    /* Of a script; else empty. */
    char interpreter[SCRIPT_LINE_SIZE], argument[SCRIPT_LINE_SIZE];
};

struct sysroot_tracer {
    const char *folder; /* NULL without the option */
    bool is_watching;   /* the tracee stops at each system call */
    bool has_started;   /* a program, since it was seized */
    bool is_pending;    /* `current` is yet to be completed, at the first instruction */
    struct sysroot_start current, next;
    /* The call under way, if its path is changed. */
    struct {
        bool is_changed;
        unsigned index;
        uint64_t arguments[6];
        bool tells_program;
    } call;
};

struct tracee;

/* sysroot_calls.c */
/* For a tracee that has been seized, and has not been told to go on. `is_inside` says whether the
 * program that is about to call exec is the sysroot's. */
int sysroot_watch(struct tracee *tracee, const char *folder, bool is_inside);
/* At each stop before or after a system call. */
void sysroot_step(struct tracee *tracee);

/* sysroot_exec.c */
/* Fills `next`, for an exec of `name` from `directory`, and gives the file for the kernel. */
void sysroot_plan_exec(struct tracee *tracee, const char *directory, const char *name,
                       char started[PATH_MAX]);
/* Once the kernel has done that. */
void sysroot_note_exec(struct sysroot_tracer *tracer);
/* With `is_pending`, at the first instruction. It may change the tracee's `entry` and `cpu`. */
int sysroot_complete_exec(struct tracee *tracee);
