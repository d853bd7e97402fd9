/* Globals have full checks in 8 modules in scope that are present at the start; in others only
 * `array[i]` is checked. Past 16 MiB of layouts, further frames and globals get weaker checks. */
#include "forkserver/process/layouts.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/search.h"
#include "base/shared_memory.h"
#include "forkserver/process/heap_setup.h"
#include "image/elf.h"
#include "image/objects/objects.h"
#include "image/unwind.h"

static int create_table(struct heap_setup *setup)
{
    setup->layouts_fd = shared_memory_create("hwcov-layouts");
    return MIN(setup->layouts_fd, 0)
               ?: shared_memory_map(setup->layouts_fd, 0, sizeof *setup->layouts,
                                    (void **)&setup->layouts);
}

int layouts_prepare(struct session *session)
{
    const struct heap_options *options = &session->target->heap;
    struct heap_setup *setup = session->heap;
    setup->checks_stack = options->stack || options->all_checks;
    setup->checks_globals = options->globals || options->all_checks;
    if ((options->stack || options->globals) && !session->context.coverage)
        log_warning_once("on native code, --stack and --globals see only what the C library's "
                         "functions access; to check every instruction they need --source soft");
    if (!setup->checks_stack && !setup->checks_globals)
        return 0;
    return create_table(setup) ?: object_store_create(&setup->objects);
}

void layouts_finish(struct session *session)
{
    struct heap_setup *setup = session->heap;
    object_store_destroy(setup->objects);
    if (setup->layouts)
        munmap(setup->layouts, sizeof *setup->layouts);
    if (setup->layouts_fd > 0)
        close(setup->layouts_fd);
}

int layouts_fd(const struct session *session)
{
    return session->heap ? session->heap->layouts_fd : 0;
}

static int add_globals(const struct heap_setup *setup, struct layout_control *control,
                       const struct placement *placement)
{
    struct range offsets;
    int result = objects_global_range(setup->objects, placement->module, &offsets);
    struct range addresses = {placement->base + offsets.start, placement->base + offsets.end};
    for (size_t i = 0; i < control->module_count; i++)
        if (control->globals[i].start == addresses.start)
            return result;
    if (offsets.end && control->module_count < LAYOUT_MODULES)
        control->globals[control->module_count++] = addresses;
    else if (offsets.end)
        log_warning_once("--globals follows pointers to the globals of %d modules, and %s is not "
                         "among them; --exclude leaves others out",
                         LAYOUT_MODULES, placement->module->name);
    return result;
}

static bool is_checked(const struct placement *placement)
{
    return placement->in_scope && placement->module &&
           strcmp(placement->module->name, HEAP_LIBRARY) != 0;
}

/* Libraries in scope may still have what it takes, so the run goes on. */
static int warn_if_futile(const struct session *session, const struct program *program)
{
    const struct heap_options *options = &session->target->heap;
    const struct module *executable = program->executable;
    listed_functions functions = {0};
    int result = options->stack ? unwind_list_functions(executable, &functions) : 0;
    bool lacks_tables = options->stack && !functions.count;
    vec_finish(&functions);
    if (result < 0)
        return result;
    if (executable->private->is_go && (options->stack || options->globals))
        log_warning_once("--stack and --globals leave out the Go code of %s, which checks its own "
                         "bounds; they need C or C++",
                         executable->path);
    else if (lacks_tables)
        log_warning_once("--stack cannot check %s: it has no unwind tables; it needs a build "
                         "with -fasynchronous-unwind-tables",
                         executable->path);
    if (options->globals && !objects_have_symbols(executable))
        log_warning_once("--globals cannot check %s, but for what it exports: it is stripped; it "
                         "needs a build with symbols, or a separate debug file",
                         executable->path);
    return 0;
}

int layouts_attach(struct session *session, struct program *program, pid_t pid, bool is_target)
{
    const struct heap_setup *setup = session->heap;
    struct layout_control *control = &program->heap.layouts;
    const struct space *space = program->spaces.items[0];
    if (!setup->objects)
        return 0;
    control->program = program->id;
    control->word_size = isa_word_size(program->isa);
    control->checks_stack = setup->checks_stack && control->marks;
    int result = is_target ? warn_if_futile(session, program) : 0;
    /* These modules are never unloaded, so nothing else comes to lie at their addresses. */
    for (size_t i = 0; result == 0 && setup->checks_globals && i < space_count(space); i++)
        if (is_checked(space_at(space, i)))
            result = add_globals(setup, control, space_at(space, i));
    process_write(pid, program->heap_address + offsetof(struct heap_control, layouts), control,
                  sizeof *control);
    return result;
}

void layouts_configure(const struct session *session, struct translator_config *config)
{
    if (!session->heap)
        return;
    config->objects = session->heap->objects;
    config->checks_globals = session->heap->checks_globals;
}

static int describe_page(const struct heap_setup *setup, const struct space *space, uint64_t start,
                         object_list *objects)
{
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        uint64_t offset = start - placement->base;
        if (!is_checked(placement) || offset >= placement->module->extent)
            continue;
        int result = objects_list_globals(setup->objects, placement->module,
                                          (struct range){offset, offset + LAYOUT_PAGE}, objects);
        vec_each (object, objects)
            object->start += (int64_t)placement->base;
        return result;
    }
    return 0;
}

/* A call may be the last instruction of its function. */
static int find_function(const struct heap_setup *setup, const struct placement *placement,
                         struct layout_entry *entry, const struct function_facts **found)
{
    uint64_t offset = entry->key - placement->base;
    int result = objects_of_function(setup->objects, placement->module, offset - 1,
                                     is_checked(placement), found);
    const struct function_facts *facts = *found;
    size_t index = facts ? vec_partition(&facts->returns, at, *at < offset) : 0;
    entry->follows_call =
        facts && index < facts->returns.count && facts->returns.items[index] == offset;
    if (result < 0 || entry->follows_call)
        return result;
    return objects_of_function(setup->objects, placement->module, offset, is_checked(placement),
                               found);
}

static int describe_frame(const struct heap_setup *setup, const struct space *space,
                          struct layout_entry *entry, object_list *objects)
{
    const struct placement *placement = space_find(space, entry->key - 1);
    const struct function_facts *facts = NULL;
    if (!placement || !placement->module ||
        space_read(space, entry->key - sizeof entry->code, (uint8_t *)&entry->code,
                   sizeof entry->code) != sizeof entry->code)
        return 0;
    int result = find_function(setup, placement, entry, &facts);
    if (result < 0 || !facts)
        return result;
    uint64_t offset = entry->key - placement->base;
    entry->rule = objects_frame_rule(facts, offset - entry->follows_call);
    vec_each (passed, &facts->passed)
        if (passed->return_offset == offset)
            entry->arguments[passed->argument] = passed->member;
    vec_each (local, &facts->locals)
        result = result ?: vec_push(objects, *local);
    return result;
}

static void publish(struct session *session, struct layout_entry *entry, const object_list *objects)
{
    struct layout_table *table = session->heap->layouts;
    size_t at = session->heap->layouts_size ?: sizeof(uint64_t);
    size_t size = sizeof *entry + objects->count * sizeof *objects->items;
    if (size > LAYOUT_STORAGE - at) {
        table->is_full = true;
        log_warning_once("--stack and --globals have filled their %d MiB of layouts, so further "
                         "frames and globals get weaker checks; --exclude leaves modules out",
                         (int)(LAYOUT_STORAGE / MIB));
        return;
    }
    uint32_t *slot = &table->slots[layout_slot(entry->key)];
    entry->next = *slot;
    entry->count = objects->count;
    memcpy(table->storage + at, entry, sizeof *entry);
    if (objects->count)
        memcpy(table->storage + at + sizeof *entry, objects->items, size - sizeof *entry);
    __atomic_store_n(slot, at, __ATOMIC_RELEASE);
    session->heap->layouts_size = at + size;
}

int layouts_add(struct session *session, const struct program *program, uint32_t space,
                uint64_t key)
{
    const struct heap_setup *setup = session->heap;
    if (!setup || !setup->objects)
        return 0;
    struct layout_entry entry = {key, program->id};
    object_list objects = {0};
    const struct space *code = program->spaces.items[space];
    int result =
        key & LAYOUT_OF_GLOBALS
            ? describe_page(setup, code, (key & ~LAYOUT_OF_GLOBALS) * LAYOUT_PAGE, &objects)
            : describe_frame(setup, code, &entry, &objects);
    if (result == 0)
        publish(session, &entry, &objects);
    vec_finish(&objects);
    return result;
}
