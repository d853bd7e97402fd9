#include "decoders/tails.h"

int tails_find(struct tails *tails, uint32_t task)
{
    vec_each (tail, &tails->list)
        if (tail->task == task)
            return (int)(tail - tails->list.items);
    return vec_push(&tails->list, (struct tail){.task = task}) ?: (int)tails->list.count - 1;
}

void tails_add(struct tails *tails, size_t index, const struct edge *edge)
{
    struct tail *tail = &tails->list.items[index];
    tail->ring[tail->count++ % PIPELINE_TAIL_SIZE] = *edge;
    tail->last_use = ++tails->clock;
}

size_t tails_read(const struct tails *tails, uint32_t task, struct edge *edges, size_t limit)
{
    const struct tail *found = NULL;
    vec_each (tail, &tails->list)
        if (task ? tail->task == task : !found || tail->last_use > found->last_use)
            found = tail;
    if (!found)
        return 0;
    size_t count = MIN(MIN(limit, (size_t)PIPELINE_TAIL_SIZE), found->count);
    for (size_t i = 0; i < count; i++)
        edges[i] = found->ring[(found->count - count + i) % PIPELINE_TAIL_SIZE];
    return count;
}
