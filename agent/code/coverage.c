/* The part of counting that translated code leaves to the agent: transfers that miss the look-up
 * tables, and everything that is not a branch. */
#include "agent/code/code.h"

static bool in_scope(const struct block *block)
{
    return block && (block->flags & BLOCK_IN_SCOPE);
}

static bool is_traced(struct thread *thread, const struct block *block)
{
    if (in_scope(block) && (block->flags & BLOCK_UNTRACEABLE)) {
        thread->lane->untraced++;
        return false;
    }
    return in_scope(block);
}

/* The supervisor reads a lane against one space, so it must empty the lane when that changes. */
static void follow_space(struct thread *thread)
{
    if (LIKELY(thread->space == agent.space) || thread->pt.tracing)
        return;
    ASK(thread, REQUEST_DRAIN, .drain.ends_stream = true);
    thread_restart_lane(thread);
}

static void tally(struct thread *thread, uint32_t site, uint64_t to)
{
    struct tallies *tallies = (struct tallies *)thread->lane->data;
    if (tallies->count >= TALLY_CAPACITY)
        ASK(thread, REQUEST_DRAIN, .drain.ends_stream = false);
    uint64_t hash = (to ^ (uint64_t)site << 32) * 0x9e3779b97f4a7c15ULL;
    uint32_t *bucket = &tallies->buckets[(hash >> 48) % TALLY_BUCKETS];
    /* Links lead only to earlier items, which bounds the walk even if the target wrote here. */
    for (uint32_t index = *bucket, limit = TALLY_CAPACITY; index && index <= limit;) {
        struct tally *item = &tallies->items[index - 1];
        if (item->to == to && item->site == site) {
            item->count++;
            return;
        }
        limit = index - 1;
        index = item->next;
    }
    uint32_t count = tallies->count % TALLY_CAPACITY;
    tallies->items[count] = (struct tally){to, 1, site, *bucket};
    __atomic_store_n(&tallies->count, count + 1, __ATOMIC_RELEASE);
    *bucket = count + 1;
}

void coverage_transfer(struct thread *thread, enum exit_reason reason, const struct block *block)
{
    uint32_t site = reason == EXIT_RETURN ? SITE_OUTSIDE : SITE_DIRECT;
    if (reason == EXIT_INDIRECT)
        site = thread->head.site;
    switch (agent.boot->coverage) {
    case COVERAGE_MAP:
        if (reason == EXIT_INDIRECT && in_scope(block))
            thread->lane->data[agent.boot->hashed_start + site + block->slot]++;
        break;
    case COVERAGE_EXACT:
        follow_space(thread);
        if (site != SITE_DIRECT && in_scope(block))
            tally(thread, site, block->pc);
        break;
    default:
        follow_space(thread);
        pt_transfer(thread, reason, is_traced(thread, block));
    }
}

void coverage_pause(struct thread *thread, bool by_instruction)
{
    if (thread->paused)
        return;
    thread->paused = true;
    if (agent.boot->coverage == COVERAGE_EXACT)
        tally(thread, SITE_STOP, thread->head.cpu.pc + (by_instruction ? CPU_SYSCALL_SIZE : 0));
    pt_disable(thread, by_instruction);
}

void coverage_resume(struct thread *thread, const struct block *block)
{
    if (agent.boot->coverage != COVERAGE_MAP)
        follow_space(thread);
    if (agent.boot->coverage == COVERAGE_EXACT && thread->paused && in_scope(block))
        tally(thread, SITE_OUTSIDE, block->pc);
    if (agent.boot->coverage == COVERAGE_PT && !thread->pt.tracing && is_traced(thread, block))
        pt_enable(thread);
    thread->paused = false;
}

bool coverage_allows_landing(const struct block *block, enum entrance kind)
{
    return agent.boot->coverage == COVERAGE_MAP || !in_scope(block) ||
           (agent.boot->coverage == COVERAGE_EXACT && kind == ENTRANCE_RETURN);
}
