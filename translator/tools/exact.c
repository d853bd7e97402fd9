/* Exact counts: 64 bits for each conditional edge and each return address. An indirect branch only
 * gets a number, under which the agent tallies its destinations. */
#include "base/error.h"
#include "translator/tool.h"

static bool begin(struct translation *translation)
{
    return translation->config->coverage == COVERAGE_EXACT;
}

/* Gives its index. */
static uint32_t add_counter(struct translation *translation, struct edge edge)
{
    counter_list *counters = &translation->config->cache->counters;
    size_t capacity = translation->config->counter_capacity ?: COUNTER_CAPACITY;
    if (counters->count == capacity)
        translation->error = fail(
            ERROR_LIMIT, "more than %zu edges are counted exactly; narrow the scope with --module",
            capacity);
    else
        translation_check(translation, vec_push(counters, edge));
    return counters->count - 1;
}

static void count(struct translation *translation, struct edge edge)
{
    size_t offset = sizeof(struct tallies) + add_counter(translation, edge) * sizeof(uint64_t);
    tool_count(translation, edge.to.address, offset, sizeof(uint64_t));
}

static void on_edge(struct translation *translation, const struct instruction *branch, bool taken)
{
    count(translation, tool_edge(translation, branch, taken));
}

static void on_return(struct translation *translation, uint64_t pc)
{
    if (region_in_scope(translation->unit.region, pc))
        count(translation, (struct edge){.to = tool_edge_end(translation, pc)});
}

static void on_dispatch(struct translation *translation, const struct instruction *branch,
                        struct route *route)
{
    if (!translation->unit.in_scope || !branch || insn_is_direct(&branch->insn))
        return;
    struct edge edge = {.from = tool_edge_end(translation, branch->pc), .kind = EDGE_INDIRECT};
    route->site = add_counter(translation, edge);
}

const struct tool exact_tool = {
    .begin = begin, .on_edge = on_edge, .on_return = on_return, .on_dispatch = on_dispatch};
