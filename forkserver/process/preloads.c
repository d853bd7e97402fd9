#include "forkserver/process/preloads.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/initial_stack.h"

#define PRELOAD "LD_PRELOAD="

static bool is_foreign(const struct module *module, const char *name, enum isa isa)
{
    return module && module->isa != isa && strcmp(module->path, name) == 0;
}

/* What is to take the place of one library: itself, another, or "". */
static const char *adapt_name(struct session *session, const struct tracee *tracee,
                              const char *name)
{
    const char *path = sysroot_within(SYSROOT_ESCAPE, name) ?: name;
    const char *checker = heap_adapt_preload(session, tracee, path);
    if (checker)
        return strcmp(checker, path) == 0 ? name : checker;
    vec_each (replacement, &session->replacements)
        if (is_foreign(replacement->home, path, tracee->isa))
            return "";
    return is_foreign(session->hook, path, tracee->isa) ? "" : name;
}

/* Gives 1 with a new variable, or 0 if it stays. */
static int adapt_variable(struct session *session, const struct tracee *tracee, char *list,
                          char **variable)
{
    const char *sysroot = tracee->sysroot.current.view.folder;
    bool is_changed = false;
    *variable = text_format(PRELOAD);
    for (char *name; *variable && (name = strsep(&list, ": "));) {
        const char *adapted = adapt_name(session, tracee, name);
        char *before = *variable;
        is_changed |= adapted != name;
        if (!*adapted)
            continue;
        *variable = text_format("%s%s%s%s", before, before[strlen(PRELOAD)] ? ":" : "",
                                adapted != name && *sysroot ? SYSROOT_ESCAPE : "", adapted);
        free(before);
    }
    return *variable ? is_changed : -ERROR_MEMORY;
}

static int set_variable(struct tracee *tracee, struct initial_stack *stack, uint64_t *variable,
                        const char *text)
{
    int result = initial_stack_add_text(stack, text, variable)
                     ?: initial_stack_write(stack, cpu_sp(&tracee->cpu));
    if (result == 0 && !host_set_registers(tracee->tid, &tracee->cpu))
        return fail_errno("cannot change the program's environment");
    return result;
}

static int adapt_stack(struct session *session, struct tracee *tracee, struct initial_stack *stack)
{
    char text[4 * PATH_MAX], *adapted = NULL;
    vec_each (variable, &stack->variables) {
        text[process_read(tracee->tid, *variable, text, strlen(PRELOAD))] = '\0';
        if (strcmp(text, PRELOAD) != 0)
            continue;
        text[process_read(tracee->tid, *variable, text, sizeof text - 1)] = '\0';
        pthread_mutex_lock(&session->lock);
        int result = adapt_variable(session, tracee, text + strlen(PRELOAD), &adapted);
        pthread_mutex_unlock(&session->lock);
        if (result > 0)
            result = set_variable(tracee, stack, variable, adapted);
        free(adapted);
        return result;
    }
    return 0;
}

int preloads_adapt(struct session *session, struct tracee *tracee)
{
    if (!session->heap && !session->hook && !session->replacements.count)
        return 0;
    struct initial_stack stack;
    int result =
        initial_stack_init(&stack, tracee->tid, *cpu_sp(&tracee->cpu), isa_word_size(tracee->isa));
    result = result ?: adapt_stack(session, tracee, &stack);
    initial_stack_finish(&stack);
    return result;
}
