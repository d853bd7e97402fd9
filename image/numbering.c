/* AFL clears and scans the whole map on every run, so the hashed region follows the size of the
 * code in scope: a slot for each 64 bytes, from 4 KiB to 64 KiB. It has at least 32 KiB if that
 * code imports dlopen, and 64 KiB for a flat dump or a static program with as few branches as a
 * packer. A packed numbering has a counter for each 32 bytes, up to 1 MiB.
 *
 * `hwcov decode` has no runs to learn from, except in a recording. There the hashed region
 * shrinks first, down to an eighth of the map, and then the numbering folds. */
#include "image/numbering.h"

#include <xxhash.h>

#include "base/error.h"
#include "image/dynamic.h"
#include "image/sweep.h"

enum {
    SIZE_UNIT = 64,
    CODE_PER_HASHED_SLOT = 64, /* bytes */
    MIN_HASHED = 4 << 10,
    MIN_HASHED_WITH_PLUGINS = 32 << 10,
    MAX_HASHED = 64 << 10,
    CODE_PER_HASHED_COUNTER = 32, /* in a packed numbering */
    MAX_HASHED_PACKED = 1 << 20,
    MAX_COUNTERS = 256 << 20,
    /* Compiled code has a branch in each 100 bytes or so. */
    PACKED_BYTES_PER_BRANCH = 512,
    MIN_PACKED_BYTES = 32 << 10,
};

/* Salts, which keep the three hashes of one place apart. */
enum role {
    ROLE_CONDITIONAL = 1,
    ROLE_SOURCE,
    ROLE_TARGET,
};

/* A run of branches in scope. Pieces are sorted by identity and offset, and do not overlap. */
struct piece {
    uint64_t identity;
    struct range offsets;
    const struct module *module; /* only while the numbering is made */
    uint32_t first, end;         /* in `branches` */
};

struct numbering {
    struct numbering_layout layout;
    uint32_t pairs; /* of slots before the hashed region */
    VEC(struct placement) placements;
    VEC(struct piece) pieces;
    VEC(uint32_t) branches; /* offsets; the index is the branch's number */
    struct slots *slots;    /* if it is packed */
};

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return COMPARE(a->identity, b->identity) ?: COMPARE(a->offsets.start, b->offsets.start);
}

static int collect_pieces(struct numbering *numbering, const struct space *space)
{
    for (size_t i = 0, count = space_count(space); i < count; i++) {
        const struct placement *placement = space_at(space, i);
        if (!placement->module || !placement->in_scope)
            continue;
        struct range offsets = {placement->addresses.start - placement->base,
                                placement->addresses.end - placement->base};
        struct piece piece = {placement->module->identity, offsets, placement->module};
        if (vec_push(&numbering->pieces, piece) < 0 ||
            vec_push(&numbering->placements, *placement) < 0)
            return -ERROR_MEMORY;
    }
    vec_sort(&numbering->pieces, compare_pieces);
    /* A module that is loaded twice is numbered once. */
    size_t kept = 0;
    vec_each (piece, &numbering->pieces) {
        struct piece *last = kept ? &numbering->pieces.items[kept - 1] : NULL;
        if (last && last->identity == piece->identity && last->offsets.end >= piece->offsets.start)
            last->offsets.end = MAX(last->offsets.end, piece->offsets.end);
        else
            numbering->pieces.items[kept++] = *piece;
    }
    numbering->pieces.count = kept;
    return 0;
}

static int number_piece(struct numbering *numbering, struct piece *piece)
{
    const struct sweep *sweep;
    int result = sweep_get(piece->module, &sweep);
    if (result < 0)
        return result;
    piece->first = numbering->branches.count;
    vec_each (offset, &sweep->branches)
        if (range_holds(piece->offsets, *offset) && vec_push(&numbering->branches, *offset) < 0)
            return -ERROR_MEMORY;
    piece->end = numbering->branches.count;
    return 0;
}

/* A static program that is nearly all data may hold another, whose branches will all be hashed. */
static bool may_be_packed(const struct module *module)
{
    uint64_t bytes = 0;
    vec_each (segment, &module->segments)
        bytes += segment->file_size;
    const struct sweep *sweep;
    return module->entry && !module->interpreter && !module->soname && bytes >= MIN_PACKED_BYTES &&
           sweep_get(module, &sweep) == 0 &&
           bytes / PACKED_BYTES_PER_BRANCH > sweep->branches.count;
}

static uint64_t wanted_hashed_size(const struct numbering *numbering, bool is_packed)
{
    if (!numbering->pieces.count)
        return MAX_HASHED - NUMBERING_RESERVED;
    uint64_t code = 0, least = MIN_HASHED;
    vec_each (piece, &numbering->pieces) {
        code += piece->offsets.end - piece->offsets.start;
        if (least == MIN_HASHED && dynamic_imports(piece->module, "dlopen"))
            least = MIN_HASHED_WITH_PLUGINS;
        if (may_be_packed(piece->module))
            least = MAX_HASHED;
    }
    if (is_packed)
        return MIN(MAX(code / CODE_PER_HASHED_COUNTER, least), MAX_HASHED_PACKED);
    return MIN(MAX(code / CODE_PER_HASHED_SLOT, least), MAX_HASHED);
}

static void lay_out(struct numbering *numbering, uint32_t limit, bool is_packed)
{
    struct numbering_layout *layout = &numbering->layout;
    uint64_t hashed = wanted_hashed_size(numbering, is_packed),
             branches = numbering->branches.count;
    uint64_t wanted = ALIGN_UP(NUMBERING_RESERVED + 2 * branches + hashed, SIZE_UNIT);
    layout->wanted = MIN(wanted, UINT32_MAX);
    layout->size = layout->counters = MIN(wanted, ALIGN_DOWN(limit, SIZE_UNIT));
    /* In a tight map the hashed region gives way first, down to an eighth. */
    uint32_t room = layout->size - NUMBERING_RESERVED - MIN(hashed, layout->size / 8);
    numbering->pairs = MIN(branches, room / 2);
    layout->hashed_start = NUMBERING_RESERVED + 2 * numbering->pairs;
    layout->hashed_size = layout->size - layout->hashed_start;
}

/* The hashed region can be larger here, as only hwcov has to search it. */
static int pack(struct numbering *numbering)
{
    struct numbering_layout *layout = &numbering->layout, tight = *layout;
    lay_out(numbering, MAX_COUNTERS, true);
    layout->size = tight.size;
    layout->wanted = tight.wanted;
    return slots_create(layout->counters, layout->size, &numbering->slots);
}

static int create(const struct space *space, uint32_t limit, bool may_pack,
                  struct numbering **numbering)
{
    *numbering = NULL;
    if (limit && (limit < NUMBERING_MIN_SIZE || limit > NUMBERING_MAX_SIZE))
        return fail(ERROR_USAGE, "a map of %u bytes is not possible; choose from %d to %d", limit,
                    NUMBERING_MIN_SIZE, NUMBERING_MAX_SIZE);
    struct numbering *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory();
    int result = collect_pieces(made, space);
    vec_each (piece, &made->pieces)
        result = result ?: number_piece(made, piece);
    if (result == 0)
        lay_out(made, limit ?: NUMBERING_DEFAULT_LIMIT, false);
    if (result == 0 && may_pack && made->layout.wanted > made->layout.size)
        result = pack(made);
    if (result < 0) {
        numbering_destroy(made);
        return result;
    }
    if (made->pairs < made->branches.count)
        log_warning("the map folds: %zu branches share the slots of %u in %u bytes, where %u bytes "
                    "would keep them apart; raise --map-size, or narrow the scope",
                    made->branches.count, made->pairs, made->layout.size, made->layout.wanted);
    *numbering = made;
    return 0;
}

int numbering_create(const struct space *space, uint32_t limit, struct numbering **numbering)
{
    return create(space, limit, false, numbering);
}

int numbering_create_packed(const struct space *space, uint32_t limit, struct numbering **numbering)
{
    return create(space, limit, true, numbering);
}

void numbering_share(struct numbering *numbering)
{
    if (!numbering->slots)
        return;
    uint64_t hash = XXH3_64bits(&numbering->layout, sizeof numbering->layout);
    vec_each (piece, &numbering->pieces) {
        const uint64_t facts[] = {piece->identity, piece->offsets.start, piece->offsets.end,
                                  piece->end};
        hash = XXH3_64bits_withSeed(facts, sizeof facts, hash);
    }
    slots_share(numbering->slots, hash);
}

void numbering_destroy(struct numbering *numbering)
{
    if (!numbering)
        return;
    vec_finish(&numbering->placements);
    vec_finish(&numbering->pieces);
    vec_finish(&numbering->branches);
    slots_destroy(numbering->slots);
    free(numbering);
}

const struct numbering_layout *numbering_layout(const struct numbering *numbering)
{
    return &numbering->layout;
}

const struct placement *numbering_placements(const struct numbering *numbering, size_t *count)
{
    *count = numbering->placements.count;
    return numbering->placements.items;
}

struct slots *numbering_slots(const struct numbering *numbering)
{
    return numbering->slots;
}

uint8_t *numbering_counters(const struct numbering *numbering, uint8_t *map)
{
    return numbering->slots ? slots_counters(numbering->slots) : map;
}

int numbering_settle(const struct numbering *numbering, uint8_t *map)
{
    return numbering->slots ? slots_move(numbering->slots, map) : 0;
}

/* Only a counter that has been handed out can have counted. */
static uint32_t hand_out(const struct numbering *numbering, uint32_t counter)
{
    if (numbering->slots)
        slots_mark(numbering->slots, counter);
    return counter;
}

uint32_t numbering_hashed(const struct numbering *numbering, uint32_t index)
{
    const struct numbering_layout *layout = &numbering->layout;
    return hand_out(numbering, layout->hashed_start + index % layout->hashed_size);
}

/* Below hashed_size / 2. */
static uint32_t hash_place(const struct numbering *numbering, const struct module *module,
                           uint64_t offset, enum role role)
{
    uint64_t hash =
        XXH3_64bits_withSeed(&offset, sizeof offset, (module ? module->identity : 0) + role);
    return (hash >> 32) * (numbering->layout.hashed_size / 2) >> 32;
}

static int compare_with_piece(const void *key, const void *item)
{
    const struct piece *place = key, *piece = item;
    uint64_t offset = place->offsets.start;
    return COMPARE(place->identity, piece->identity)
               ?: (offset >= piece->offsets.end) - (offset < piece->offsets.start);
}

static bool find_branch(const struct numbering *numbering, const struct module *module,
                        uint64_t offset, uint32_t *number)
{
    if (!module || !numbering->branches.count)
        return false;
    struct piece place = {module->identity, {offset}};
    const struct piece *piece = bsearch(&place, numbering->pieces.items, numbering->pieces.count,
                                        sizeof place, compare_with_piece);
    if (!piece || piece->first == piece->end)
        return false;
    const uint32_t *branches = numbering->branches.items;
    uint32_t low = piece->first;
    for (uint32_t count = piece->end - low; count > 1; count -= count / 2)
        low += branches[low + count / 2] <= offset ? count / 2 : 0;
    *number = low;
    return branches[low] == offset;
}

uint32_t numbering_conditional(const struct numbering *numbering, const struct module *module,
                               uint64_t offset, bool taken)
{
    uint32_t number;
    if (find_branch(numbering, module, offset, &number))
        return hand_out(numbering, NUMBERING_RESERVED + 2 * (number % numbering->pairs) + taken);
    return numbering_hashed(numbering,
                            2 * hash_place(numbering, module, offset, ROLE_CONDITIONAL) + taken);
}

uint32_t numbering_source(const struct numbering *numbering, const struct module *module,
                          uint64_t offset)
{
    return hash_place(numbering, module, offset, ROLE_SOURCE);
}

uint32_t numbering_target(const struct numbering *numbering, const struct module *module,
                          uint64_t offset)
{
    return hash_place(numbering, module, offset, ROLE_TARGET);
}
