#include "forkserver/process/replace.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "forkserver/process/loader.h"
#include "image/dynamic.h"
#include "image/suggest.h"
#include "image/symbols.h"

#define OPTION "--replace"
#define RETURN_PREFIX "return:"
#define ORIGINAL_PREFIX "hwcov_original_" /* as in hwcov_replace.h */

enum {
    MAX_TEXT = 2 * PATH_MAX,
    MAX_MODULES_SHOWN = 3,
};

/* The option's text, cut up. `file` is NULL for return:N. */
struct parts {
    char *location, *file, *last;
    char text[MAX_TEXT];
};

static int split(const char *text, struct parts *parts)
{
    if (snprintf(parts->text, sizeof parts->text, "%s", text) >= MAX_TEXT)
        return fail(ERROR_LIMIT, "it may have up to %d bytes", MAX_TEXT - 1);
    /* The name of a C++ operator may hold one too. */
    char *equals = strchr(parts->text, '=');
    while (equals && (equals[1] == '=' || equals[1] == '('))
        equals = strchr(equals + 1, '=');
    char *colon = equals ? strrchr(equals, ':') : NULL;
    if (!colon || equals == parts->text || colon == equals + 1 || !colon[1])
        return fail(ERROR_USAGE, "write LOCATION=" RETURN_PREFIX "N or LOCATION=FILE.so:SYMBOL");
    *equals = *colon = '\0';
    parts->location = parts->text;
    parts->file = text_trim(equals + 1);
    parts->last = text_trim(colon + 1);
    if (strcasecmp(parts->file, "return") == 0)
        parts->file = NULL;
    return 0;
}

char *replace_absolute(const char *text)
{
    struct parts parts;
    char path[PATH_MAX];
    if (split(text, &parts) < 0 || !parts.file || !realpath(parts.file, path))
        return text_format("%s", text);
    return text_format("%s=%s:%s", parts.location, path, parts.last);
}

static int find_function(struct replacement *replacement, const char *name)
{
    const struct module *home = replacement->home;
    const struct symbol *symbol;
    int result = symbols_look_up(home, name, &symbol);
    if (result < 0)
        return result;
    if (!result || symbol->is_resolver || !module_is_code(home, symbol->offset)) {
        error_set("%s defines no plain function '%s'", home->path, name);
        suggest_functions(home, name);
        return -ERROR_INPUT;
    }
    replacement->value = symbol->offset;
    char pointer[MAX_TEXT + sizeof ORIGINAL_PREFIX];
    snprintf(pointer, sizeof pointer, ORIGINAL_PREFIX "%s", name);
    symbol = symbols_find(home, pointer);
    replacement->original = symbol ? symbol->offset : 0;
    return 0;
}

static int open_home(struct replacement *replacement, const char *file,
                     struct program_context *context)
{
    char path[PATH_MAX];
    if (!realpath(file, path))
        return fail(ERROR_INPUT, "cannot open %s: %m", file);
    bool is_narrow = context->isa == ISA_X86_32;
    int result = module_store_open(context->modules, path, &replacement->home);
    if (result == 0 &&
        (replacement->home->isa != context->isa || !dynamic_is_library(replacement->home)))
        return fail(ERROR_INPUT, "%s is no shared object for %s; build it with cc%s -shared -fPIC",
                    file, is_narrow ? "32-bit x86" : host_name(), is_narrow ? " -m32" : "");
    return result ?: scope_forbid(context->scope, path);
}

static int parse(struct replacement *replacement, struct program_context *context)
{
    struct parts parts;
    int result = split(replacement->text, &parts);
    result = result ?: location_init(&replacement->location, parts.location);
    if (result < 0)
        return result;
    if (parts.file)
        return open_home(replacement, parts.file, context)
                   ?: find_function(replacement, parts.last);
    return text_to_integer(parts.last, &replacement->value)
               ? 0
               : fail(ERROR_USAGE, "'%s' is no integer of up to 64 bits", parts.last);
}

/* The first replacement from the same file. */
static const struct replacement *first_of_home(const replacement_list *list,
                                               const struct replacement *replacement)
{
    const struct replacement *first = list->items;
    while (first->home != replacement->home)
        first++;
    return first;
}

static int check_original_is_own(const replacement_list *list, const struct replacement *last)
{
    for (const struct replacement *other = list->items; other < last; other++)
        if (last->original && other->home == last->home && other->original == last->original)
            return fail(ERROR_USAGE,
                        "that function replaces %s too, and can have only one original; define "
                        "one for each",
                        other->location.text);
    return 0;
}

int replace_init(replacement_list *list, const text_list *texts, struct program_context *context,
                 struct environment *environment)
{
    int result = vec_reserve(list, texts->count);
    for (size_t i = 0; result == 0 && i < texts->count; i++) {
        struct replacement *added = &list->items[list->count++];
        *added = (struct replacement){texts->items[i]};
        result = parse(added, context) ?: check_original_is_own(list, added);
        if (result == 0 && added->home && first_of_home(list, added) == added)
            result = environment_preload(environment, added->home->path);
        if (result < 0)
            error_set(OPTION " '%.200s': %s", added->text, error_message());
    }
    return result;
}

void replace_finish(replacement_list *list)
{
    vec_each (replacement, list)
        location_finish(&replacement->location);
    vec_finish(list);
}

/* A shared object's own constructors have not run by then. An address is in the first program. */
int replace_list_early(const replacement_list *list, struct tracee *tracee)
{
    int result = 0;
    vec_each (replacement, list) {
        const struct location *location = &replacement->location;
        struct early_return early = {location, replacement->value};
        if (!replacement->home && (location->module || location->symbol || !tracee->is_descendant))
            result = result ?: vec_push(&tracee->returns.list, early);
    }
    return result;
}

static bool is_mapped(const struct mappings *mappings, const struct module *module)
{
    vec_each (mapping, &mappings->list)
        if (strcmp(mapping->path, module->path) == 0)
            return true;
    return false;
}

int replace_load(replacement_list *list, struct tracee *tracee)
{
    struct mappings mappings = {0};
    int result = list->count ? mappings_init(&mappings, tracee->tid) : 0;
    vec_each (replacement, list) {
        replacement->base = 0;
        if (result == 0 && replacement->home && replacement->home->isa == tracee->isa &&
            first_of_home(list, replacement) == replacement &&
            !is_mapped(&mappings, replacement->home))
            result = loader_map(tracee, replacement->home, &replacement->base);
    }
    mappings_finish(&mappings);
    return result;
}

static int link_home(const struct replacement *replacement, struct program *program, pid_t pid)
{
    const struct module *home = replacement->home;
    /* One is the compiler's own, and has nothing to do. */
    if (elf_dynamic_value(home, DT_INIT_ARRAYSZ) > isa_word_size(home->isa))
        return fail(ERROR_UNSUPPORTED,
                    "%s has constructors, which a static program cannot run; set it up in its "
                    "first call",
                    home->name);
    return loader_link(program, pid, home, replacement->base);
}

static int add_redirect(struct replacement *replacement, struct program *program)
{
    const struct space *space = program->spaces.items[0];
    struct redirect redirect = {OPTION,
                                &replacement->location,
                                &replacement->was_found,
                                .home = replacement->home,
                                .value = replacement->value,
                                .guards_registers = true};
    for (size_t i = 0; replacement->home && i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (placement->module != replacement->home)
            continue;
        redirect.destination = placement->base + replacement->value;
        redirect.original = replacement->original ? placement->base + replacement->original : 0;
    }
    if (replacement->home && !redirect.destination)
        return fail(ERROR_TARGET, "%s has changed since hwcov started; start it again",
                    replacement->home->path);
    return vec_push(&program->probes.redirects, redirect);
}

int replace_attach(replacement_list *list, struct program *program, struct process_view *process,
                   const struct module *target)
{
    vec_each (replacement, list) {
        const struct location *location = &replacement->location;
        int result = replacement->base ? link_home(replacement, program, process->pid) : 0;
        bool fits = !replacement->home || replacement->home->isa == program->isa;
        if (result == 0 && fits &&
            (location->module || location->symbol || program->executable == target))
            result = add_redirect(replacement, program);
        if (result < 0)
            return fail(-result, OPTION ": %s", error_message());
    }
    return program_apply_redirects(program, process);
}

int replace_check_found(const replacement_list *list, const struct program *program)
{
    const struct space *space = program->spaces.items[0];
    vec_each (replacement, list) {
        const struct location *location = &replacement->location;
        if (replacement->was_found)
            continue;
        error_set(OPTION " %s is in none of the modules that the program has loaded; if it is "
                         "stripped, write module+0xOFFSET",
                  location->text);
        const struct module *last = NULL;
        for (size_t i = 0, shown = 0; i < space_count(space); i++) {
            const struct placement *placement = space_at(space, i);
            if (!placement->module || placement->module == last)
                continue;
            if (location->module)
                error_set("%s%s %s", error_message(), last ? "," : ". It has loaded",
                          placement->module->name);
            else if (location->symbol && placement->in_scope && shown++ < MAX_MODULES_SHOWN)
                suggest_functions(placement->module, location->symbol);
            last = placement->module;
        }
        return -ERROR_TARGET;
    }
    return 0;
}
