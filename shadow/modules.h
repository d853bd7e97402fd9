/* The modules of the process. */
#pragma once

#include "abi/heap.h"

struct module {
    const char *path; /* "" for the executable of a dynamic program */
    uintptr_t bias;
    uintptr_t unwind_index; /* its .eh_frame_hdr, or 0 */
};

/* In a dynamic program, once its libraries are all there. */
void modules_init(void);
/* For a static program, or one whose unwind table has no index. */
void modules_describe(const struct heap_program *program);
/* Call it without the lock, unless for a report. */
bool module_find(uintptr_t address, struct module *module);
bool module_holds_both(const void *one, const void *other);

/* Round a fork, whose child would inherit the loader's lock from a thread that is searching. */
void modules_pause(void);
void modules_resume(void);
void modules_resume_in_child(void);
