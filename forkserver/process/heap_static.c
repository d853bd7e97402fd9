/* The heap checker in a program that has no loader.
 *
 * There, new and delete count as malloc and free, so mismatches are not reported. printf, sscanf
 * and strtok are checked by the functions that they call. Under pt and etm, each call of a
 * redirected function costs a signal, but for glibc's string functions. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "forkserver/process/heap_setup.h"
#include "forkserver/process/loader.h"
#include "image/code.h"
#include "image/elf.h"
#include "image/symbols.h"

enum {
    MAX_NAME = 64
};

/* A program may have functions of its own by these names, with any meaning. */
static const struct symbol *find_in_libc(const struct module *executable, const char *name)
{
    const struct symbol *symbol = symbols_find(executable, name);
    return symbol && symbol->is_function && symbol->offset >= code_runtime_start(executable)
               ? symbol
               : NULL;
}

int heap_static_check(const struct heap_setup *setup, const struct module *executable)
{
    if (setup->allocator_count || find_in_libc(executable, "malloc"))
        return 0;
    if (symbols_find(executable, "malloc"))
        return fail(ERROR_UNSUPPORTED,
                    CANNOT_CHECK "it is static, and has an allocator of its own; name each of its "
                                 "functions, as in --allocator malloc=malloc --allocator free=free",
                    executable->path);
    return fail(ERROR_UNSUPPORTED,
                CANNOT_CHECK "it is static, and has no symbol malloc; use a build with symbols, or "
                             "give the addresses of its allocator's functions with --allocator",
                executable->path);
}

static uint64_t find_unwind_table(const struct module *module)
{
    struct range addresses;
    pthread_mutex_lock(&module->private->lock);
    bool is_there = code_find_section(module->private->elf, ".eh_frame", &addresses);
    pthread_mutex_unlock(&module->private->lock);
    return is_there ? addresses.start - module->link_base : 0;
}

/* Where the C library's start is unknown, any code may be its. */
static void describe(const struct heap_setup *setup, const struct program *program,
                     struct heap_program *described)
{
    const struct module *module = program->executable;
    uint64_t base = space_find(program->spaces.items[0], program->entry)->base;
    uint64_t libc = code_runtime_start(module), index = module->private->eh_frame_header;
    uint64_t table = find_unwind_table(module);
    *described = (struct heap_program){
        .addresses = {base, base + module->extent},
        .bias = base - module->link_base,
        .unwind_index = index ? base + index : 0,
        .unwind_table = table ? base + table : 0,
        .page_size = getpagesize(),
        .libc = {libc == UINT64_MAX ? base : base + libc, base + module->extent},
        .has_libc = libc != UINT64_MAX,
    };
    _Static_assert(sizeof described->path >= PATH_MAX, "realpath() may fill so much");
    if (!realpath(module->path, described->path))
        snprintf(described->path, sizeof described->path, "%s", module->path);
    snprintf(described->library, sizeof described->library, "%s", setup->library->path);
    snprintf(described->settings, sizeof described->settings, "%s", setup->settings);
}

int heap_start_late(const struct heap_setup *setup, struct program *program, struct tracee *tracee)
{
    struct heap_program described;
    if (strlen(setup->settings) >= sizeof described.settings)
        return fail(ERROR_LIMIT, HEAP_OPTIONS_VARIABLE " may have up to %d bytes", HEAP_PATH_SIZE);
    describe(setup, program, &described);
    uint64_t function = 0;
    int result = setup->mapped_base
                     ? loader_link(program, tracee->tid, setup->library, setup->mapped_base)
                     : 0;
    size_t field = setup->mapped_base ? offsetof(struct heap_control, start_static)
                                      : offsetof(struct heap_control, start_dynamic);
    process_read(tracee->tid, program->heap_address + field, &function, sizeof function);
    return result ?: tracee_call(tracee, function, &described, sizeof described);
}

static int redirect_function(struct program *program, pid_t pid, uint64_t address,
                             enum heap_reach wanted)
{
    struct heap_function function = {0};
    char name[MAX_NAME] = "";
    process_read(pid, address, &function, sizeof function);
    if (function.reach != wanted)
        return 0;
    process_read(pid, function.name, name, sizeof name - 1);
    const struct symbol *symbol = find_in_libc(
        program->executable, name + (wanted == HEAP_IF_STATIC ? strlen(HEAP_OWN_PREFIX) : 0));
    if (!symbol)
        return 0;
    return vec_push(
        &program->probes.redirects,
        ((struct redirect){"--heap", .module = program->executable, .offset = symbol->offset,
                           .is_resolver = symbol->is_resolver, .destination = function.replacement,
                           .original = address + offsetof(struct heap_function, original)}));
}

int heap_static_redirect(struct program *program, pid_t pid)
{
    static const enum heap_reach order[] = {HEAP_IF_STATIC, HEAP_EVERYWHERE, HEAP_UNLESS_ALIASED};
    struct range table = {program->heap.functions, program->heap.functions_end};
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        for (uint64_t at = table.start; result == 0 && at < table.end;
             at += sizeof(struct heap_function))
            result = redirect_function(program, pid, at, order[i]);
    return result;
}
