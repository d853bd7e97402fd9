#include "collector/channel.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/futex.h"
#include "base/shared_memory.h"

int channel_init(struct channel *channel)
{
    *channel = (struct channel){.fd = shared_memory_create("hwcov-channel")};
    int result =
        MIN(channel->fd, 0)
            ?: shared_memory_map(channel->fd, 0, CHANNEL_LANES_OFFSET, (void **)&channel->block);
    if (result == 0)
        channel->block->version = ABI_VERSION;
    return result;
}

void channel_finish(struct channel *channel)
{
    vec_each (lane, &channel->lanes)
        if (lane->memory)
            munmap(lane->memory, channel->lane_size);
    vec_finish(&channel->lanes);
    if (channel->block)
        munmap(channel->block, CHANNEL_LANES_OFFSET);
    if (channel->fd > 0)
        close(channel->fd);
    *channel = (struct channel){0};
}

void channel_size_lanes(struct channel *channel, enum coverage_mode coverage,
                        const struct numbering *numbering, enum isa isa)
{
    channel->counter_capacity = isa == ISA_X86_32 ? COUNTER_CAPACITY_32_BIT : COUNTER_CAPACITY;
    const struct numbering_layout *layout = numbering_layout(numbering);
    const size_t data_sizes[] = {
        [COVERAGE_MAP] = layout->counters + layout->hashed_size / 2,
        [COVERAGE_EXACT] = sizeof(struct tallies) + channel->counter_capacity * sizeof(uint64_t),
        [COVERAGE_PT] = PT_RING_SIZE + PT_RING_SLACK,
    };
    if (coverage != COVERAGE_NONE)
        channel->lane_size = ALIGN_UP(sizeof(struct lane) + data_sizes[coverage], CHANNEL_UNIT);
}

int channel_add_lane(struct channel *channel)
{
    size_t index = channel->lanes.count;
    if (index == MAX_LANES)
        return fail(ERROR_LIMIT, "the target has more than %d threads and processes at once",
                    MAX_LANES);
    struct lane_owner lane = {0};
    int result = vec_reserve(&channel->lanes, index + 1);
    if (result == 0 && channel->lane_size)
        result = shared_memory_map(channel->fd, CHANNEL_LANES_OFFSET + index * channel->lane_size,
                                   channel->lane_size, (void **)&lane.memory);
    if (lane.memory)
        lane.memory->bits = 1;
    result = result ?: vec_push(&channel->lanes, lane);
    return result < 0 ? result : (int)index;
}

void channel_wait(const struct channel *channel, uint32_t seen, uint64_t nanoseconds)
{
    futex_wait(&channel->block->doorbell, seen, nanoseconds);
}

void channel_ring(const struct channel *channel)
{
    __atomic_fetch_add(&channel->block->doorbell, 1, __ATOMIC_SEQ_CST);
    futex_wake(&channel->block->doorbell);
}

void channel_answer(struct mailbox *mailbox, const struct message *answer)
{
    mailbox->message = *answer;
    __atomic_store_n(&mailbox->state, MAILBOX_ANSWERED, __ATOMIC_RELEASE);
    futex_wake(&mailbox->state);
}
