#include "triage/gdb.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "abi/heap.h"
#include "arch/postmortem.h"
#include "base/plain.h"
#include "base/process.h"
#include "base/text.h"
#include "triage/native.h"

#define INPUT_VARIABLE "HWCOV_INPUT"

/* Remembers the first error, so that the commands can be listed as they will stand. */
struct builder {
    text_list words;
    int result;
};

static void add_owned(struct builder *builder, char *word)
{
    int result = text_list_adopt(&builder->words, word);
    builder->result = builder->result ?: result;
}

#define add_word(builder, ...) add_owned(builder, text_format(__VA_ARGS__))
#define add_command(builder, ...) (add_word(builder, "-ex"), add_word(builder, __VA_ARGS__))

/* By a wrapper, as `set environment` would also preload libraries into the shell that gdb starts.
 * env(1) would take a program with "=" in its path for one more variable. */
static void set_variables(struct builder *builder)
{
    char *script = NULL, *quoted = NULL;
    size_t size;
    FILE *stream = open_memstream(&script, &size);
    bool is_needed = stream && native_write_variables(stream) && ftell(stream) > 0 &&
                     fputs(" exec \"$0\" \"$@\"", stream) >= 0;
    if (stream && fclose(stream) == 0 && is_needed && (stream = open_memstream(&quoted, &size))) {
        plain_write_shell(stream, script);
        if (fclose(stream) == 0)
            add_command(builder, "set exec-wrapper /bin/sh -c %s", quoted);
    }
    free(script);
    free(quoted);
}

static void prepare_rerun(struct builder *builder, const struct gdb_options *options)
{
    char *arguments = NULL;
    size_t size;
    FILE *stream = open_memstream(&arguments, &size);
    bool is_whole =
        stream && native_write_arguments(stream, options->target, "\"$" INPUT_VARIABLE "\"");
    if (stream && fclose(stream) == 0 && is_whole) {
        add_command(builder, "set environment " INPUT_VARIABLE "=%s", options->input_path);
        add_command(builder, "set cwd %s", options->target->directory ?: ".");
        add_command(builder, "set args%s", arguments);
        set_variables(builder);
    }
    free(arguments);
}

/* No loader tells gdb of the heap checker in a static program. With a sysroot, the kernel has only
 * started the loader, whose list has the names that the image gives. */
static void name_modules(struct builder *builder, const struct space *space, bool has_sysroot)
{
    const struct module *program = space_at(space, 0)->module, *last = NULL;
    bool is_static = program && !program->interpreter;
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        const struct module *module = placement->module;
        if (!module || module == last || module->path[0] != '/' || strpbrk(module->path, "'\\"))
            continue;
        last = module;
        if (is_static ? strcmp(module->name, HEAP_LIBRARY) == 0 : has_sysroot)
            add_command(builder, "with confirm off -- add-symbol-file '%s' -o 0x%" PRIx64,
                        module->path, placement->base - module->link_base);
    }
}

/* gdb's commands know threads only by their own numbers. */
static void select_thread(struct builder *builder, const struct runner_crash *stop)
{
    add_command(builder, "set $hwcov_thread = $_thread");
    add_command(builder,
                "with language c -- thread apply all -s set $hwcov_thread = "
                "(unsigned long)$sp == 0x%" PRIx64 " ? $_thread : $hwcov_thread",
                stop->registers[postmortem_machine_of(stop->isa)->stack_pointer]);
    add_command(builder, "thread $hwcov_thread");
}

/* The innermost frame of the program's own, if it has called a function that gave up. */
static const struct frame *find_caller(const struct crash *crash, const struct runner_crash *stop)
{
    bool was_raised = stop->signal != SIGKILL && stop->code <= SI_USER;
    if (stop->is_finding || (stop->signal && !was_raised))
        return NULL;
    vec_each (frame, &crash->stack)
        if (frame->in_scope && !frame->is_runtime)
            return frame->address == stop->pc ? NULL : frame;
    return NULL;
}

static void select_frame(struct builder *builder, const struct frame *frame)
{
    add_command(builder, "with language c -- set $hwcov_level = $hwcov_frame = 0");
    add_command(builder,
                "with language c -- frame apply 100 -s set $hwcov_frame = !$hwcov_frame && "
                "(unsigned long)$pc == 0x%" PRIx64 " ? $hwcov_level : $hwcov_frame, $hwcov_level++",
                frame->address + 1);
    add_command(builder, "frame $hwcov_frame");
}

static int list_words(struct builder *builder, const struct gdb_options *options,
                      const struct runner_crash *stop)
{
    vec_each (word, &options->program)
        add_word(builder, "%s", *word);
    add_word(builder, options->is_batch ? "-batch" : "-quiet");
    add_word(builder, "--pid=%d", stop->pid);
    if (options->sysroot) {
        add_word(builder, "-iex=set sysroot %s", options->sysroot);
        add_word(builder, "-iex=set auto-solib-add off");
    }
    /* The stop that holds the process for gdb would show again at its first step. */
    add_command(builder, "pipe handle SIGSTOP nostop noprint nopass | cat >/dev/null");
    name_modules(builder, stop->space, options->sysroot);
    if (options->target)
        prepare_rerun(builder, options);
    if (process_thread_count(stop->pid) > 1)
        select_thread(builder, stop);
    const struct frame *caller = find_caller(options->crash, stop);
    if (caller)
        select_frame(builder, caller);
    else
        add_command(builder, "x/i $pc");
    vec_each (command, &options->commands)
        add_command(builder, "%s", *command);
    return builder->result ?: vec_push(&builder->words, NULL);
}

/* As system() does, this leaves the keyboard's signals to the child. */
static int run_in_foreground(const char *const *words, int *status)
{
    struct sigaction ignore = {.sa_handler = SIG_IGN}, interrupt, quit;
    sigaction(SIGINT, &ignore, &interrupt);
    sigaction(SIGQUIT, &ignore, &quit);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    pid_t pid;
    int cause = posix_spawnp(&pid, words[0], NULL, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    if (!cause && TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) < 0)
        cause = errno;
    sigaction(SIGINT, &interrupt, NULL);
    sigaction(SIGQUIT, &quit, NULL);
    if (cause)
        return fail(ERROR_INPUT, "cannot run %s: %s; install gdb, or name another with --gdb",
                    words[0], strerror(cause));
    return 0;
}

int gdb_attach(const struct gdb_options *options, const struct runner_crash *stop, int *status)
{
    struct builder builder = {0};
    int result = list_words(&builder, options, stop);
    result = result ?: run_in_foreground(builder.words.items, status);
    text_list_free(&builder.words);
    return result;
}
