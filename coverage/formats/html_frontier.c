/* The whole frontier, for page/frontier.js. It may have 100,000 entries, so they name their places
 * by numbers, where report.json spells the best few out. */
#include "base/error.h"
#include "coverage/formats/html.h"

enum {
    SEED_ROWS = 1000
};

struct writer {
    const struct frontier *frontier;
    uint32_t *next_alike; /* for each branch, the index of the next in its group, or 0 */
};

/* [module, offset, file, line or 0] */
static json_t *json_of_place(const struct writer *writer, const struct module_analysis *module,
                             uint64_t offset)
{
    struct source_place place = analysis_place_at(module, offset);
    return json_pack("[IIII]", (json_int_t)(module - writer->frontier->analysis->modules.items),
                     (json_int_t)offset, (json_int_t)place.file, (json_int_t)place.line);
}

static json_t *json_of_alike(const struct writer *writer, const struct frontier_branch *branch)
{
    json_t *places = json_array();
    uint32_t index = branch->group;
    do {
        const struct frontier_branch *other = &writer->frontier->branches.items[index];
        if (other != branch)
            places =
                document_push(places, json_of_place(writer, other->module, other->block->last));
    } while ((index = writer->next_alike[index]));
    return places;
}

/* [kind, place] */
static json_t *json_of_nearest(const struct writer *writer, const struct frontier_branch *branch)
{
    json_t *sites = json_array();
    for (size_t i = 0; i < MIN(branch->reach.sites, COUNT_OF(branch->nearest)); i++) {
        const struct risk_site *site = &branch->nearest[i];
        sites = document_push(sites, json_pack("[so]", risk_names[site->kind],
                                               json_of_place(writer, site->module, site->offset)));
    }
    return sites;
}

static json_t *json_of_risks(const struct reach *reach)
{
    json_t *risks = json_object();
    for (enum risk_kind kind = 0; kind < RISK_KIND_COUNT; kind++)
        if (reach->risks[kind])
            risks = document_put(risks, risk_names[kind], json_integer(reach->risks[kind]));
    return risks;
}

static json_t *json_of_condition(const struct verdict *verdict)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (stream)
        verdict_write_condition(stream, plain_write_line, verdict);
    json_t *string = stream && fclose(stream) == 0 ? plain_json_exact(text) : NULL;
    free(text);
    return string;
}

static json_t *json_of_entry(const struct writer *writer, const struct frontier_branch *branch)
{
    json_t *entry = json_pack(
        "{sososssIsosIsososo}", "place", json_of_place(writer, branch->module, branch->block->last),
        "guard", json_of_guard(branch), "went", profile_edge_kinds[branch->edge->kind], "count",
        (json_int_t)branch->count, "input",
        plain_json_exact(frontier_branch_input(writer->frontier, branch)), "blocks",
        (json_int_t)branch->reach.blocks, "risks", json_of_risks(&branch->reach), "nearest",
        json_of_nearest(writer, branch), "alike", json_of_alike(writer, branch));
    if (branch->setting)
        entry = document_put(entry, "cause", plain_json_exact(branch->setting));
    if (frontier_changes(branch))
        entry = document_put(entry, "changed", json_integer(frontier_changes(branch)));
    if (!branch->verdict || branch->verdict->kind == VERDICT_SETTING)
        return entry;
    entry = document_put(entry, "cause", json_of_condition(branch->verdict));
    return document_put(entry, "solver", json_string(verdict_meanings[branch->verdict->kind]));
}

static json_t *json_of_entries(const struct writer *writer, const frontier_list *list)
{
    json_t *entries = json_array();
    vec_each (branch, list)
        entries = document_push(entries, json_of_entry(writer, *branch));
    return entries;
}

int page_write_frontier(const struct page *page, const struct frontier *frontier)
{
    struct writer writer = {frontier, calloc(frontier->branches.count + 1, sizeof(uint32_t))};
    if (!writer.next_alike)
        return fail_memory();
    for (uint32_t i = frontier->branches.count; i--;) {
        uint32_t first = frontier->branches.items[i].group;
        if (first != i) {
            writer.next_alike[i] = writer.next_alike[first];
            writer.next_alike[first] = i;
        }
    }
    json_t *data = json_pack("{sososo}", "branches", json_of_entries(&writer, &frontier->entries),
                             "settings", json_of_entries(&writer, &frontier->settings), "seeds",
                             json_of_seeds(frontier, SEED_ROWS));
    free(writer.next_alike);
    return page_write_data(page, "frontier-data", data);
}
