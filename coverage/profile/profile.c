#include "coverage/profile/profile.h"

#include <string.h>

#include "base/error.h"
#include "base/search.h"

const char *const profile_total_names[PROFILE_TOTAL_COUNT] = {
    "runs", "crashes", "timeouts", "skipped", "not_run", "inferred", "gaps", "generated"};

const char *const profile_edge_kinds[] = {
    [EDGE_NOT_TAKEN] = "not-taken", [EDGE_TAKEN] = "taken", [EDGE_INDIRECT] = "indirect"};

uint64_t profile_total(const struct profile_totals *totals, size_t index)
{
    uint64_t value;
    memcpy(&value, (const char *)totals + index * sizeof value, sizeof value);
    return value;
}

void profile_total_add(struct profile_totals *totals, size_t index, uint64_t amount)
{
    uint64_t value = count_add(profile_total(totals, index), amount);
    memcpy((char *)totals + index * sizeof value, &value, sizeof value);
}

void profile_finish(struct profile *profile)
{
    vec_each (input, &profile->inputs)
        free(input->path);
    vec_each (module, &profile->modules) {
        free(module->path);
        free(module->build_id);
        vec_finish(&module->scope);
        vec_finish(&module->spans);
        vec_finish(&module->edges);
    }
    vec_each (set, &profile->sets)
        vec_finish(set);
    vec_finish(&profile->inputs);
    vec_finish(&profile->modules);
    vec_finish(&profile->sets);
    free(profile->origin);
    *profile = (struct profile){0};
}

int profile_add_input(struct profile *profile, const char *path, uint64_t time_ms)
{
    struct profile_input input = {strdup(path), time_ms};
    int result = input.path ? vec_push(&profile->inputs, input) : fail_memory();
    if (result < 0)
        free(input.path);
    return result;
}

int profile_add_module(struct profile *profile, const char *path, const char *build_id)
{
    struct profile_module module = {strdup(path), strdup(build_id)};
    int result =
        module.path && module.build_id ? vec_push(&profile->modules, module) : fail_memory();
    if (result < 0) {
        free(module.path);
        free(module.build_id);
    }
    return result;
}

int profile_of_no_runs(struct profile *profile, const struct module *module)
{
    int result = profile_add_module(profile, module->path, module->build_id);
    if (result < 0)
        return result;
    range_list *scope = &profile->modules.items->scope;
    vec_each (segment, &module->segments)
        result = result ?: vec_push(scope, module_segment_code(segment));
    range_list_normalize(scope);
    return result;
}

const char *profile_input_path(const struct profile *profile, uint32_t input)
{
    return input == PROFILE_NONE ? NULL : profile->inputs.items[input].path;
}

const struct profile_module *profile_find_module(const struct profile *profile,
                                                 const char *build_id)
{
    size_t index = vec_partition(&profile->modules, module, strcmp(module->build_id, build_id) < 0);
    const struct profile_module *found =
        index < profile->modules.count ? &profile->modules.items[index] : NULL;
    return found && strcmp(found->build_id, build_id) == 0 ? found : NULL;
}

const struct profile_span *profile_span_from(const struct profile_module *module, uint64_t offset)
{
    size_t index = vec_partition(&module->spans, span, span->end <= offset);
    return index < module->spans.count ? &module->spans.items[index] : NULL;
}

uint64_t profile_count_at(const struct profile_module *module, uint64_t offset)
{
    const struct profile_span *span = profile_span_from(module, offset);
    return span && span->start <= offset ? span->count : 0;
}

size_t profile_edges_from(const struct profile_module *module, uint64_t offset)
{
    return vec_partition(&module->edges, edge, edge->from < offset);
}

const struct profile_edge *profile_find_side(const struct profile_module *module, uint64_t offset,
                                             enum edge_kind kind)
{
    for (size_t i = profile_edges_from(module, offset);
         i < module->edges.count && module->edges.items[i].from == offset; i++)
        if (module->edges.items[i].kind == kind)
            return &module->edges.items[i];
    return NULL;
}

int profile_compare_edges(const void *left, const void *right)
{
    const struct profile_edge *a = left, *b = right;
    if (a->from != b->from || a->kind != b->kind)
        return COMPARE(a->from, b->from) ?: COMPARE(a->kind, b->kind);
    return COMPARE(a->to_module, b->to_module) ?: COMPARE(a->to, b->to);
}

int span_list_append(span_list *spans, struct profile_span span)
{
    struct profile_span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
    if (!last || last->end != span.start || last->count != span.count ||
        last->first_input != span.first_input)
        return vec_push(spans, span);
    last->end = span.end;
    return 0;
}

int input_set_add(input_set *set, size_t input)
{
    while (set->count <= input / 64)
        if (vec_push(set, 0) < 0)
            return -ERROR_MEMORY;
    set->items[input / 64] |= (uint64_t)1 << input % 64;
    return 0;
}

uint32_t input_set_next(const input_set *set, size_t input)
{
    for (; input / 64 < set->count; input = ALIGN_DOWN(input, 64) + 64) {
        uint64_t rest = set->items[input / 64] >> input % 64;
        if (rest)
            return input + __builtin_ctzll(rest);
    }
    return PROFILE_NONE;
}
