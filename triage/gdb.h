/* Runs gdb on a process that stands at its fault. */
#pragma once

#include "triage/crash.h"

/* All borrowed. */
struct gdb_options {
    const char *sysroot; /* or NULL */
    text_list program;   /* gdb and its own options */
    text_list commands;  /* to run once it is at the fault */
    bool is_batch;
    const struct crash *crash; /* of an earlier run, with the same addresses */
    /* For gdb's `run`, which starts the program afresh and without hwcov. NULL if it cannot. */
    const struct target *target;
    const char *input_path;
};

/* Waits for it. Sets `status` as waitpid() does. */
int gdb_attach(const struct gdb_options *options, const struct runner_crash *stop, int *status);
