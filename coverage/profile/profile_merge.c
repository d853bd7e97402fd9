/* Adding up profiles. Every part of the sum has one canonical order, so equal sums are equal files.
 */
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/search.h"
#include "base/text.h"
#include "coverage/profile/profile.h"
#include "forkserver/input/corpus.h"

typedef VEC(uint32_t) index_list;

/* A profile, and where its inputs and modules are in the sum. */
struct part {
    const struct profile *profile;
    index_list inputs, modules;
};

struct part_edge {
    struct profile_edge edge; /* its module is the sum's, but its set is the part's */
    const struct part *part;
};

struct merger {
    struct profile *sum;
    VEC(struct part) parts;
    VEC(struct part_edge) edges; /* of the module at hand */
    struct table sets;           /* a hash of the content, to the index in the sum */
};

/* Files of one name in different folders are different modules, such as plug-ins that different
 * inputs load, only if the profiles have something else in common. */
static int check_namesakes(const struct profile *a, const struct profile_module *ours,
                           const struct profile *b, bool are_related)
{
    const char *name = text_base_name(ours->path);
    vec_each (theirs, &b->modules) {
        if (strcmp(text_base_name(theirs->path), name) != 0 ||
            profile_find_module(a, theirs->build_id))
            continue;
        if (!are_related || strcmp(ours->path, theirs->path) == 0)
            return fail(ERROR_INPUT,
                        "%s and %s are from different builds of %s (%s and %s); profile both "
                        "corpora with one build",
                        a->origin, b->origin, name, ours->build_id, theirs->build_id);
        log_warning("%s and %s differ, and count as two modules", ours->path, theirs->path);
    }
    return 0;
}

int profile_check_builds(const struct profile *a, const struct profile *b)
{
    int shared = 0, result = 0;
    vec_each (ours, &a->modules)
        shared += profile_find_module(b, ours->build_id) != NULL;
    vec_each (ours, &a->modules)
        if (!profile_find_module(b, ours->build_id))
            result = result ?: check_namesakes(a, ours, b, shared > 0);
    return result ?: shared;
}

static int compare_inputs(const void *left, const void *right)
{
    const struct profile_input *a = left, *b = right;
    return COMPARE(a->time_ms, b->time_ms) ?: strcmp(a->path, b->path);
}

static int compare_modules(const void *left, const void *right)
{
    const struct profile_module *a = left, *b = right;
    return strcmp(a->build_id, b->build_id) ?: strcmp(a->path, b->path);
}

static int merge_inputs(struct merger *merger)
{
    struct profile *sum = merger->sum;
    VEC(struct profile_input) all = {0};
    int result = 0;
    vec_each (part, &merger->parts)
        vec_each (input, &part->profile->inputs)
            result = result ?: vec_push(&all, *input);
    vec_sort(&all, compare_inputs);
    vec_each (input, &all)
        if (input == all.items || compare_inputs(input - 1, input) != 0)
            result = result ?: profile_add_input(sum, input->path, input->time_ms);
    vec_finish(&all);
    if (result == 0 && sum->inputs.count > CORPUS_MAX_INPUTS)
        return fail(ERROR_LIMIT, "the sum has more than %d inputs; merge fewer files",
                    CORPUS_MAX_INPUTS);
    vec_each (part, &merger->parts) {
        vec_each (input, &part->profile->inputs) {
            size_t index = vec_partition(&sum->inputs, other, compare_inputs(other, input) < 0);
            result = result ?: vec_push(&part->inputs, index);
        }
    }
    return result;
}

static int merge_modules(struct merger *merger)
{
    struct profile *sum = merger->sum;
    VEC(struct profile_module) all = {0};
    int result = 0;
    vec_each (part, &merger->parts)
        vec_each (module, &part->profile->modules)
            result = result ?: vec_push(&all, *module);
    vec_sort(&all, compare_modules);
    vec_each (module, &all)
        if (module == all.items || strcmp(module[-1].build_id, module->build_id) != 0)
            result = result ?: profile_add_module(sum, module->path, module->build_id);
    vec_finish(&all);
    vec_each (part, &merger->parts) {
        vec_each (module, &part->profile->modules) {
            size_t index =
                vec_partition(&sum->modules, other, strcmp(other->build_id, module->build_id) < 0);
            result = result ?: vec_push(&part->modules, index);
        }
    }
    return result;
}

/* Steps through a list of spans. */
struct cursor {
    const span_list *spans;
    size_t index;
};

/* What the list says about `offset`, and how far that holds. A gap has a count of 0. */
static struct profile_span piece_at(struct cursor *cursor, uint32_t offset)
{
    const span_list *spans = cursor->spans;
    while (cursor->index < spans->count && spans->items[cursor->index].end <= offset)
        cursor->index++;
    if (cursor->index == spans->count)
        return (struct profile_span){offset, UINT32_MAX, 0, PROFILE_NONE};
    struct profile_span span = spans->items[cursor->index];
    return span.start <= offset ? span : (struct profile_span){offset, span.start, 0, PROFILE_NONE};
}

static int add_spans(span_list *sum, const span_list *added, const index_list *inputs)
{
    struct cursor ours = {sum}, theirs = {added};
    span_list merged = {0};
    int result = 0;
    for (uint32_t offset = 0; offset < UINT32_MAX && result == 0;) {
        struct profile_span a = piece_at(&ours, offset), b = piece_at(&theirs, offset);
        uint32_t first =
            b.first_input == PROFILE_NONE ? b.first_input : inputs->items[b.first_input];
        struct profile_span span = {offset, MIN(a.end, b.end), count_add(a.count, b.count),
                                    MIN(a.first_input, first)};
        if (span.count)
            result = span_list_append(&merged, span);
        offset = span.end;
    }
    vec_finish(sum);
    *sum = merged;
    return result;
}

/* Takes over `set`, and gives the index of its equal in the sum. */
static int intern_set(struct merger *merger, input_set set, uint32_t *index)
{
    XXH128_hash_t hash = XXH3_128bits(set.items, set.count * sizeof *set.items);
    const uint64_t *known = table_find(&merger->sets, hash.low64, hash.high64);
    *index = known ? *known : merger->sum->sets.count;
    int result = known ? 0 : table_set(&merger->sets, hash.low64, hash.high64, *index);
    if (!known && result == 0)
        result = vec_push(&merger->sum->sets, set);
    if (known || result < 0)
        vec_finish(&set);
    return result;
}

static int unite_sets(struct merger *merger, struct range equal, uint32_t *index)
{
    input_set united = {0};
    int result = 0;
    for (size_t i = equal.start; i < equal.end; i++) {
        const struct part *part = merger->edges.items[i].part;
        uint32_t inputs = merger->edges.items[i].edge.inputs;
        if (inputs == PROFILE_NONE)
            continue;
        input_set_each (input, &part->profile->sets.items[inputs])
            result = result ?: input_set_add(&united, part->inputs.items[input]);
    }
    if (result == 0 && united.count)
        return intern_set(merger, united, index);
    vec_finish(&united);
    return result;
}

/* Adds one edge for the equal ones at these indexes. */
static int add_edge(struct merger *merger, struct profile_module *module, struct range equal)
{
    const struct part_edge *edges = merger->edges.items;
    struct profile_edge edge = edges[equal.start].edge;
    for (size_t i = equal.start + 1; i < equal.end; i++)
        edge.count = count_add(edge.count, edges[i].edge.count);
    bool has_other_side =
        (equal.start && edges[equal.start - 1].edge.from == edge.from) ||
        (equal.end < merger->edges.count && edges[equal.end].edge.from == edge.from);
    edge.inputs = PROFILE_NONE;
    int result = has_other_side ? 0 : unite_sets(merger, equal, &edge.inputs);
    return result ?: vec_push(&module->edges, edge);
}

static int gather_module(struct merger *merger, struct profile_module *sum, const struct part *part,
                         const struct profile_module *module)
{
    int result = add_spans(&sum->spans, &module->spans, &part->inputs);
    vec_each (range, &module->scope)
        result = result ?: vec_push(&sum->scope, *range);
    vec_each (edge, &module->edges) {
        struct part_edge moved = {*edge, part};
        moved.edge.to_module = part->modules.items[edge->to_module];
        result = result ?: vec_push(&merger->edges, moved);
    }
    return result;
}

static int merge_counts(struct merger *merger, size_t index)
{
    struct profile_module *sum = &merger->sum->modules.items[index];
    int result = 0;
    merger->edges.count = 0;
    vec_each (part, &merger->parts)
        for (size_t i = 0; i < part->modules.count && result == 0; i++)
            if (part->modules.items[i] == index)
                result = gather_module(merger, sum, part, &part->profile->modules.items[i]);
    range_list_normalize(&sum->scope);
    vec_sort(&merger->edges, profile_compare_edges);
    const struct part_edge *edges = merger->edges.items;
    for (struct range equal = {0}; equal.end < merger->edges.count && result == 0;) {
        equal.start = equal.end++;
        while (equal.end < merger->edges.count &&
               profile_compare_edges(&edges[equal.start], &edges[equal.end]) == 0)
            equal.end++;
        result = add_edge(merger, sum, equal);
    }
    return result;
}

int profile_merge(struct profile *sum, const struct profile *parts, size_t count)
{
    struct merger merger = {sum};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        result = vec_push(&merger.parts, (struct part){&parts[i]});
        for (size_t total = 0; total < PROFILE_TOTAL_COUNT; total++)
            profile_total_add(&sum->totals, total, profile_total(&parts[i].totals, total));
    }
    result = result ?: merge_inputs(&merger);
    result = result ?: merge_modules(&merger);
    for (size_t i = 0; i < sum->modules.count && result == 0; i++)
        result = merge_counts(&merger, i);
    vec_each (part, &merger.parts) {
        vec_finish(&part->inputs);
        vec_finish(&part->modules);
    }
    vec_finish(&merger.parts);
    vec_finish(&merger.edges);
    table_finish(&merger.sets);
    return result;
}
