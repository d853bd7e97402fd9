/* `soft`: lanes hold AFL maps, or exact counters. */
#include "collector/soft.h"

#include <string.h>

#include "base/error.h"

struct soft {
    struct source source;
    struct source_config config;
    struct edge_set edges, arrivals, stops;
};

int soft_check(void)
{
    return 0;
}

static int create(const struct source_config *config, struct source **source)
{
    struct soft *soft = calloc(1, sizeof *soft);
    if (!soft)
        return fail_memory();
    *soft = (struct soft){{&source_soft_ops}, *config};
    *source = &soft->source;
    return 0;
}

static void destroy(struct source *source)
{
    struct soft *soft = (struct soft *)source;
    edge_set_finish(&soft->edges);
    edge_set_finish(&soft->arrivals);
    edge_set_finish(&soft->stops);
    free(soft);
}

/* Most lines of a map are zero, and are only read. False for those. */
static inline bool move_line(uint8_t *map, uint8_t *lane, size_t offset)
{
    typedef uint8_t bytes __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t words __attribute__((vector_size(16), may_alias));
    words *line = (words *)(lane + offset);
    words any = line[0] | line[1] | line[2] | line[3];
    if (!(any[0] | any[1]))
        return false;
    for (size_t i = 0; i < 4; i++) {
        if (map)
            ((bytes *)(map + offset))[i] += (bytes)line[i];
        line[i] = (words){0};
    }
    return true;
}

/* Of a packed numbering's branches, only the translated ones are searched. Where an indirect edge
 * counts is not known before. */
static void move_map(uint8_t *map, uint8_t *lane, const struct numbering *numbering)
{
    const struct numbering_layout *layout = numbering_layout(numbering);
    const struct slots *slots = numbering_slots(numbering);
    size_t start = slots ? ALIGN_DOWN(layout->hashed_start, SLOTS_LINE) : 0, end = layout->counters;
    for (size_t at = 0; slots && (at = slots_next_line(slots, at)) < start; at += SLOTS_LINE)
        move_line(map, lane, at);
    for (size_t at = start; at < end; at += SLOTS_LINE)
        if (move_line(map, lane, at) && slots)
            slots_mark(slots, at);
}

static int take_counters(struct soft *soft, const struct lane_owner *lane)
{
    uint64_t *counts = (uint64_t *)(lane->memory->data + sizeof(struct tallies));
    int result = 0;
    for (size_t i = 0; result == 0 && i < lane->counters->count; i++) {
        if (!counts[i])
            continue;
        struct edge edge = lane->counters->items[i];
        edge.count = counts[i];
        counts[i] = 0;
        if (edge.kind != EDGE_INDIRECT)
            result = edge_set_add(edge.from.address ? &soft->edges : &soft->arrivals, &edge);
    }
    return result;
}

static int take_tally(struct soft *soft, const struct lane_owner *lane, struct tally tally)
{
    const struct placement *placement = space_find(lane->space, tally.to);
    if (!placement || !placement->in_scope || !tally.count)
        return 0;
    struct edge edge = {.to = edge_end_at(lane->space, tally.to), .count = tally.count};
    int result = edge_set_add(tally.site == SITE_STOP ? &soft->stops : &soft->arrivals, &edge);
    if (tally.site >= lane->counters->count ||
        lane->counters->items[tally.site].kind != EDGE_INDIRECT)
        return result;
    edge.from = lane->counters->items[tally.site].from;
    edge.kind = EDGE_INDIRECT;
    return result ?: edge_set_add(&soft->edges, &edge);
}

static int drain(struct source *source, uint32_t index, UNUSED bool ends)
{
    struct soft *soft = (struct soft *)source;
    const struct lane_owner *lane = &soft->config.channel->lanes.items[index];
    if (!soft->config.exact || !lane->space)
        return 0;
    struct tallies *tallies = (struct tallies *)lane->memory->data;
    size_t count = MIN(*(volatile uint64_t *)&tallies->count, TALLY_CAPACITY);
    int result = take_counters(soft, lane);
    for (size_t i = 0; result == 0 && i < count; i++)
        result = take_tally(soft, lane, tallies->items[i]);
    memset(tallies, 0, offsetof(struct tallies, items));
    return result;
}

static void hand_over(struct edge_set *own, struct edge_set *output)
{
    if (output) {
        struct edge_set spare = *output;
        *output = *own;
        *own = spare;
    }
    edge_set_clear(own);
}

/* No code of this source writes there, so the target has, and the counts are its scribble. */
static bool is_overwritten(struct lane *lane)
{
    bool found = lane->bits != 1;
    if (found)
        lane->bits = 1;
    return found;
}

static int end(struct source *source, struct source_output *output)
{
    struct soft *soft = (struct soft *)source;
    const struct channel *channel = soft->config.channel;
    int result = 0;
    for (uint32_t i = 0; result == 0 && i < channel->lanes.count; i++) {
        const struct lane_owner *lane = &channel->lanes.items[i];
        if (lane->tid && is_overwritten(lane->memory)) {
            memset(lane->memory->data, 0, channel->lane_size - sizeof(struct lane));
            output->losses.damage++;
        }
        result = drain(source, i, true);
        if (!soft->config.exact && lane->tid)
            move_map(output->map, lane->memory->data, soft->config.numbering);
    }
    vec_each (edge, &soft->edges.edges)
        if (output->map)
            output->map[edge_slot(edge, soft->config.numbering)] += edge->count;
    hand_over(&soft->edges, output->edges);
    hand_over(&soft->arrivals, output->arrivals);
    hand_over(&soft->stops, output->stops);
    return result;
}

/* What ran before the entry point is no part of a run. */
static int discard(struct source *source)
{
    return end(source, &(struct source_output){0});
}

const struct source_ops source_soft_ops = {
    .kind = SOURCE_SOFT,
    .translates = true,
    .check = soft_check,
    .create = create,
    .destroy = destroy,
    .end = end,
    .drain = drain,
    .discard = discard,
};
