/* The events of a run, and the back-off at busy places. A place is an instruction under one chain
 * of calls. Once it has had its share, it gets a few turns each time that its visits double.
 *
 * A place's share is 8,192 computations or 4,096 branches. A run has at most 4 million nodes, a
 * million events and a depth of 60,000, and labels the input's first MiB and 256 MiB of memory. */
#include "agent/labels/internal.h"

enum {
    PLACE_COUNT = 1 << 15,
    WORK_SHARE = 8192, /* a bitwise CRC of 1 KiB */
    BRANCH_SHARE = 4096,
    OTHER_SHARE = 256,
    TURNS = 8,
    NEIGHBOURHOOD = 256, /* bytes of code */
};

static struct place {
    uint32_t key, visits;
    label_id last;
} *places;

void events_init(struct thread *thread)
{
    places = labels_reserve(thread, PLACE_COUNT * sizeof *places);
}

static uint32_t context(void)
{
    const struct label_head *head = &machine_head()->labels;
    return head->contexts[head->depth];
}

/* The slot is the same in each run, so that runs back off alike. Neighbours in the code are
 * neighbours here, for the CPU's cache. */
static struct place *find_place(uint64_t pc, unsigned purpose)
{
    uint64_t hash = hash_mix(pc / NEIGHBOURHOOD << 4 | purpose, (uint64_t)context() << 32);
    struct place *place = &places[(hash + pc % NEIGHBOURHOOD / 2) % PLACE_COUNT];
    uint32_t key = (uint32_t)(hash >> 32) + label_generation * NEIGHBOURHOOD + pc % NEIGHBOURHOOD;
    if (place->key != key)
        *place = (struct place){key};
    return place;
}

static bool take_turn(struct place *place, uint32_t share)
{
    uint32_t visit = place->visits++, round = visit / TURNS;
    return visit < share || !(round & (round - 1));
}

bool events_allow_work(uint64_t pc)
{
    if (take_turn(find_place(pc, LABEL_EVENT_KIND_COUNT), WORK_SHARE))
        return true;
    nodes_count_cut();
    return false;
}

void events_note(enum label_event_kind kind, uint64_t pc, struct value value, uint32_t extent)
{
    if (!value.label)
        return;
    struct place *place = find_place(pc, kind);
    if (place->last == value.label)
        return;
    place->last = value.label;
    uint32_t index = LABEL_EVENT_CAPACITY;
    if (take_turn(place, kind == LABEL_EVENT_BRANCH ? BRANCH_SHARE : OTHER_SHARE) &&
        label_store->event_count < LABEL_EVENT_CAPACITY)
        index = labels_claim(&label_store->event_count, 1);
    if (index >= LABEL_EVENT_CAPACITY) {
        label_store->cut_events++;
        return;
    }
    struct label_event *event = &label_store->events[index];
    *event = (struct label_event){pc, 0, context(), extent, kind};
    __atomic_store_n(&event->label, value.label, __ATOMIC_RELEASE);
}

void events_note_gap(unsigned mnemonic)
{
    label_store->gaps[mnemonic % LABEL_GAP_CAPACITY]++;
}
