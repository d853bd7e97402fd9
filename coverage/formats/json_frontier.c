#include "coverage/formats/json.h"
#include "image/symbols.h"

static json_t *json_of_place(const struct analysis *analysis, const struct module_analysis *module,
                             uint64_t offset)
{
    const struct function *function = analysis_function_at(module, offset);
    struct source_place place = analysis_place_at(module, offset);
    const char *path = place.line ? analysis->sources.files.items[place.file].path : NULL;
    return json_pack("{sosssosososo}", "module", plain_json_exact(module->name), "build_id",
                     module->module->build_id, "offset", document_hex(offset), "function",
                     function ? json_of_function_name(module, function) : json_null(), "file",
                     plain_json_exact(path), "line", path ? json_integer(place.line) : json_null());
}

json_t *json_of_guard(const struct frontier_branch *branch)
{
    struct frontier_guard guard;
    frontier_find_guard(branch, &guard);
    char *callee = guard.callee ? symbols_demangle(guard.callee) : NULL;
    json_t *object = json_pack("{ssssso}", "compare", guard.compare, "branch", guard.branch,
                               "after", plain_json_exact(callee));
    free(callee);
    return object;
}

static json_t *json_of_reach(const struct analysis *analysis, const struct frontier_branch *branch)
{
    const struct reach *reach = &branch->reach;
    json_t *risks = json_object(), *nearest = json_array();
    for (enum risk_kind kind = 0; kind < RISK_KIND_COUNT; kind++)
        json_object_set_new(risks, risk_names[kind], json_integer(reach->risks[kind]));
    for (size_t i = 0; i < MIN(reach->sites, COUNT_OF(branch->nearest)); i++) {
        const struct risk_site *site = &branch->nearest[i];
        nearest =
            document_push(nearest, json_pack("{ssso}", "kind", risk_names[site->kind], "place",
                                             json_of_place(analysis, site->module, site->offset)));
    }
    return json_pack("{sIsIsIsIsoso}", "blocks", (json_int_t)reach->blocks, "changed_blocks",
                     (json_int_t)reach->changed, "functions", (json_int_t)reach->functions,
                     "risky_sites", (json_int_t)reach->sites, "risks", risks, "nearest", nearest);
}

json_t *json_of_verdict(const struct verdict *verdict)
{
    json_t *bytes = json_array();
    for (size_t i = 0; i < verdict->range_count; i++)
        bytes = document_push(bytes, json_pack("[II]", (json_int_t)verdict->bytes[i].start,
                                               (json_int_t)verdict->bytes[i].end - 1));
    return json_pack("{sssosbsbsoso}", "solver", verdict_names[verdict->kind], "bytes", bytes,
                     "more_bytes", verdict->has_more_bytes, "size", verdict->has_size, "seen",
                     plain_json_exact(*verdict->seen ? verdict->seen : NULL), "wanted",
                     plain_json_exact(*verdict->wanted ? verdict->wanted : NULL));
}

static json_t *json_of_branch(const struct frontier *frontier, const struct frontier_branch *branch)
{
    return json_pack("{sososssIsosIsososIsoso}", "place",
                     json_of_place(frontier->analysis, branch->module, branch->block->last),
                     "guard", json_of_guard(branch), "went", profile_edge_kinds[branch->edge->kind],
                     "count", (json_int_t)branch->count, "blocked", document_hex(branch->blocked),
                     "attempts", (json_int_t)branch->attempts, "input",
                     plain_json_exact(frontier_branch_input(frontier, branch)), "behind",
                     json_of_reach(frontier->analysis, branch), "alike",
                     (json_int_t)branch->group_size - 1, "setting",
                     plain_json_exact(branch->setting), "verdict",
                     branch->verdict ? json_of_verdict(branch->verdict) : json_null());
}

static json_t *json_of_list(const struct frontier *frontier, const frontier_list *list, size_t rows)
{
    json_t *branches = json_array();
    for (size_t i = 0; i < MIN(rows, list->count); i++)
        branches = document_push(branches, json_of_branch(frontier, list->items[i]));
    return branches;
}

json_t *json_of_seeds(const struct frontier *frontier, size_t rows)
{
    json_t *seeds = json_array();
    for (size_t i = 0; i < MIN(rows, frontier->seeds.count); i++) {
        const struct frontier_seed *seed = &frontier->seeds.items[i];
        const char *path = profile_input_path(frontier->analysis->profile, seed->input);
        seeds =
            document_push(seeds, json_pack("{sosfsI}", "input", plain_json_exact(path), "score",
                                           seed->score, "branches", (json_int_t)seed->branches));
    }
    return seeds;
}

json_t *json_of_frontier(const struct frontier *frontier, size_t rows)
{
    return json_pack("{sIsososo}", "one_sided", (json_int_t)frontier->branches.count, "branches",
                     json_of_list(frontier, &frontier->entries, rows), "settings",
                     json_of_list(frontier, &frontier->settings, rows), "seeds",
                     json_of_seeds(frontier, rows));
}
