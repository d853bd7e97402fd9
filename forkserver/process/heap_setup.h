/* What the files behind heap.h share. */
#pragma once

#include <limits.h>

#include "forkserver/process/state.h"

#define CANNOT_CHECK "--heap cannot check %s: "

/* One --allocator. */
struct private_function {
    struct location location;
    struct heap_signature signature;
    bool was_found;
};

/* The checker, for programs of one width. */
struct heap_library {
    const struct module *module; /* NULL if it is not installed */
    char name[PATH_MAX];         /* by which it is preloaded */
    int fd;                      /* or 0 */
};

struct heap_setup {
    struct heap_library wide, narrow;
    const struct module *library; /* of the program being entered; or NULL */
    bool checks_heap, checks_stack, checks_globals;
    struct object_store *objects; /* for the last two; or NULL */
    struct layout_table *layouts; /* likewise; shared with the target */
    int layouts_fd;               /* or 0 */
    size_t layouts_size;          /* of the table's storage, what is in use */
    char *settings;
    uint64_t mapped_base; /* of the library in the program being entered, if hwcov has mapped it */
    struct private_function allocators[HEAP_ALLOCATORS];
    size_t allocator_count;
    struct unwinder *unwinder; /* or NULL, until a report needs names */
};

/* ---- heap_static.c ---- */

/* Fails unless the checker can take over the allocator of this static program. */
int heap_static_check(const struct heap_setup *setup, const struct module *executable);
/* Does what no loader has done by the entry point: binds the library, and starts it. */
int heap_start_late(const struct heap_setup *setup, struct program *program, struct tracee *tracee);
/* Adds a redirect for each function of the program's C library that the checker replaces. */
int heap_static_redirect(struct program *program, pid_t pid);

/* ---- heap_private.c ---- */

int heap_private_parse(struct heap_setup *setup, const text_list *texts);
/* Adds their redirects. `base` is the library's. */
int heap_private_redirect(struct heap_setup *setup, struct program *program, pid_t pid,
                          uint64_t base, bool is_target);
