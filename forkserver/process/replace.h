/* --replace: from the option's text to the redirects of each program. */
#pragma once

#include "forkserver/process/environment.h"
#include "forkserver/process/program.h"
#include "forkserver/process/tracee.h"

struct replacement {
    const char *text; /* borrowed */
    struct location location;
    const struct module *home; /* NULL for return:N */
    uint64_t value;            /* N, or the offset of the function in `home` */
    uint64_t original;         /* the offset there of its pointer to the original, or 0 */
    uint64_t base;             /* of `home` in the program being entered, if hwcov has mapped it */
    bool was_found;
};

typedef VEC(struct replacement) replacement_list;

/* Opens the shared objects, which are then preloaded, and never in scope. */
int replace_init(replacement_list *list, const text_list *texts, struct program_context *context,
                 struct environment *environment);
void replace_finish(replacement_list *list);
/* A new string: the option's text with its file made absolute. */
char *replace_absolute(const char *text);

/* Before a program's loader runs: tells the tracer of those that constructors get too. */
int replace_list_early(const replacement_list *list, struct tracee *tracee);
/* Before a program's mappings are read: maps the objects that no loader has brought in. */
int replace_load(replacement_list *list, struct tracee *tracee);
/* Once its code is known: adds its redirects. `target` is the executable that addresses refer to.
 */
int replace_attach(replacement_list *list, struct program *program, struct process_view *process,
                   const struct module *target);
/* Fails if a function is in none of the modules seen so far. */
int replace_check_found(const replacement_list *list, const struct program *program);
