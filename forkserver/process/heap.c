#include "forkserver/process/heap.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/installed.h"
#include "base/text.h"
#include "config.h"
#include "forkserver/process/heap_setup.h"
#include "forkserver/process/layouts.h"
#include "forkserver/process/loader.h"
#include "forkserver/stack/unwind.h"
#include "image/dynamic.h"
#include "image/elf.h"
#include "image/starter.h"
#include "image/symbols.h"

static int refuse_own_allocator(const struct module *executable)
{
    return fail(ERROR_UNSUPPORTED,
                CANNOT_CHECK "it has an allocator of its own; name each of its functions, as in "
                             "--allocator malloc=malloc --allocator free=free",
                executable->path);
}

/* Fails for a program that does not start with the library preloaded. */
static int check_runtime(const struct module *executable)
{
    static const char *const sanitizers[] = {"__asan_init", "__hwasan_init", "__lsan_init",
                                             "__msan_init", "__tsan_init"};
    for (size_t i = 0; i < COUNT_OF(sanitizers); i++)
        if (dynamic_imports(executable, sanitizers[i]) || symbols_find(executable, sanitizers[i]))
            return fail(ERROR_UNSUPPORTED,
                        CANNOT_CHECK "it is built with a sanitizer, which has its own allocator; "
                                     "leave --heap out, and --stack and --globals too",
                        executable->path);
    return 0;
}

static int check_executable(const struct heap_setup *setup, const struct module *executable)
{
    /* What it holds is checked at its entry point. */
    if (starter_is_packer(executable))
        return 0;
    int result = check_runtime(executable);
    if (!setup->checks_heap)
        return result;
    if (result < 0 || !executable->interpreter)
        return result ?: heap_static_check(setup, executable);
    /* An exported malloc may pass its calls on. The checker finds that out when it starts. */
    bool hides_malloc =
        symbols_find(executable, "malloc") && !dynamic_exports(executable, "malloc");
    return hides_malloc && !setup->allocator_count ? refuse_own_allocator(executable) : 0;
}

static struct heap_library *library_for(struct heap_setup *setup, enum isa isa)
{
    return isa == ISA_X86_32 ? &setup->narrow : &setup->wide;
}

/* The loader splits its list at spaces and colons, so such a path goes by descriptor. */
static int open_library(struct session *session, const char *name, struct heap_library *library)
{
    char *path = installed_find("shadow", name);
    if (!path)
        return 0;
    int result = module_store_open(session->context.modules, path, &library->module);
    snprintf(library->name, sizeof library->name, "%s", path);
    if (result == 0 && strpbrk(path, " :")) {
        library->fd = open(path, O_RDONLY | O_CLOEXEC);
        result = library->fd < 0 ? fail_errno("cannot open %s", path) : 0;
        snprintf(library->name, sizeof library->name, "/proc/%d/fd/%d", getpid(), library->fd);
    }
    free(path);
    return result;
}

static int refuse_missing_library(enum isa isa)
{
    return isa == ISA_X86_32
               ? fail(ERROR_UNSUPPORTED, "--heap needs " I386_FOLDER HEAP_LIBRARY " for a 32-bit "
                                         "program, which is not in " HWCOV_FOLDER "; " I386_REMEDY)
               : fail(ERROR_SYSTEM, "--heap needs " HEAP_LIBRARY ", which is not in " HWCOV_FOLDER
                                    "; install hwcov again");
}

/* The user's own settings come later, and so prevail; but the source decides on guards. Triage
 * sees the use of a null pointer by itself, and its stores have such crashes under that name. */
static int pass_settings(struct session *session)
{
    const struct heap_options *heap = &session->target->heap;
    const char *users = environment_take(&session->environment, HEAP_OPTIONS_VARIABLE);
    char *settings = session->heap->settings = text_format(
        "stacks=%s,symbolize=%d,stack=%d,%s%s%s%s%s%s", heap->full_stacks ? "full" : "sites",
        heap->symbolize, session->heap->checks_stack,
        session->options->on_crash ? "oversized=0," : "", users, heap->leaks ? ",leaks=1" : "",
        heap->allocators.count ? ",private=1" : "",
        session->context.coverage ? ",guards=inline" : "",
        session->heap->checks_heap ? "" : ",heap=0,overlap=0,oversized=0");
    return settings ? environment_add(&session->environment,
                                      text_format(HEAP_OPTIONS_VARIABLE "=%s", settings))
                    : fail_memory();
}

/* Go code checks its own bounds, so there the heap is all that can be checked. */
static int choose_checks(struct heap_setup *setup, const struct heap_options *options,
                         const struct module *executable)
{
    setup->checks_heap = heap_is_wanted(options) || options->all_checks;
    int result = check_executable(setup, executable);
    if (result == 0 || heap_is_wanted(options) || executable->private->is_go ||
        check_runtime(executable) < 0)
        return result;
    log_info_once("going on without the heap checker: %s", error_message());
    setup->checks_heap = false;
    return 0;
}

int heap_prepare(struct session *session, const struct module *executable)
{
    if (!checker_is_wanted(&session->target->heap))
        return 0;
    if (session->target->heap.uninit && executable->isa == ISA_X86_32)
        return fail(ERROR_UNSUPPORTED,
                    "--uninit needs more addresses than a 32-bit program has; --heap works there");
    struct heap_setup *setup = session->heap = calloc(1, sizeof *setup);
    if (!setup)
        return fail_memory();
    int result = heap_private_parse(setup, &session->target->heap.allocators);
    result = result ?: choose_checks(setup, &session->target->heap, executable);
    result = result ?: layouts_prepare(session);
    session->stats->lacks_heap = !setup->checks_heap;
    result = result ?: open_library(session, HEAP_LIBRARY, &setup->wide);
    result = result ?: open_library(session, I386_FOLDER HEAP_LIBRARY, &setup->narrow);
    const struct heap_library *library = library_for(setup, executable->isa);
    if (result == 0 && !library->module)
        return refuse_missing_library(executable->isa);
    result = result ?: environment_preload(&session->environment, library->name);
    return result ?: pass_settings(session);
}

void heap_finish(struct session *session)
{
    struct heap_setup *setup = session->heap;
    if (!setup)
        return;
    if (setup->wide.fd > 0)
        close(setup->wide.fd);
    if (setup->narrow.fd > 0)
        close(setup->narrow.fd);
    for (size_t i = 0; i < setup->allocator_count; i++)
        location_finish(&setup->allocators[i].location);
    unwinder_destroy(setup->unwinder);
    layouts_finish(session);
    free(setup->settings);
    free(setup);
    session->heap = NULL;
}

/* The file that the exec has named, or NULL. Needs the session's lock. */
static const struct module *started_file(struct session *session, const struct tracee *tracee)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", tracee->tid);
    const char *beside_loader = tracee->sysroot.current.view.program;
    char *path = realpath(*beside_loader ? beside_loader : link, NULL);
    const struct module *module;
    bool is_open = path && module_store_open(session->context.modules, path, &module) == 0;
    free(path);
    return is_open ? module : NULL;
}

const char *heap_adapt_preload(struct session *session, const struct tracee *tracee,
                               const char *name)
{
    struct heap_setup *setup = session->heap;
    if (!setup || !*name ||
        (strcmp(name, setup->wide.name) != 0 && strcmp(name, setup->narrow.name) != 0))
        return NULL;
    const struct module *executable = started_file(session, tracee);
    bool is_killed = executable && executable->interpreter && check_runtime(executable) < 0;
    return is_killed ? "" : library_for(setup, tracee->isa)->name;
}

static bool read_control(const struct program *program, pid_t pid, struct heap_control *control)
{
    return process_read(pid, program->heap_address, control, sizeof *control) == sizeof *control;
}

int heap_load(struct session *session, struct tracee *tracee)
{
    struct heap_setup *setup = session->heap;
    if (!setup)
        return 0;
    setup->mapped_base = 0;
    setup->library = library_for(setup, tracee->isa)->module;
    const struct module *file = started_file(session, tracee);
    if (!setup->library || !file || file->interpreter || check_executable(setup, file) < 0)
        return 0;
    /* A packer may have brought in a dynamic program. */
    struct mappings mappings = {0};
    int result = mappings_init(&mappings, tracee->tid);
    bool is_mapped = false;
    vec_each (mapping, &mappings.list)
        is_mapped |= strcmp(text_base_name(mapping->path), HEAP_LIBRARY) == 0;
    mappings_finish(&mappings);
    return result || is_mapped ? result : loader_map(tracee, setup->library, &setup->mapped_base);
}

static const struct placement *find_library(const struct space *space)
{
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (placement->module && strcmp(placement->module->name, HEAP_LIBRARY) == 0)
            return placement;
    }
    return NULL;
}

static int confirm(const struct heap_setup *setup, struct program *program, struct tracee *tracee)
{
    const struct module *executable = program->executable;
    const struct heap_control *control = &program->heap;
    const struct placement *library = find_library(program->spaces.items[0]);
    const struct symbol *symbol =
        library ? symbols_find(library->module, HEAP_CONTROL_SYMBOL) : NULL;
    program->heap_address = symbol ? library->base + symbol->offset : 0;
    if (!symbol || (setup->mapped_base && executable->interpreter) ||
        !read_control(program, tracee->tid, &program->heap))
        return check_executable(setup, executable)
                   ?: fail(ERROR_TARGET, CANNOT_CHECK "the loader did not preload " HEAP_LIBRARY,
                           executable->path);
    if (control->version != HEAP_CONTROL_VERSION)
        return fail(ERROR_SYSTEM, HEAP_LIBRARY " is of another version; install hwcov again");
    int result = setup->mapped_base ? check_executable(setup, executable) : 0;
    if (result == 0 && control->status == HEAP_NOT_STARTED)
        result = heap_start_late(setup, program, tracee);
    if (result < 0)
        return result;
    read_control(program, tracee->tid, &program->heap);
    if (control->status == HEAP_OWN_ALLOCATOR)
        return refuse_own_allocator(executable);
    if (control->status != HEAP_ACTIVE)
        return fail(ERROR_LIMIT, CANNOT_CHECK "it has too little address space; raise its limit",
                    executable->path);
    return 0;
}

static int redirect(struct session *session, struct program *program, struct process_view *process)
{
    struct heap_setup *setup = session->heap;
    if (!setup->allocator_count && !setup->mapped_base)
        return 0;
    int result = heap_private_redirect(setup, program, process->pid,
                                       find_library(program->spaces.items[0])->base,
                                       program->executable == session_root(session)->executable);
    /* They are found first, to prevail over those of the C library. */
    result = result ?: program_apply_redirects(program, process);
    if (result < 0 || !setup->mapped_base)
        return result;
    return heap_static_redirect(program, process->pid) ?: program_apply_redirects(program, process);
}

/* A stripped program may hide its allocator, but then it has no use for the C library's. */
static bool imports_an_allocator(const struct program *program)
{
    static const char *const names[] = {"malloc",         "calloc", "realloc", "free",
                                        "posix_memalign", "_Znwm",  "_Znam",   "_ZdlPv",
                                        "_ZdlPvm",        "_Znwj",  "_Znaj",   "_ZdlPvj"};
    const struct space *space = program->spaces.items[0];
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (!placement->in_scope && placement->module != program->executable)
            continue;
        for (size_t j = 0; j < COUNT_OF(names); j++)
            if (dynamic_imports(placement->module, names[j]))
                return true;
    }
    return dynamic_exports(program->executable, "malloc");
}

int heap_attach(struct session *session, struct program *program, struct tracee *tracee,
                struct process_view *process, struct agent_boot *boot)
{
    if (!session->heap)
        return 0;
    int result = session->heap->library ? confirm(session->heap, program, tracee)
                                        : refuse_missing_library(program->isa);
    if (result < 0) {
        program->heap_address = 0;
        if (boot->role != ROLE_DESCENDANT)
            return result;
        log_warning_once("%s", error_message());
        return 0;
    }
    if (boot->role != ROLE_DESCENDANT && session->heap->checks_heap &&
        !session->heap->allocator_count && !session->heap->mapped_base &&
        !imports_an_allocator(program))
        log_warning_once(CANNOT_CHECK "it imports no allocation function, so it has an allocator "
                                      "of its own, or needs none. Only what libraries allocate "
                                      "is checked; --allocator names an allocator",
                         program->executable->path);
    boot->heap = program->heap_address;
    boot->keeps_marks = session->target->heap.uninit && program->isa != ISA_X86_32;
    boot->counts_lifetimes = session->target->heap.lifetimes;
    result = layouts_attach(session, program, process->pid, boot->role != ROLE_DESCENDANT);
    return result ?: redirect(session, program, process);
}

int heap_claim_arena(struct program *program, pid_t pid)
{
    struct heap_control now;
    if (!program->heap_address || !read_control(program, pid, &now) || !now.arena_size)
        return 0;
    return vec_push(&program->agent_memory,
                    (struct range){now.fresh_start, now.arena + now.arena_size});
}

void heap_begin_run(struct session *session)
{
    session->channel.block->heap.crowded_out = false;
    if (session->target->heap.lifetimes)
        memset(session->channel.block->heap.lifetimes, 0, HEAP_LIFETIME_SLOTS);
}

void heap_end_run(struct session *session)
{
    const struct heap_news *news = &session->channel.block->heap;
    const struct numbering *numbering = session->feedback->numbering;
    uint8_t *counters = numbering_counters(numbering, session->feedback->output.map);
    /* The checker has said so too, but to a standard error that nobody may read. */
    if (session->heap && news->reached_limit && session_forks(session))
        log_warning_once("the heap checker reached a limit, and went on with weaker checks; "
                         "hwcov run --heap tells which");
    for (size_t i = 0; session->target->heap.lifetimes && i < HEAP_LIFETIME_SLOTS; i++)
        if (news->lifetimes[i])
            counters[numbering_hashed(numbering, i)] += news->lifetimes[i];
}
