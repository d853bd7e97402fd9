#include "probes/steps.h"

#include <string.h>
#include <xxhash.h>

#include "probes/pieces.h"

enum {
    LEAST_TELLING = 4 /* bytes that are seldom in the input by chance */
};

/* Where the input holds an operand, and what the other one is. */
struct place {
    size_t at;
    const uint8_t *wanted;
    size_t length, wanted_length; /* from `at` on, with a string's NUL */
};

static uint64_t hash_outside(const uint8_t *input, size_t size, struct range free)
{
    return XXH3_64bits_withSeed(input + free.end, size - free.end, XXH3_64bits(input, free.start));
}

bool step_is_reached(const struct step_goal *goal, const uint8_t *input, size_t size)
{
    return size && size == goal->input_size && goal->size <= sizeof goal->bytes &&
           (uint64_t)goal->at + goal->size <= size && goal->free.start <= goal->free.end &&
           goal->free.end <= size && memcmp(input + goal->at, goal->bytes, goal->size) == 0 &&
           hash_outside(input, size, goal->free) == goal->hash;
}

static bool find(struct step_search *search, const struct compared_bytes *compared, size_t side,
                 size_t size, struct place *place)
{
    if (!size || !search->budget)
        return false;
    const uint8_t *found = memmem(search->input, search->size, compared->values[side], size);
    size_t at = found ? (size_t)(found - search->input) : search->size;
    search->budget -= MIN(search->budget, at);
    *place =
        (struct place){at, compared->values[!side], compared->rests[side], compared->rests[!side]};
    return found;
}

/* Failing all of an operand, its start will do: the input may end within it. */
static bool find_operand(struct step_search *search, const struct compared_bytes *compared,
                         struct place *place)
{
    bool has_end = compared->is_counted || (compared->traits & PROBE_IS_STRING);
    for (size_t most = COMPARED_STEP; most >= LEAST_TELLING; most /= COMPARED_STEP / LEAST_TELLING)
        for (size_t side = 0; side < 2; side++)
            if (compared->rests[side] && compared->rests[!side] &&
                find(search, compared, side, MIN(most, compared->rests[side] - (size_t)has_end),
                     place))
                return true;
    return false;
}

static void post_bytes(struct step_search *search, uint32_t site, const struct place *place,
                       size_t size, struct range free, uint64_t variant)
{
    if (memcmp(search->input + place->at, place->wanted, size) == 0)
        return;
    struct step_goal goal = {
        .name = XXH3_64bits_withSeed(place->wanted, size, variant << 32 | site),
        .hash = hash_outside(search->input, search->size, free),
        .free = free,
        .site = site,
        .input_size = search->size,
        .at = place->at,
        .size = size,
    };
    memcpy(goal.bytes, place->wanted, size);
    search->budget -= MIN(search->budget, search->size);
    search->post(search->context, &goal);
}

/* The fuzzer's own insertions and deletions come upon it. */
static void post_size(struct step_search *search, uint32_t site, size_t at, size_t length)
{
    struct step_goal goal = {
        .name = (uint64_t)length << 32 | site,
        .hash = hash_outside(search->input, at, (struct range){at, at}),
        .free = {at, at + length},
        .site = site,
        .input_size = at + length,
    };
    search->post(search->context, &goal);
}

void steps_of_call(struct step_search *search, const struct compared_bytes *compared)
{
    struct place place;
    bool is_long = MAX(compared->rests[0], compared->rests[1]) > COMPARED_STEP;
    if ((!is_long && !compared->is_counted) || !find_operand(search, compared, &place))
        return;
    size_t length = place.wanted_length - compared->is_counted, end = place.at + length;
    bool runs_to_end = compared->is_counted && place.at + place.length > search->size;
    if (end > search->size || (runs_to_end && end != search->size))
        post_size(search, compared->id, place.at, length);
    if (end <= search->size && place.wanted_length > COMPARED_STEP)
        post_bytes(search, compared->id, &place, COMPARED_STEP,
                   (struct range){place.at, MIN(place.at + place.wanted_length, search->size)},
                   compared->start * 2 + (end == search->size));
}

void steps_of_pieces(struct step_search *search, const struct compared_bytes *pieces, size_t count)
{
    struct place places[SPAN_MAX_PIECES] = {0};
    struct range all = {UINT64_MAX, 0};
    uint64_t wrong =
        0; /* a bit for each piece. With others right, the same write is another step */
    for (size_t i = 0; i < count; i++) {
        const struct compared_bytes *piece = &pieces[i];
        size_t size = MIN(piece->size, COMPARED_BYTES);
        struct place place;
        if (memcmp(piece->values[0], piece->values[1], size) == 0 ||
            !(find(search, piece, 0, size, &place) || find(search, piece, 1, size, &place)))
            continue;
        places[i] = place;
        wrong |= 1U << i;
        all = (struct range){MIN(all.start, place.at), MAX(all.end, place.at + size)};
    }
    for (size_t i = 0; i < count; i++)
        if (places[i].wanted && all.end - all.start > COMPARED_STEP)
            post_bytes(search, pieces[i].id, &places[i], MIN(pieces[i].size, COMPARED_STEP), all,
                       wrong);
}

bool step_to_delimit(struct step_search *search, const struct compared_bytes *compared,
                     struct compared_bytes *stretch)
{
    struct place place;
    if (!compared->is_counted || !find_operand(search, compared, &place) ||
        place.wanted_length > COMPARED_STEP)
        return false;
    size_t end = place.at + place.length - 1;
    *stretch =
        (struct compared_bytes){compared->id, MIN(place.wanted_length, search->size - place.at)};
    memcpy(stretch->values[0], search->input + place.at, stretch->size);
    memcpy(stretch->values[1], place.wanted, place.wanted_length - 1);
    stretch->values[1][place.wanted_length - 1] = end < search->size ? search->input[end] : '\n';
    return true;
}
