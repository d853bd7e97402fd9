#include "coverage/frontier/reach.h"

#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "image/code.h"
#include "image/symbols.h"

/* What a search reads, kept apart from the rest so that it stays in the cache. */
struct node {
    uint32_t first_link, link_count;
    uint32_t blocks; /* 0 until it is scanned */
    uint32_t changed;
    uint32_t first_site, site_count;
    uint32_t risks[RISK_KIND_COUNT];
    bool is_function, is_runtime;
};

struct node_code {
    const struct module_analysis *module;
    const struct function *function;
    const struct block *block; /* NULL for the whole function */
};

struct reach_graph {
    const struct analysis *analysis;
    VEC(struct node) nodes;
    VEC(struct node_code) code; /* of each node */
    VEC(uint32_t) seen_by;      /* the last search that met each node */
    VEC(uint32_t) links, queue;
    VEC(struct risk_site) sites;
    struct table index; /* by module and start_of() */
    struct table names; /* of functions, hashed: the module's index, and the offset below it */
    uint32_t search;
    bool enters_runtime; /* only a search that starts there does */
};

static uint64_t hash_name(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

static int index_names(struct reach_graph *graph)
{
    int result = 0;
    for (size_t i = 0; i < graph->analysis->modules.count; i++) {
        const struct module *module = graph->analysis->modules.items[i].module;
        const struct symbol *symbol;
        for (size_t n = 0; result == 0 && (symbol = symbols_nth(module, n)); n++)
            if (symbol->is_function && symbol->offset < UINT32_MAX)
                result = table_set(&graph->names, hash_name(symbol->name), 0,
                                   (uint64_t)i << 32 | symbol->offset);
    }
    return result;
}

int reach_graph_create(const struct analysis *analysis, struct reach_graph **graph)
{
    *graph = calloc(1, sizeof **graph);
    if (!*graph)
        return fail_memory();
    (*graph)->analysis = analysis;
    return index_names(*graph);
}

void reach_graph_destroy(struct reach_graph *graph)
{
    if (!graph)
        return;
    vec_finish(&graph->nodes);
    vec_finish(&graph->code);
    vec_finish(&graph->seen_by);
    vec_finish(&graph->links);
    vec_finish(&graph->queue);
    vec_finish(&graph->sites);
    table_finish(&graph->index);
    table_finish(&graph->names);
    free(graph);
}

static uint32_t start_of(const struct node_code *code)
{
    return code->block ? code->block->start : code->function->offsets.start;
}

/* Gives PROFILE_NONE where there is no uncovered code. */
static int find_node(struct reach_graph *graph, const struct module_analysis *module,
                     uint64_t offset, uint32_t *index)
{
    *index = PROFILE_NONE;
    const struct function *function = analysis_function_at(module, offset);
    if (!function)
        return 0;
    struct node_code code = {module, function};
    struct node node = {.is_function = !function->ratios[METRIC_FUNCTIONS].covered,
                        .is_runtime = offset >= module->runtime_start};
    if (!node.is_function) {
        code.block = analysis_block_at(module, offset);
        if (!code.block || code.block->count)
            return 0;
    }
    const uint64_t *known = table_find(&graph->index, (uintptr_t)module, start_of(&code));
    *index = known ? *known : graph->nodes.count;
    if (known)
        return 0;
    int result = vec_push(&graph->code, code) ?: vec_push(&graph->seen_by, 0);
    result = result ?: vec_push(&graph->nodes, node);
    return result ?: table_set(&graph->index, (uintptr_t)module, start_of(&code), *index);
}

static int link_to(struct reach_graph *graph, const struct module_analysis *module, uint64_t offset)
{
    uint32_t index;
    int result = find_node(graph, module, offset, &index);
    return result < 0 || index == PROFILE_NONE ? result : vec_push(&graph->links, index);
}

static int link_import(struct reach_graph *graph, const char *name)
{
    const uint64_t *place = table_find(&graph->names, hash_name(name), 0);
    return place ? link_to(graph, &graph->analysis->modules.items[*place >> 32], (uint32_t)*place)
                 : 0;
}

static int link_referent(struct reach_graph *graph, const struct node_code *code,
                         const struct insn *insn, uint64_t referent)
{
    if (!referent || (!code->block && function_holds(code->function, referent)))
        return 0;
    const struct function *function = analysis_function_at(code->module, referent);
    if (function) {
        /* An address that is merely taken is a callback only if a function starts there. */
        bool is_code = insn->class != INSN_OTHER || function->offsets.start == referent;
        return is_code ? link_to(graph, code->module, referent) : 0;
    }
    const char *import = symbols_import_at(code->module->module, referent);
    return import ? link_import(graph, import) : 0;
}

static int link_cases(struct reach_graph *graph, const struct module_analysis *module,
                      const struct block *block)
{
    const struct switch_jump *jump = analysis_switch_of(module, block);
    if (!jump)
        return 0;
    int result = 0;
    for (size_t i = jump->cases.start; i < jump->cases.end && result == 0; i++)
        result = link_to(graph, module, module->cases.items[i].target);
    return result;
}

static int scan_block(struct reach_graph *graph, const struct node_code *code,
                      const struct block *block, struct node *node)
{
    struct risk_scanner scanner = {code->module};
    node->changed += block->is_changed && !block->is_hidden;
    int result = 0;
    struct insn insn;
    /* A call ends its block, so the one before says what this one starts with as a result. */
    const struct block *before = analysis_block_at(code->module, block->start - 1);
    if (before && before->falls_into && code_decode(code->module->module, before->last, &insn) &&
        (insn.class == INSN_CALL || insn.class == INSN_INDIRECT_CALL))
        risk_scan(&scanner, before->last, &insn);
    for (uint64_t offset = block->start;
         offset < block->end && result == 0 && code_decode(code->module->module, offset, &insn);
         offset += insn.size) {
        struct risk_finding finding = risk_scan(&scanner, offset, &insn);
        unsigned risks = block->is_hidden ? 0 : finding.risks;
        for (unsigned left = risks; left && result == 0; left &= left - 1) {
            struct risk_site site = {code->module, offset, __builtin_ctz(left)};
            node->risks[site.kind]++;
            result = vec_push(&graph->sites, site);
        }
        result = result ?: link_referent(graph, code, &insn, finding.referent);
    }
    return result;
}

static int scan_node(struct reach_graph *graph, uint32_t index)
{
    struct node_code code = graph->code.items[index];
    struct node node = graph->nodes.items[index];
    node.first_link = graph->links.count;
    node.first_site = graph->sites.count;
    node.blocks = code.block ? 1 : code.function->ratios[METRIC_BLOCKS].total;
    int result = 0;
    if (code.block) {
        result = scan_block(graph, &code, code.block, &node);
        uint32_t next = code.block->end;
        if (code.block->falls_into && next < function_part_end(code.function, code.block->start))
            result = result ?: link_to(graph, code.module, next);
        result = result ?: link_cases(graph, code.module, code.block);
    } else {
        function_each_block (block, code.module, code.function)
            result = result ?: scan_block(graph, &code, block, &node);
    }
    node.link_count = graph->links.count - node.first_link;
    node.site_count = graph->sites.count - node.first_site;
    graph->nodes.items[index] = node;
    return result;
}

static int enqueue(struct reach_graph *graph, uint32_t index)
{
    if (graph->seen_by.items[index] == graph->search ||
        (graph->nodes.items[index].is_runtime && !graph->enters_runtime))
        return 0;
    graph->seen_by.items[index] = graph->search;
    return vec_push(&graph->queue, index);
}

static void begin_search(struct reach_graph *graph, const struct module_analysis *module,
                         uint64_t offset)
{
    graph->search++;
    graph->queue.count = 0;
    graph->enters_runtime = offset >= module->runtime_start;
}

static int finish_search(struct reach_graph *graph, struct reach *reach, struct risk_site *nearest,
                         size_t room)
{
    *reach = (struct reach){0};
    int result = 0;
    for (size_t next = 0; next < graph->queue.count && result == 0; next++) {
        uint32_t index = graph->queue.items[next];
        if (!graph->nodes.items[index].blocks)
            result = scan_node(graph, index);
        const struct node *node = &graph->nodes.items[index];
        for (size_t i = 0; i < node->site_count && reach->sites + i < room; i++)
            nearest[reach->sites + i] = graph->sites.items[node->first_site + i];
        reach->blocks += node->blocks;
        reach->changed += node->changed;
        reach->functions += node->is_function;
        reach->sites += node->site_count;
        for (enum risk_kind kind = 0; kind < RISK_KIND_COUNT; kind++)
            reach->risks[kind] += node->risks[kind];
        for (size_t i = 0; i < node->link_count && result == 0; i++)
            result = enqueue(graph, graph->links.items[node->first_link + i]);
    }
    return result;
}

int reach_measure(struct reach_graph *graph, const struct module_analysis *module, uint64_t offset,
                  struct reach *reach, struct risk_site *nearest, size_t room)
{
    begin_search(graph, module, offset);
    uint32_t start;
    int result = find_node(graph, module, offset, &start);
    if (result == 0 && start != PROFILE_NONE)
        result = enqueue(graph, start);
    return result ?: finish_search(graph, reach, nearest, room);
}

int reach_measure_cases(struct reach_graph *graph, const struct module_analysis *module,
                        const struct block *block, uint32_t *first_case, struct reach *reach,
                        struct risk_site *nearest, size_t room)
{
    begin_search(graph, module, block->start);
    size_t first_link = graph->links.count;
    int result = link_cases(graph, module, block);
    for (size_t i = first_link; i < graph->links.count && result == 0; i++)
        result = enqueue(graph, graph->links.items[i]);
    graph->links.count = first_link;
    if (graph->queue.count)
        *first_case = start_of(&graph->code.items[graph->queue.items[0]]);
    return result ?: finish_search(graph, reach, nearest, room);
}

int reach_keep(const struct reach_graph *graph, reach_set *set)
{
    int result = vec_reserve(set, graph->queue.count);
    vec_each (index, &graph->queue)
        result = result ?: vec_push(set, *index);
    return result;
}

uint32_t reach_common_blocks(const struct reach_graph *graph, const reach_set *set)
{
    uint32_t blocks = 0;
    vec_each (index, set)
        if (graph->seen_by.items[*index] == graph->search)
            blocks += graph->nodes.items[*index].blocks;
    return blocks;
}
