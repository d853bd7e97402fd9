/* --allocator: from the option's text to redirects. */
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/heap_setup.h"
#include "image/symbols.h"

#define OPTION "--allocator"
#define BIT(kind) (1U << (kind))
#define AMOUNT (BIT(HEAP_COUNT) | BIT(HEAP_ALIGNMENT))

enum {
    MAX_TEXT = 4096
};

static const char *const argument_names[HEAP_ARGUMENT_KINDS] = {
    [HEAP_POINTER] = "pointer",
    [HEAP_SIZE] = "size",
    [HEAP_COUNT] = "count",
    [HEAP_ALIGNMENT] = "alignment",
};

static const struct model {
    const char *name, *arguments; /* those of the C library's function */
    enum heap_duty duty;
    unsigned needed, optional;
} models[] = {
    {"malloc", "size", HEAP_ALLOCATES, BIT(HEAP_SIZE), AMOUNT},
    {"calloc", "count,size", HEAP_ALLOCATES_ZEROS, BIT(HEAP_SIZE), AMOUNT},
    {"memalign", "alignment,size", HEAP_ALLOCATES, BIT(HEAP_SIZE), AMOUNT},
    {"realloc", "pointer,size", HEAP_RESIZES, BIT(HEAP_POINTER) | BIT(HEAP_SIZE), AMOUNT},
    {"free", "pointer", HEAP_FREES, BIT(HEAP_POINTER)},
    {"malloc_usable_size", "pointer", HEAP_MEASURES, BIT(HEAP_POINTER)},
};

static int parse_argument(const struct model *model, const char *name, unsigned position,
                          struct heap_signature *signature)
{
    if (position > HEAP_ALLOCATOR_ARGUMENTS)
        return fail(ERROR_LIMIT, "a function may have up to %d arguments",
                    HEAP_ALLOCATOR_ARGUMENTS);
    if (strcmp(name, "_") == 0)
        return 0;
    for (size_t kind = 0; kind < HEAP_ARGUMENT_KINDS; kind++) {
        if (strcasecmp(name, argument_names[kind]) != 0)
            continue;
        if (signature->positions[kind] || !((model->needed | model->optional) & BIT(kind)))
            return fail(ERROR_USAGE, "%s has no use for this '%s'; write _ in its place",
                        model->name, name);
        signature->positions[kind] = position;
        return 0;
    }
    return fail(ERROR_USAGE, "'%s' is none of pointer, size, count, alignment and _", name);
}

static int parse_arguments(const struct model *model, char *list, struct heap_signature *signature)
{
    *signature = (struct heap_signature){model->duty};
    int result = 0;
    for (unsigned position = 1; result == 0 && list; position++)
        result = parse_argument(model, text_trim(strsep(&list, ",")), position, signature);
    for (size_t kind = 0; result == 0 && kind < HEAP_ARGUMENT_KINDS; kind++)
        if ((model->needed & BIT(kind)) && !signature->positions[kind])
            return fail(ERROR_USAGE, "%s needs the argument '%s'", model->name,
                        argument_names[kind]);
    return result;
}

static int parse_signature(char *text, struct heap_signature *signature)
{
    char *list = strchr(text, '('), *last = text + strlen(text) - 1, usual[MAX_TEXT];
    if (list && *last != ')')
        return fail(ERROR_USAGE, "the arguments must end with ')'");
    if (list)
        *list++ = *last = '\0';
    const char *name = text_trim(text);
    for (const struct model *model = models; model < models + COUNT_OF(models); model++)
        if (strcasecmp(name, model->name) == 0)
            return parse_arguments(model, list ?: strcpy(usual, model->arguments), signature);
    return fail(ERROR_USAGE,
                "'%s' is none of malloc, calloc, memalign, realloc, free and malloc_usable_size",
                name);
}

static int parse(const char *given, struct private_function *function)
{
    char text[MAX_TEXT];
    if (snprintf(text, sizeof text, "%s", given) >= MAX_TEXT)
        return fail(ERROR_LIMIT, "it may have up to %d bytes", MAX_TEXT - 1);
    char *equals = strrchr(text, '=');
    if (!equals || equals == text)
        return fail(ERROR_USAGE, "write LOCATION=KIND, as in pool_get=malloc(_,size)");
    *equals = '\0';
    return parse_signature(text_trim(equals + 1), &function->signature)
               ?: location_init(&function->location, text_trim(text));
}

static bool has_duty(const struct heap_setup *setup, enum heap_duty duty)
{
    for (size_t i = 0; i < setup->allocator_count; i++)
        if (setup->allocators[i].signature.duty == duty)
            return true;
    return false;
}

int heap_private_parse(struct heap_setup *setup, const text_list *texts)
{
    if (texts->count > HEAP_ALLOCATORS)
        return fail(ERROR_LIMIT, OPTION " may be given up to %d times", HEAP_ALLOCATORS);
    vec_each (text, texts) {
        int result = parse(*text, &setup->allocators[setup->allocator_count++]);
        if (result < 0)
            return fail(-result, OPTION " '%.200s': %s", *text, error_message());
    }
    if (texts->count && !has_duty(setup, HEAP_ALLOCATES) &&
        !has_duty(setup, HEAP_ALLOCATES_ZEROS) && !has_duty(setup, HEAP_RESIZES))
        return fail(ERROR_USAGE, OPTION " names no function that allocates; add LOCATION=malloc");
    return 0;
}

static int redirect_one(struct heap_setup *setup, size_t index, struct program *program, pid_t pid,
                        uint64_t base)
{
    struct private_function *function = &setup->allocators[index];
    char name[64];
    snprintf(name, sizeof name, HEAP_ALLOCATOR_SYMBOL, index);
    const struct symbol *entry = symbols_find(setup->library, name);
    if (!entry)
        return fail(ERROR_SYSTEM, HEAP_LIBRARY " has no %s; install hwcov again", name);
    uint64_t record = program->heap_address + offsetof(struct heap_control, allocators) +
                      index * sizeof(struct heap_allocator);
    struct heap_allocator allocator = {.signature = function->signature};
    struct redirect redirect = {OPTION,
                                &function->location,
                                &function->was_found,
                                .home = setup->library,
                                .destination = base + entry->offset,
                                .original = record + offsetof(struct heap_allocator, original)};
    return process_write(pid, record, &allocator, sizeof allocator)
               ?: vec_push(&program->probes.redirects, redirect);
}

int heap_private_redirect(struct heap_setup *setup, struct program *program, pid_t pid,
                          uint64_t base, bool is_target)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < setup->allocator_count; i++) {
        const struct location *location = &setup->allocators[i].location;
        if (location->module || location->symbol || is_target)
            result = redirect_one(setup, i, program, pid, base);
    }
    return result;
}

int heap_check_found(const struct session *session)
{
    for (size_t i = 0; session->heap && i < session->heap->allocator_count; i++)
        if (!session->heap->allocators[i].was_found)
            return fail(ERROR_TARGET,
                        OPTION " %s is in none of the modules that the program has loaded; if it "
                               "is stripped, write module+0xOFFSET",
                        session->heap->allocators[i].location.text);
    return 0;
}
