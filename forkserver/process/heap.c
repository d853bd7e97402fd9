#include "forkserver/process/heap.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/installed.h"
#include "base/text.h"
#include "config.h"
#include "image/dynamic.h"
#include "image/starter.h"
#include "image/symbols.h"

#define CANNOT_CHECK "--heap cannot check %s: "
#define PRELOAD "LD_PRELOAD="

static bool is_enabled(const struct session *session)
{
    const struct heap_options *heap = &session->target->heap;
    return heap->enabled || heap->leaks || heap->lifetimes;
}

static bool exports(const struct module *module, const char *name)
{
    struct dynamic_symbols symbols = dynamic_symbols_of(module);
    GElf_Sym symbol;
    for (size_t i = 0; i < symbols.count; i++)
        if (strcmp(dynamic_symbol_at(&symbols, i, &symbol), name) == 0)
            return true;
    return false;
}

static int refuse_own_allocator(const struct module *executable)
{
    return fail(ERROR_UNSUPPORTED,
                CANNOT_CHECK "it has an allocator of its own; use a build that takes malloc from "
                             "the C library, or leave --heap out",
                executable->path);
}

/* Fails for a program that does not start with the library preloaded. */
static int check_runtime(const struct module *executable)
{
    static const char *const sanitizers[] = {"__asan_init", "__hwasan_init", "__lsan_init",
                                             "__msan_init", "__tsan_init"};
    if (strstr(text_base_name(executable->interpreter), "musl"))
        return fail(ERROR_UNSUPPORTED, CANNOT_CHECK "it uses musl, and the checker needs glibc",
                    executable->path);
    for (size_t i = 0; i < COUNT_OF(sanitizers); i++)
        if (dynamic_imports(executable, sanitizers[i]) || symbols_find(executable, sanitizers[i]))
            return fail(ERROR_UNSUPPORTED,
                        CANNOT_CHECK "it is built with a sanitizer, which has its own allocator; "
                                     "leave --heap out",
                        executable->path);
    return 0;
}

static int check_executable(const struct module *executable)
{
    /* What it holds is checked at its entry point. */
    if (starter_is_packer(executable))
        return 0;
    if (!executable->interpreter)
        return fail(ERROR_UNSUPPORTED,
                    CANNOT_CHECK "it is static, so its allocator cannot be replaced; use a "
                                 "dynamically linked build, or leave --heap out",
                    executable->path);
    /* An exported malloc may pass its calls on. The checker finds that out when it starts. */
    bool hides_malloc = symbols_find(executable, "malloc") && !exports(executable, "malloc");
    int result = check_runtime(executable);
    return result == 0 && hides_malloc ? refuse_own_allocator(executable) : result;
}

/* The loader splits its list at spaces and colons, so such a path goes by descriptor. */
static int preload(struct session *session, const char *path)
{
    if (!strpbrk(path, " :"))
        return environment_preload(&session->environment, path);
    session->heap_library_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (session->heap_library_fd < 0)
        return fail_errno("cannot open %s", path);
    char alias[64];
    snprintf(alias, sizeof alias, "/proc/%d/fd/%d", getpid(), session->heap_library_fd);
    return environment_preload(&session->environment, alias);
}

/* The user's own settings come later, and so prevail; but the source decides on guards. */
static int pass_settings(struct session *session)
{
    const struct heap_options *heap = &session->target->heap;
    const char *users = environment_take(&session->environment, HEAP_OPTIONS_VARIABLE);
    return environment_add(&session->environment,
                           text_format(HEAP_OPTIONS_VARIABLE "=stacks=%s,symbolize=%d,%s%s%s",
                                       heap->full_stacks ? "full" : "sites", heap->symbolize, users,
                                       heap->leaks ? ",leaks=1" : "",
                                       session->context.coverage ? ",guards=inline" : ""));
}

int heap_prepare(struct session *session, const struct module *executable)
{
    int result = is_enabled(session) ? check_executable(executable) : 0;
    if (!is_enabled(session) || result < 0)
        return result;
    char *path = installed_find("shadow", HEAP_LIBRARY);
    if (!path)
        return fail(ERROR_SYSTEM, "--heap needs " HEAP_LIBRARY
                                  ", which is not in " HWCOV_FOLDER "; install hwcov again");
    result = preload(session, path) ?: pass_settings(session);
    free(path);
    return result;
}

/* The name by which the library is preloaded: the first in the target's list. */
static const char *preloaded_name(const struct session *session, size_t *length)
{
    const char *const *variable = session->environment.variables.items;
    while (!text_starts_with(*variable, PRELOAD))
        variable++;
    *length = strcspn(*variable + strlen(PRELOAD), ":");
    return *variable + strlen(PRELOAD);
}

/* Turns the library's name into separators, if the variable at `address` is LD_PRELOAD. */
static void strike_out(const struct session *session, pid_t pid, uint64_t address)
{
    char variable[2 * PATH_MAX];
    variable[process_read(pid, address, variable, sizeof variable - 1)] = '\0';
    size_t length;
    const char *name = preloaded_name(session, &length);
    char *found = memmem(variable, strlen(variable), name, length);
    if (found && text_starts_with(variable, PRELOAD))
        process_write(pid, address + (found - variable), memset(found, ':', length), length);
}

static uint64_t read_word(pid_t pid, uint64_t address)
{
    uint64_t word = 0;
    process_read(pid, address, &word, sizeof word);
    return word;
}

static bool is_killed_by_library(struct session *session, pid_t pid)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    char *path = realpath(link, NULL);
    const struct module *executable;
    pthread_mutex_lock(&session->lock);
    bool is_killed = path && module_store_open(session->context.modules, path, &executable) == 0 &&
                     executable->interpreter && check_runtime(executable) < 0;
    pthread_mutex_unlock(&session->lock);
    free(path);
    return is_killed;
}

void heap_after_exec(void *session, struct tracee *tracee)
{
    pid_t pid = tracee->tid;
    if (!is_enabled(session) || !is_killed_by_library(session, pid))
        return;
    /* A new stack holds a count, the arguments, NULL, the variables and NULL. */
    uint64_t stack = *cpu_sp(&tracee->cpu);
    uint64_t slot = stack + (read_word(pid, stack) + 2) * sizeof(uint64_t);
    for (uint64_t variable; (variable = read_word(pid, slot)); slot += sizeof(uint64_t))
        strike_out(session, pid, variable);
}

static bool read_control(const struct program *program, pid_t pid, struct heap_control *control)
{
    return process_read(pid, program->heap_address, control, sizeof *control) == sizeof *control;
}

static uint64_t find_control(const struct space *space)
{
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        const struct symbol *symbol =
            placement->module && strcmp(placement->module->name, HEAP_LIBRARY) == 0
                ? symbols_find(placement->module, HEAP_CONTROL_SYMBOL)
                : NULL;
        if (symbol)
            return placement->base + symbol->offset;
    }
    return 0;
}

static int confirm(struct program *program, pid_t pid)
{
    const char *path = program->executable->path;
    const struct heap_control *control = &program->heap;
    program->heap_address = find_control(program->spaces.items[0]);
    if (!program->heap_address || !read_control(program, pid, &program->heap))
        return check_executable(program->executable)
                   ?: fail(ERROR_TARGET, CANNOT_CHECK "the loader did not preload " HEAP_LIBRARY,
                           path);
    if (control->version != HEAP_CONTROL_VERSION)
        return fail(ERROR_SYSTEM, HEAP_LIBRARY " is of another version; install hwcov again");
    if (control->status == HEAP_OWN_ALLOCATOR)
        return refuse_own_allocator(program->executable);
    if (control->status != HEAP_ACTIVE)
        return fail(ERROR_LIMIT, CANNOT_CHECK "it has too little address space; raise its limit",
                    path);
    return 0;
}

/* A stripped program may hide its allocator, but then it has no use for the C library's. */
static bool imports_an_allocator(const struct program *program)
{
    static const char *const names[] = {"malloc", "calloc", "realloc", "free",   "posix_memalign",
                                        "_Znwm",  "_Znam",  "_ZdlPv",  "_ZdlPvm"};
    const struct space *space = program->spaces.items[0];
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (!placement->in_scope && placement->module != program->executable)
            continue;
        for (size_t j = 0; j < COUNT_OF(names); j++)
            if (dynamic_imports(placement->module, names[j]))
                return true;
    }
    return exports(program->executable, "malloc");
}

int heap_attach(struct session *session, struct program *program, pid_t pid,
                struct agent_boot *boot)
{
    if (!is_enabled(session))
        return 0;
    int result = confirm(program, pid);
    if (result < 0) {
        program->heap_address = 0;
        if (boot->role != ROLE_DESCENDANT)
            return result;
        log_warning_once("%s", error_message());
        return 0;
    }
    if (boot->role != ROLE_DESCENDANT && !imports_an_allocator(program))
        log_warning_once(CANNOT_CHECK "it imports no allocation function, so it has an allocator "
                                      "of its own, or needs none. Only what libraries allocate "
                                      "is checked",
                         program->executable->path);
    boot->heap = program->heap_address;
    boot->counts_lifetimes = session->target->heap.lifetimes;
    return 0;
}

int heap_claim_arena(struct program *program, pid_t pid)
{
    struct heap_control now;
    if (!program->heap_address || !read_control(program, pid, &now))
        return 0;
    return vec_push(&program->agent_memory,
                    (struct range){now.fresh_start, now.arena + now.arena_size});
}

void heap_begin_run(struct session *session)
{
    if (session->target->heap.lifetimes)
        memset(session->channel.block->heap.lifetimes, 0, HEAP_LIFETIME_SLOTS);
}

void heap_end_run(struct session *session)
{
    const struct heap_news *news = &session->channel.block->heap;
    const struct numbering *numbering = session->feedback->numbering;
    uint8_t *counters = numbering_counters(numbering, session->feedback->output.map);
    /* The checker has said so too, but to a standard error that nobody may read. */
    if (is_enabled(session) && news->reached_limit && session_forks(session))
        log_warning_once("the heap checker reached a limit, and went on with weaker checks; "
                         "hwcov run --heap tells which");
    for (size_t i = 0; session->target->heap.lifetimes && i < HEAP_LIFETIME_SLOTS; i++)
        if (news->lifetimes[i])
            counters[numbering_hashed(numbering, i)] += news->lifetimes[i];
}
