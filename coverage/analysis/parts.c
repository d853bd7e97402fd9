#include "coverage/analysis/parts.h"

#include <ctype.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "coverage/analysis/references.h"

enum {
    MAX_ROUNDS = 32,
    LARGE_FILE_SHARE = 3, /* a file with over a third of the code is no part of it */
};

/* Among the functions that never ran, each has a head: the outermost that every path of direct
 * calls to it goes through. */
struct heads {
    const struct module_analysis *module;
    VEC(uint32_t) callees, queue;
    struct {
        struct range callees; /* indexes */
        uint32_t head;
        bool is_called, is_head;
    } *nodes; /* for each function */
};

static bool has_run(const struct function *function)
{
    return function->ratios[METRIC_FUNCTIONS].covered;
}

static int list_callees(struct heads *heads, size_t index)
{
    const struct module_analysis *module = heads->module;
    const struct function *function = &module->functions.items[index];
    heads->nodes[index].callees.start = heads->callees.count;
    int result = 0;
    function_each_block (block, module, function) {
        if (block->target == PROFILE_NONE || function_holds(function, block->target))
            continue;
        const struct function *callee = analysis_function_at(module, block->target);
        if (!callee || has_run(callee))
            continue;
        heads->nodes[callee - module->functions.items].is_called = true;
        result = result ?: vec_push(&heads->callees, callee - module->functions.items);
        heads->nodes[callee - module->functions.items].is_head |= has_run(function);
    }
    heads->nodes[index].callees.end = heads->callees.count;
    return result;
}

/* Claims what `head` leads to. What another has claimed becomes a head itself; gives 1 if so. */
static int claim(struct heads *heads, uint32_t head)
{
    bool has_added = false;
    heads->nodes[head].head = head;
    heads->queue.count = 0;
    int result = vec_push(&heads->queue, head);
    for (size_t next = 0; next < heads->queue.count && result == 0; next++) {
        struct range callees = heads->nodes[heads->queue.items[next]].callees;
        for (size_t i = callees.start; i < callees.end && result == 0; i++) {
            uint32_t callee = heads->callees.items[i];
            if (heads->nodes[callee].is_head || heads->nodes[callee].head == head)
                continue;
            if (heads->nodes[callee].head == PROFILE_NONE) {
                heads->nodes[callee].head = head;
                result = vec_push(&heads->queue, callee);
            } else {
                has_added = heads->nodes[callee].is_head = true;
            }
        }
    }
    return result ?: has_added;
}

static int claim_all(struct heads *heads)
{
    size_t count = heads->module->functions.count;
    for (size_t i = 0; i < count; i++)
        heads->nodes[i].head = PROFILE_NONE;
    int has_added = 0;
    for (size_t i = 0; i < count && has_added >= 0; i++)
        if (heads->nodes[i].is_head || !heads->nodes[i].is_called)
            has_added |= claim(heads, i);
    /* What is left calls itself in circles. */
    for (size_t i = 0; i < count && has_added >= 0; i++)
        if (heads->nodes[i].head == PROFILE_NONE)
            has_added |= claim(heads, i);
    return has_added < 0 ? -ERROR_MEMORY : has_added;
}

static int find_heads(struct heads *heads)
{
    int result = 0;
    for (size_t i = 0; i < heads->module->functions.count && result == 0; i++)
        result = list_callees(heads, i);
    if (result < 0)
        return result;
    int round = 0;
    do
        result = claim_all(heads);
    while (result > 0 && ++round < MAX_ROUNDS);
    return MIN(result, 0);
}

/* Cuts a demangled name down to its class or namespace, without template arguments. */
static void keep_scope(char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char *into = name, *end = name;
    int depth = 0;
    for (const char *from = name; *from; from++) {
        if (text_starts_with(from, anonymous)) {
            from += strlen(anonymous) - 1;
            continue;
        }
        if (depth == 0 && (*from == '(' || text_starts_with(from, "operator")))
            break;
        if (depth == 0 && *from == ' ') /* after a return type */
            into = end = name;
        else if (depth == 0 && text_starts_with(from, "::"))
            end = into, *into++ = *from;
        else if (depth == 0 && *from != '<')
            *into++ = *from;
        depth += (*from == '<') - (*from == '>');
    }
    *end = '\0';
    if (text_starts_with(name, "std::"))
        name[strlen("std")] = '\0';
}

/* The length of the first two words, in snake case or camel case. */
static int prefix_length(const char *name)
{
    const uint8_t *at = (const uint8_t *)name;
    for (int words = 0; words < 2; words++) {
        while (*at && !isalnum(*at))
            at++;
        while (isupper(*at))
            at++;
        while (islower(*at) || isdigit(*at))
            at++;
    }
    return (const char *)at - name;
}

struct grouping {
    struct parts *parts;
    const struct module_analysis *module;
    const struct sources *sources;
    struct table file_blocks; /* by file */
    struct table by_name;     /* by its hash: the index of a part */
};

/* A new string: its class or file, or else empty. */
static char *home_of(const struct grouping *grouping, const struct function *function)
{
    char *name = analysis_function_name(grouping->module, function);
    if (name)
        keep_scope(name);
    if (!name || *name || !function->place.line ||
        *table_find(&grouping->file_blocks, function->place.file, 0) >
            grouping->module->ratios[METRIC_BLOCKS].total / LARGE_FILE_SHARE)
        return name;
    free(name);
    const char *path = grouping->sources->files.items[function->place.file].path;
    return text_format("%s", text_base_name(path));
}

/* Gives the part a new name, and its head if it has no home. */
static int name_part(const struct grouping *grouping, const struct function *function,
                     const struct function *head, struct part *part)
{
    char *name = home_of(grouping, function);
    if (name && !*name && head != function) {
        free(name);
        name = home_of(grouping, head);
    }
    if (name && !*name) {
        free(name);
        part->head = head;
        char *whole = analysis_function_name(grouping->module, head);
        name = whole ? text_format("%.*s*", head->symbol ? prefix_length(whole) : INT32_MAX, whole)
                     : NULL;
        free(whole);
    }
    part->name = name;
    return name ? 0 : -ERROR_MEMORY;
}

static void count_member(struct part *part, const struct function *function)
{
    ratio_count(&part->functions, has_run(function));
    if (has_run(function))
        return;
    uint32_t blocks = function->ratios[METRIC_BLOCKS].total;
    part->unrun_blocks += blocks;
    if (!part->largest_unrun || blocks > part->largest_unrun->ratios[METRIC_BLOCKS].total)
        part->largest_unrun = function;
}

static int add_member(struct grouping *grouping, const struct function *function,
                      const struct function *head)
{
    struct parts *parts = grouping->parts;
    struct part part = {0};
    int result = name_part(grouping, function, head, &part)
                     ?: vec_reserve(&parts->list, parts->list.count + 1);
    XXH128_hash_t hash = XXH3_128bits(part.name, result < 0 ? 0 : strlen(part.name));
    const uint64_t *known = table_find(&grouping->by_name, hash.low64, hash.high64);
    size_t index = known ? *known : parts->list.count;
    if (result < 0 || known) {
        free(part.name);
    } else {
        parts->list.items[parts->list.count++] = part;
        result = table_set(&grouping->by_name, hash.low64, hash.high64, index);
    }
    if (result < 0)
        return result;
    if (parts->list.items[index].head != part.head)
        parts->list.items[index].head = NULL;
    parts->indexes[function - grouping->module->functions.items] = index;
    count_member(&parts->list.items[index], function);
    return 0;
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = *(const struct part *const *)left;
    const struct part *b = *(const struct part *const *)right;
    return COMPARE(b->unrun_blocks, a->unrun_blocks) ?: COMPARE(a, b);
}

static void choose_samples(struct parts *parts, const struct module_analysis *module)
{
    vec_each (function, &module->functions) {
        struct part *part = &parts->list.items[parts->indexes[function - module->functions.items]];
        uint32_t least = part->sample ? part->sample->ratios[METRIC_BLOCKS].total : 0;
        if (!part->head || part->functions.total == 1 ||
            function->ratios[METRIC_BLOCKS].total <= least)
            continue;
        char hint[HINT_SIZE];
        reference_hint(module, function, hint);
        if (hint_has_strings(hint))
            part->sample = function;
    }
}

static int settle(struct parts *parts, const struct module_analysis *module)
{
    choose_samples(parts, module);
    int result = 0;
    vec_each (part, &parts->list) {
        if (part->head) {
            part->sample = part->sample ?: part->head;
            free(part->name);
            if (!(part->name = analysis_function_name(module, part->head)))
                return -ERROR_MEMORY;
        }
        if (part->unrun_blocks)
            result = result ?: vec_push(&parts->unrun, part);
    }
    vec_sort(&parts->unrun, compare_parts);
    return result;
}

static int measure_files(struct grouping *grouping)
{
    vec_each (function, &grouping->module->functions) {
        if (!function->place.line)
            continue;
        uint64_t *blocks = table_insert(&grouping->file_blocks, function->place.file, 0);
        if (!blocks)
            return -ERROR_MEMORY;
        *blocks += function->ratios[METRIC_BLOCKS].total;
    }
    return 0;
}

int parts_init(struct parts *parts, const struct module_analysis *module,
               const struct sources *sources)
{
    size_t count = module->functions.count;
    *parts = (struct parts){.indexes = calloc(count + 1, sizeof *parts->indexes)};
    struct heads heads = {module, .nodes = calloc(count + 1, sizeof *heads.nodes)};
    struct grouping grouping = {parts, module, sources};
    int result = parts->indexes && heads.nodes ? find_heads(&heads) : fail_memory();
    result = result ?: measure_files(&grouping);
    const struct function *functions = module->functions.items;
    for (size_t i = 0; i < count && result == 0; i++)
        result = add_member(&grouping, &functions[i], &functions[heads.nodes[i].head]);
    free(heads.nodes);
    vec_finish(&heads.callees);
    vec_finish(&heads.queue);
    table_finish(&grouping.file_blocks);
    table_finish(&grouping.by_name);
    return result ?: settle(parts, module);
}

void parts_finish(struct parts *parts)
{
    vec_each (part, &parts->list)
        free(part->name);
    vec_finish(&parts->list);
    vec_finish(&parts->unrun);
    free(parts->indexes);
    parts->indexes = NULL;
}
