#include "forkserver/harness/harness.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "abi/call.h"
#include "arch/host.h"
#include "base/installed.h"
#include "base/text.h"
#include "config.h"
#include "forkserver/harness/call.h"
#include "forkserver/harness/search.h"
#include "forkserver/harness/stripped.h"
#include "forkserver/process/executable.h"
#include "forkserver/process/sysroot.h"
#include "image/dynamic.h"
#include "image/location.h"
#include "image/suggest.h"
#include "image/symbols.h"

/* fuzzer::Fuzzer::ExecuteCallback(data, size), less the letter for size_t. */
#define LIBFUZZER_EXECUTE "_ZN6fuzzer6Fuzzer15ExecuteCallbackEPKh"

struct making {
    struct harness *harness;
    struct target *target;
    struct runner_options *options;
    struct module_store *modules;
    char *caller;
};

static int add_word(struct harness *harness, const char *word)
{
    return text_list_adopt(&harness->argv, text_format("%s", word));
}

static int add_words(struct harness *harness, const char *const *words)
{
    int result = 0;
    for (; result == 0 && *words; words++)
        result = add_word(harness, *words);
    return result;
}

static int use_words(const struct making *making)
{
    int result = vec_push(&making->harness->argv, NULL);
    making->target->argv = making->harness->argv.items;
    return result;
}

static bool says_where_runs_start(const struct target *target)
{
    return target->persistent || target->entry || target->input_args || target->hook;
}

/* ---- libFuzzer's executables ---- */

/* The timer is quick to look for, and the name of a flag is there even if it is stripped. */
static bool has_libfuzzer(const struct module *module)
{
    static const char flag[] = "use_value_profile";
    return (!module->interpreter || dynamic_imports(module, "setitimer") ||
            dynamic_exports(module, "setitimer")) &&
           elf_find_bytes(module, 0, flag, sizeof flag);
}

/* Any other word is a corpus or an input of its own. */
static bool takes_our_input(const struct making *making)
{
    const struct target *target = making->target;
    for (const char *const *word = target->argv + 1; *word; word++)
        if (**word != '-' && strcmp(*word, "@@") != 0)
            return false;
    return making->options->input == RUNNER_INPUT_GIVEN && !says_where_runs_start(target) &&
           target->start != START_KIND_ENTRY && !target->input_path;
}

static void loop_over(struct target *target, const char *function, const char *arguments)
{
    target->persistent = function;
    target->input_args = arguments;
}

/* A sanitizer sees an overflow of the input only in the copy that libFuzzer makes. With no loop,
 * libFuzzer reads each input from its file. */
static void choose_loop(const struct making *making, const struct module *module)
{
    char *address = making->harness->address;
    uint64_t offset;
    bool is_sanitized = symbols_find(module, "__asan_init") ||
                        dynamic_imports(module, "__asan_init") ||
                        symbols_find(module, "__msan_init");
    const char *execute = module->isa == ISA_X86_32 ? LIBFUZZER_EXECUTE "j" : LIBFUZZER_EXECUTE "m";
    if (is_sanitized && symbols_find(module, execute)) {
        loop_over(making->target, execute, "2,3");
    } else if (!is_sanitized && symbols_find(module, HARNESS_FUNCTION)) {
        loop_over(making->target, HARNESS_FUNCTION, "1,2");
    } else if (!is_sanitized && stripped_find_harness(module, &offset)) {
        snprintf(address, sizeof making->harness->address, "%#" PRIx64, module->link_base + offset);
        loop_over(making->target, address, "1,2");
    } else if (!is_sanitized) {
        log_info_once("%s is a stripped libFuzzer program; for speed, give the address of "
                      "its " HARNESS_FUNCTION " to --persistent, with --input-args 1,2",
                      module->name);
    }
}

static int loop_over_libfuzzer(const struct making *making, const struct module *module)
{
    /* Its handlers would turn a crash into an exit code, and its thread and timer outlive a run. */
    static const char *const flags[] = {"-handle_segv=0", "-handle_bus=0",   "-handle_abrt=0",
                                        "-handle_ill=0",  "-handle_fpe=0",   "-rss_limit_mb=0",
                                        "-timeout=0",     "-detect_leaks=0", NULL};
    struct target *target = making->target;
    choose_loop(making, module);
    int result = add_word(making->harness, target->argv[0]);
    result = result ?: add_words(making->harness, flags);
    result = result ?: add_words(making->harness, target->argv + 1);
    if (result == 0 && !target_has_placeholder(target))
        result = add_word(making->harness, "@@");
    return result ?: use_words(making);
}

/* ---- Libraries ---- */

/* The loader splits its list at spaces and colons, so such a folder goes by descriptor. */
static int name_for_loader(struct harness *harness, const char *path, char name[PATH_MAX])
{
    const char *base = text_base_name(path);
    if (strpbrk(base, " :"))
        return fail(ERROR_INPUT, "the loader cannot preload a file whose name has a space or a "
                                 "colon; rename it");
    snprintf(name, PATH_MAX, "%s", path);
    if (!strpbrk(path, " :"))
        return 0;
    name[MIN(base - path, PATH_MAX - 1)] = '\0';
    harness->folder_fd = open(name, O_PATH | O_CLOEXEC);
    if (harness->folder_fd < 0)
        return fail_errno("cannot open %s", name);
    snprintf(name, PATH_MAX, "/proc/%d/fd/%d/%s", getpid(), harness->folder_fd, base);
    return 0;
}

/* Last, so that what the user preloads prevails over it as over a linked library. */
static int preload(const struct making *making, const char *name)
{
    struct environment *environment = &making->harness->environment;
    int result = environment_init(environment, making->options->environment);
    result = result ?: environment_append(environment, "LD_PRELOAD", name);
    result = result ?: environment_complete(environment);
    making->options->environment = environment->variables.items;
    return result;
}

static int check_library(const struct module *module)
{
    if (!dynamic_is_library(module))
        return fail(ERROR_USAGE, "it is a program, and --call takes a shared library; use "
                                 "--persistent and --input-args");
    return executable_check_isa(module);
}

static int find_caller(struct making *making, enum isa isa)
{
    bool is_narrow = isa == ISA_X86_32;
    char *path = installed_find("caller", is_narrow ? I386_FOLDER CALLER_NAME : CALLER_NAME);
    if (!path)
        return fail(ERROR_SYSTEM,
                    "it needs %s" CALLER_NAME ", which is not in " HWCOV_FOLDER "; %s",
                    is_narrow ? I386_FOLDER : "", is_narrow ? I386_REMEDY : "install hwcov again");
    free(making->caller);
    making->caller = sysroot_name_outside(making->target->sysroot, path);
    free(path);
    return making->caller ? 0 : -ERROR_MEMORY;
}

/* Where the loader finds it, for a program of that set. With a sysroot, `path` is known, and what
 * the library lacks shows only as it starts. */
static int ask_loader(struct making *making, enum isa isa, const char *path, const char *name)
{
    const struct target *target = making->target;
    char **library = &making->harness->library;
    int result = find_caller(making, isa);
    if (result == 0 && target->sysroot)
        return (*library = realpath(path, NULL)) ? 0 : fail_errno("cannot open it");
    return result
               ?: search_library(making->caller, name, making->options->environment,
                                 target->directory, library);
}

/* A bare name may be that of a 32-bit library. If it is of neither kind, the first error tells. */
static int ask_either_loader(struct making *making, const char *name)
{
    int result = ask_loader(making, host_isa(), NULL, name);
    if (result != -ERROR_INPUT || !host_runs(ISA_X86_32))
        return result;
    char *why = text_format("%s", error_message());
    if (why && ask_loader(making, ISA_X86_32, NULL, name) == 0)
        result = 0;
    else if (why)
        error_set("%s", why);
    free(why);
    return result;
}

/* `path` is NULL for a name that the loader has to look for. */
static int load_library(struct making *making, const char *path, const struct module **module)
{
    struct harness *harness = making->harness;
    const struct target *target = making->target;
    char name[PATH_MAX], *found = NULL;
    int result = 0;
    if (!path && target->sysroot)
        result = sysroot_find_library(target->sysroot, target->argv[0], &found);
    path = path ?: found;
    if (path)
        result = module_store_open(making->modules, path, module) ?: check_library(*module);
    result = result ?: name_for_loader(harness, path ?: target->argv[0], name);
    result = result ?: preload(making, name);
    if (result == 0)
        result =
            path ? ask_loader(making, (*module)->isa, path, name) : ask_either_loader(making, name);
    result = result ?: module_store_open(making->modules, harness->library, module);
    if (result == -ERROR_INPUT && !path && access(target->argv[0], F_OK) == 0)
        error_set("%s. For the file in this folder, put ./ before it", error_message());
    free(found);
    return result < 0 ? fail(-result, "%s: %s", target->argv[0], error_message()) : 0;
}

/* Adds the function's offset, and the name under which it is exported. */
static int add_function(struct harness *harness, const struct module *module, const char *text)
{
    struct location location;
    uint64_t offset = 0;
    int result = location_init(&location, text);
    result = result ?: location_resolve(&location, module, true, &offset);
    if (result == 0) {
        result = fail(ERROR_INPUT, "%s has no function %s; if it is stripped, write %s+0xOFFSET",
                      module->path, text, module->name);
        suggest_functions(module, location.symbol ?: "");
    }
    bool is_exported = location.symbol && dynamic_exports(module, location.symbol);
    const struct symbol *function = result > 0 ? symbols_at(module, offset) : NULL;
    if (function && function->offset != offset)
        result = fail(ERROR_INPUT, "%s lies inside %s; give the start of a function", text,
                      function->name);
    else if (result > 0 && !is_exported && symbols_is_resolver(module, offset))
        result = fail(ERROR_INPUT, "%s is the resolver of an IFUNC; give an exported name", text);
    if (result > 0)
        result = text_list_adopt(&harness->argv, text_format("%" PRIx64, offset))
                     ?: add_word(harness, is_exported ? location.symbol : "");
    location_finish(&location);
    return result < 0 ? fail(-result, "--call: %s", error_message()) : 0;
}

/* The caller names glibc's loader, and does with any. Only a sysroot can lack that one. */
static int add_loader(const struct making *making)
{
    const char *sysroot = making->target->sysroot;
    const struct module *caller;
    char *loader = NULL;
    int result = sysroot ? module_store_open(making->modules, making->caller, &caller) : 0;
    if (result == 0 && sysroot)
        result = sysroot_find_other_loader(sysroot, caller->interpreter, &loader);
    return loader ? text_list_adopt(&making->harness->argv, loader) : result;
}

static int build_command(const struct making *making, const struct module *module,
                         const struct call *call)
{
    struct harness *harness = making->harness;
    bool tells = making->target->call && making->options->single_run &&
                 making->options->input == RUNNER_INPUT_INHERITED;
    int result = add_loader(making);
    result =
        result
            ?: add_words(harness, (const char *const[]){making->caller, tells ? CALLER_TELLS : "-",
                                                        harness->library, NULL});
    result = result ?: add_function(harness, module, call->function);
    vec_each (argument, &call->arguments)
        result = result ?: add_word(harness, *argument);
    result = result ?: add_word(harness, "--");
    return result ?: add_words(harness, making->target->argv);
}

/* A harness is little but calls of what it is linked with, so all that counts, as for a program. */
static int choose_scope(const struct making *making)
{
    struct harness *harness = making->harness;
    struct scope_options *scope = &making->target->scope;
    int result = 0;
    if (making->target->call && !scope->modules.count && !scope->ranges.count) {
        result = vec_push(&harness->modules, harness->library);
        scope->modules = harness->modules;
    }
    vec_each (exclude, &scope->excludes)
        result = result ?: vec_push(&harness->excludes, *exclude);
    result = result ?: vec_push(&harness->excludes, CALLER_NAME);
    scope->excludes = harness->excludes;
    return result;
}

static int call_library(struct making *making, const char *path)
{
    struct target *target = making->target;
    struct call call;
    const struct module *module = NULL;
    int result = call_init(&call, target->call ?: HARNESS_FUNCTION "(data, size)");
    result = result ?: load_library(making, path, &module);
    if (result == 0 && !target->call && !dynamic_exports(module, HARNESS_FUNCTION))
        result = executable_refuse_library(module);
    result = result ?: build_command(making, module, &call);
    result = result ?: choose_scope(making);
    call_finish(&call);
    if (!says_where_runs_start(target))
        loop_over(target, CALLER_TURN, "1,2");
    target->call = NULL;
    return result ?: use_words(making);
}

/* ---- Telling them apart ---- */

/* What cannot be opened is left to executable_find(), which says why. */
static int adapt_file(struct making *making, const char *path)
{
    const struct module *module;
    if (making->target->call)
        return call_library(making, path);
    if (module_store_open(making->modules, path, &module) < 0)
        return 0;
    if (dynamic_is_library(module) && !module->interpreter &&
        dynamic_exports(module, HARNESS_FUNCTION))
        return call_library(making, path);
    return takes_our_input(making) && has_libfuzzer(module) ? loop_over_libfuzzer(making, module)
                                                            : 0;
}

static int adapt(struct making *making)
{
    const struct target *target = making->target;
    const char *name = target->argv[0];
    bool is_bare = !strchr(name, '/');
    char *path = NULL, *whole = NULL;
    int result = 0;
    if (is_bare && target->call)
        return call_library(making, NULL);
    if (executable_locate(target, name, &path) < 0)
        return is_bare && strstr(name, ".so") ? call_library(making, NULL) : 0;
    /* Only the folder is made canonical, as $ORIGIN is that of a link and not of its file. */
    const char *base = text_base_name(path);
    char *folder = text_format("%.*s", (int)(base - path), path), real[PATH_MAX];
    if (folder && realpath(folder, real))
        whole = text_format("%s/%s", real, base);
    result = adapt_file(making, whole ?: path);
    free(folder);
    free(whole);
    free(path);
    return result;
}

int harness_init(struct harness *harness, struct target *target, struct runner_options *options)
{
    *harness = (struct harness){0};
    struct making making = {harness, target, options};
    int result = module_store_create(&making.modules) ?: adapt(&making);
    module_store_destroy(making.modules);
    free(making.caller);
    return result;
}

void harness_finish(struct harness *harness)
{
    text_list_free(&harness->argv);
    free(harness->library);
    vec_finish(&harness->modules);
    vec_finish(&harness->excludes);
    environment_finish(&harness->environment);
    if (harness->folder_fd > 0)
        close(harness->folder_fd);
}
