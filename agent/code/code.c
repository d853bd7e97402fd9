/* Which executable memory this process has, and the look-up tables that lead into translations.
 *
 * - Translations are shared, but the ranges and tables here are private, and fork with the process.
 *   So two workers can have different code at one address.
 * - A translation is found by the region that a known range names. The supervisor is asked about
 *   an address in no range, and for a block that is not in the catalog.
 * - Translated code reads the tables without the lock. That is safe because each landing checks
 *   that it is meant: a wrong entry only costs a visit to the agent.
 * - When memory changes, its ranges and their entries go. The translations stay for others. */
#include <sys/mman.h>

#include "agent/code/code.h"
#include "base/search.h"

enum {
    REMEMBERED_CAPACITY = 1 << 17,
    /* A packer needs a few. A JIT would never stop, and each costs a reading of all mappings. */
    GENERATED_ANNOUNCEMENTS = 64,
};

/* What the look-up tables hold, as address * 2 + kind, so that a range can be taken out. */
static uint64_t remembered[REMEMBERED_CAPACITY];
static size_t remembered_count;
/* Changes whenever memory does, which makes an answer that was on its way void. */
static uint64_t generation;
static uint64_t drop_count;
/* With packets or exact counts, most transfers come to the agent, and the same ones again. */
static struct recent {
    const struct block *block;
    uint64_t drop_count;
} recents[1024];
/* A run that loads a library is likely to be followed by many that load it at the same place. */
static struct announcement {
    uint64_t key;
    struct code_range range;
    uint32_t space;
} announcements[1024];
static uint64_t history;
static struct code_range kept_ranges[256];
static size_t kept_count;

uint64_t code_drop_count(void)
{
    return drop_count;
}

static void clear_slots(uint64_t pc, enum entrance kind)
{
    struct lookup_tables *tables = agent.lookup;
    unsigned slot = lookup_second_slot(pc);
    tables->first[kind][(uint16_t)pc] = agent.boot->lookup_miss[kind];
    /* An empty pair must not match: 0 would match a null address in its own slot. */
    if (tables->second[kind][slot].negated_pc == -pc)
        tables->second[kind][slot].negated_pc = slot == 0;
}

void code_init(void)
{
    /* One huge page for the first tables, so that a fork copies one entry and not hundreds. */
    if (agent_translates())
        sys(madvise, agent.lookup, LOOKUP_ALIGNMENT, MADV_HUGEPAGE);
    for (enum entrance kind = 0; agent_translates() && kind < LANDING_KINDS; kind++) {
        for (size_t i = 0; i < LOOKUP_SLOTS; i++)
            agent.lookup->first[kind][i] = agent.boot->lookup_miss[kind];
        clear_slots(0, kind);
    }
}

/* The first range that ends after `address`. */
static uint32_t range_index(uint64_t address)
{
    return array_partition(agent.boot->ranges, agent.boot->range_count, range,
                           range->addresses.end <= address);
}

static const struct code_range *known_range(uint64_t address)
{
    uint32_t index = range_index(address);
    const struct code_range *range = &agent.boot->ranges[index];
    return index < agent.boot->range_count && range->addresses.start <= address ? range : NULL;
}

static void forget_landings(struct range addresses)
{
    size_t kept = 0;
    for (size_t i = 0; i < remembered_count; i++) {
        if (range_holds(addresses, remembered[i] / 2))
            clear_slots(remembered[i] / 2, remembered[i] % 2);
        else
            remembered[kept++] = remembered[i];
    }
    remembered_count = kept;
}

/* Ranges go whole: a translation may lead anywhere within its own. */
static void drop_ranges(struct range addresses)
{
    struct agent_boot *boot = agent.boot;
    uint32_t first = range_index(addresses.start), last = first;
    while (last < boot->range_count && boot->ranges[last].addresses.start < addresses.end)
        last++;
    if (last == first)
        return;
    drop_count++;
    forget_landings(
        (struct range){boot->ranges[first].addresses.start, boot->ranges[last - 1].addresses.end});
    while (last < boot->range_count)
        boot->ranges[first++] = boot->ranges[last++];
    boot->range_count = first;
}

static void add_range(struct code_range range)
{
    struct agent_boot *boot = agent.boot;
    drop_ranges(boot->range_count == CODE_RANGE_CAPACITY ? (struct range){0, UINT64_MAX}
                                                         : range.addresses);
    uint32_t index = range_index(range.addresses.start);
    for (uint32_t i = boot->range_count++; i > index; i--)
        boot->ranges[i] = boot->ranges[i - 1];
    boot->ranges[index] = range;
}

void code_forget(struct range addresses)
{
    agent_lock();
    generation++;
    drop_ranges(addresses);
    agent_unlock();
}

void code_forget_address(uint64_t pc)
{
    for (enum entrance kind = 0; agent_translates() && kind < LANDING_KINDS; kind++)
        clear_slots(pc, kind);
}

static struct resolve_answer resolve(struct thread *thread, uint64_t pc, struct code_range *range)
{
    uint64_t asked_in = __atomic_load_n(&generation, __ATOMIC_ACQUIRE);
    struct message reply = ASK(thread, REQUEST_RESOLVE, .resolve.address = pc);
    if (reply.answer.resolve.access != CODE_EXECUTABLE)
        return reply.answer.resolve;
    *range = (struct code_range){reply.answer.resolve.addresses, reply.answer.resolve.region};
    agent_lock();
    agent.space = reply.space;
    if (asked_in == generation)
        add_range(*range);
    agent_unlock();
    return reply.answer.resolve;
}

static enum code_access find_range(struct thread *thread, uint64_t pc, struct code_range *range)
{
    agent_lock();
    const struct code_range *known = known_range(pc);
    if (known)
        *range = *known;
    agent_unlock();
    return known ? CODE_EXECUTABLE : resolve(thread, pc, range).access;
}

/* What the supervisor says of a file follows from the files that the run has announced so far. */
void code_announce(struct thread *thread, struct range addresses, uint64_t identity)
{
    agent_lock();
    uint64_t key = history =
        hash_mix(hash_mix(hash_mix(history, identity), addresses.start), addresses.end);
    struct announcement *known = &announcements[key % COUNT_OF(announcements)];
    bool is_known = identity && known->key == key;
    if (is_known) {
        agent.space = known->space;
        add_range(known->range);
    }
    agent_unlock();
    struct code_range range;
    if (is_known || !resolve(thread, addresses.start, &range).is_repeatable ||
        range.addresses.start < addresses.start || range.addresses.end > addresses.end)
        return;
    agent_lock();
    *known = (struct announcement){key, range, agent.space};
    agent_unlock();
}

void code_keep(struct range addresses)
{
    const struct agent_boot *boot = agent.boot;
    for (uint32_t i = range_index(addresses.start);
         i < boot->range_count && boot->ranges[i].addresses.end <= addresses.end; i++)
        if (kept_count < COUNT_OF(kept_ranges) &&
            boot->ranges[i].addresses.start >= addresses.start)
            kept_ranges[kept_count++] = boot->ranges[i];
}

void code_restore(void)
{
    agent_lock();
    for (; kept_count; kept_count--)
        if (!known_range(kept_ranges[kept_count - 1].addresses.start))
            add_range(kept_ranges[kept_count - 1]);
    history = 0;
    agent_unlock();
}

void code_announce_generated(struct thread *thread, uint64_t address)
{
    static unsigned count;
    if (agent.boot->is_traced && count < GENERATED_ANNOUNCEMENTS) {
        struct code_range range;
        __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
        find_range(thread, address, &range);
    }
}

static const struct block *find_block(struct thread *thread, uint64_t pc, enum entrance entrance,
                                      uint64_t stale_body)
{
    if (pc % CPU_CODE_ALIGNMENT) {
        delivery_raise(thread, SIGBUS, BUS_ADRALN, pc);
        return NULL;
    }
    struct code_range range;
    enum code_access access = find_range(thread, pc, &range);
    while (access == CODE_EXECUTABLE) {
        const struct block *block = catalog_find(&agent.catalog, range.region, pc);
        uint64_t code = block ? __atomic_load_n(&block->entrances[entrance], __ATOMIC_ACQUIRE) : 0;
        if (code && code != stale_body)
            return block;
        union request request = {
            .translate = {pc, range.addresses.end, range.region, entrance, code != 0}};
        if (!link_ask(thread, REQUEST_TRANSLATE, request).answer.translate.is_done)
            access = CODE_NOT_EXECUTABLE;
        stale_body = 0;
    }
    delivery_raise(thread, SIGSEGV, access == CODE_UNMAPPED ? SEGV_MAPERR : SEGV_ACCERR, pc);
    return NULL;
}

const struct block *code_block(struct thread *thread, uint64_t pc, enum entrance entrance)
{
    if (agent.boot->coverage == COVERAGE_MAP || agent.threaded)
        return find_block(thread, pc, entrance, 0);
    struct recent *recent = &recents[(pc ^ pc >> 10) % COUNT_OF(recents)];
    if (recent->block && recent->block->pc == pc && recent->drop_count == drop_count &&
        recent->block->entrances[entrance])
        return recent->block;
    const struct block *block = find_block(thread, pc, entrance, 0);
    *recent = (struct recent){block, drop_count};
    return block;
}

const struct block *code_refresh(struct thread *thread, uint64_t pc, uint64_t stale_body)
{
    code_forget_address(pc);
    return find_block(thread, pc, ENTRANCE_BODY, stale_body);
}

static const struct block *known_block(uint64_t pc)
{
    const struct code_range *range = known_range(pc);
    return range ? catalog_find(&agent.catalog, range->region, pc) : NULL;
}

static void insert_landing(uint64_t pc, enum entrance kind)
{
    const struct block *block = known_block(pc);
    uint64_t landing = block ? block->entrances[kind] : 0;
    uint64_t *first = &agent.lookup->first[kind][(uint16_t)pc];
    struct lookup_pair *pair = &agent.lookup->second[kind][lookup_second_slot(pc)];
    if (!landing || *first == landing || !coverage_allows_landing(block, kind))
        return;
    if (remembered_count == REMEMBERED_CAPACITY)
        forget_landings((struct range){0, UINT64_MAX});
    remembered[remembered_count++] = pc * 2 + kind;
    /* The second table costs a mispredicted branch, and what it knows comes here only if it is hot.
     */
    if (*first == agent.boot->lookup_miss[kind] || pair->negated_pc == -pc) {
        *first = landing;
        return;
    }
    /* A reader that gets half of each pair finds a landing that turns it away. */
    pair->landing = landing;
    __atomic_store_n(&pair->negated_pc, -pc, __ATOMIC_RELEASE);
}

void code_remember(struct thread *thread, const struct block *block, enum entrance kind)
{
    thread->head.lookups_left = LOOKUP_SAMPLE_PERIOD;
    if (!block->entrances[kind] && !code_block(thread, block->pc, kind))
        return;
    agent_lock();
    insert_landing(block->pc, kind);
    agent_unlock();
    if (agent.boot->role != ROLE_SERVER)
        return;
    uint32_t index = __atomic_fetch_add(&agent.channel->wanted_count, 1, __ATOMIC_RELAXED);
    if (index < WANTED_CAPACITY)
        agent.channel->wanted[index] = block->pc * 2 + kind;
}

void code_learn_wanted(uint64_t watched_pc)
{
    uint32_t count = MIN(agent.channel->wanted_count, WANTED_CAPACITY);
    for (uint32_t i = 0; agent_translates() && i < count; i++) {
        uint64_t wanted = agent.channel->wanted[i];
        if (wanted / 2 != watched_pc)
            insert_landing(wanted / 2, wanted % 2);
    }
    agent.channel->wanted_count = 0;
}

bool code_is_executable(struct thread *thread, uint64_t pc)
{
    struct code_range range;
    return find_range(thread, pc, &range) == CODE_EXECUTABLE;
}

bool code_find_region(uint64_t pc, uint32_t *region)
{
    agent_lock();
    const struct code_range *known = known_range(pc);
    if (known)
        *region = known->region;
    agent_unlock();
    return known != NULL;
}

const struct block *code_find_breakpoint(struct thread *thread, uint64_t pc)
{
    struct code_range range;
    if (find_range(thread, pc, &range) != CODE_EXECUTABLE)
        return NULL;
    const struct block *block = catalog_find(&agent.catalog, range.region, pc);
    return block && block->probe ? block : NULL;
}

bool code_is_emitted(uint64_t address, const struct code_point **point)
{
    const struct catalog_view *view = &agent.catalog;
    for (unsigned area = 0; area < AREA_COUNT; area++) {
        if (!range_holds(agent.boot->areas[area], address))
            continue;
        uint64_t offset = address - agent.boot->areas[area].start;
        uint32_t count = __atomic_load_n(&view->catalog->point_counts[area], __ATOMIC_ACQUIRE);
        /* Native code can jump wildly into the empty part, and the fault is then its own. */
        uint64_t last = count ? view->points[area][count - 1].offset : 0;
        if (!agent_translates() && offset > last + agent.boot->page_size)
            return false;
        size_t low = array_partition(view->points[area], count, item, item->offset < offset);
        const struct code_point *found = &view->points[area][low];
        *point = low < count && found->offset == offset ? found : NULL;
        return true;
    }
    return false;
}
