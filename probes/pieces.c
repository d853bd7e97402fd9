#include "probes/pieces.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "arch/probing.h"

struct compared_bytes piece_from_numbers(const struct compared_numbers *numbers)
{
    struct compared_bytes piece = {numbers->id, MIN(numbers->size, sizeof(uint64_t)),
                                   numbers->traits};
    for (size_t i = 0; i < 2; i++)
        memcpy(piece.values[i], &numbers->values[i], sizeof(uint64_t));
    return piece;
}

bool pieces_belong_together(const struct compared_bytes *first, const struct compared_bytes *second)
{
    return (first->traits & second->traits & PROBE_IS_PIECE) && second->id == first->id + 1 &&
           first->size + second->size <= COMPARED_BYTES;
}

/* Where the length is no sum of the pieces' sizes, the last reaches back into the one before. */
static size_t find_overlap(const struct compared_bytes *head, const struct compared_bytes *tail,
                           bool crosses)
{
    for (size_t size = MIN(head->size, tail->size); size-- > 1;)
        if (memcmp(head->values[0] + head->size - size, tail->values[crosses], size) == 0 &&
            memcmp(head->values[1] + head->size - size, tail->values[!crosses], size) == 0)
            return size;
    return 0;
}

void pieces_join(const struct compared_bytes *first, const struct compared_bytes *second,
                 struct compared_bytes joined[PIECE_JOININGS])
{
    for (size_t way = 0; way < PIECE_JOININGS; way++) {
        const struct compared_bytes *head = way & 1 ? second : first;
        const struct compared_bytes *tail = way & 1 ? first : second;
        bool crosses = way & 2;
        size_t start = head->size - find_overlap(head, tail, crosses);
        joined[way] = *head;
        joined[way].id = first->id;
        joined[way].size = start + tail->size;
        for (size_t i = 0; i < 2; i++)
            memcpy(joined[way].values[i] + start, tail->values[i ^ crosses], tail->size);
    }
}

void pieces_widen(const struct compared_numbers *low, const struct compared_numbers *high,
                  size_t side, struct compared_bytes wide[PIECE_NEIGHBOURS])
{
    unsigned half = 8 * low->size;
    unsigned __int128 now = (unsigned __int128)high->values[side] << half | low->values[side];
    unsigned __int128 wanted = (unsigned __int128)high->values[!side] << half | low->values[!side];
    wanted--;
    for (size_t i = 0; i < PIECE_NEIGHBOURS; i++, wanted++) {
        wide[i] = (struct compared_bytes){low->id, 2 * low->size};
        memcpy(wide[i].values[0], &now, sizeof now);
        memcpy(wide[i].values[1], &wanted, sizeof wanted);
    }
}

bool piece_narrow(const struct compared_numbers *doubles, size_t side,
                  struct compared_numbers floats[PIECE_NEIGHBOURS])
{
    double reals[2];
    memcpy(reals, doubles->values, sizeof reals);
    if (!(fabs(reals[0]) <= FLT_MAX && fabs(reals[1]) <= FLT_MAX))
        return false;
    float now = (float)reals[side], nearest = (float)reals[!side];
    const float wanted[] = {nearest, nextafterf(nearest, -INFINITY), nextafterf(nearest, INFINITY)};
    for (size_t i = 0; i < PIECE_NEIGHBOURS; i++) {
        floats[i] = (struct compared_numbers){doubles->id, sizeof now, RELATION_EQUAL};
        memcpy(&floats[i].values[0], &now, sizeof now);
        memcpy(&floats[i].values[1], &wanted[i], sizeof now);
    }
    return now == reals[side];
}

bool piece_keep_rest(struct compared_bytes *piece)
{
    size_t size = MIN(piece->size, COMPARED_BYTES), shared = 0;
    while (shared < size && piece->values[0][shared] == piece->values[1][shared])
        shared++;
    for (size_t i = 0; i < 2; i++)
        memmove(piece->values[i], piece->values[i] + shared, size - shared);
    piece->size = size - shared;
    return shared && piece->size;
}

/* A piece as the input would have it. */
struct field {
    uint8_t now[sizeof(uint64_t)], wanted[sizeof(uint64_t)];
    size_t size;
};

enum {
    FIELD_WAYS = 4 /* either operand, in either byte order */
};

static struct field field_of(const struct compared_numbers *piece, unsigned way)
{
    uint64_t bits = piece->values[0] | piece->values[1];
    struct field field = {.size = probing_field_size(bits, MIN(piece->size, sizeof bits))};
    for (size_t i = 0; i < field.size; i++) {
        size_t shift = 8 * (way & 2 ? field.size - 1 - i : i);
        field.now[i] = piece->values[way & 1] >> shift;
        field.wanted[i] = piece->values[~way & 1] >> shift;
    }
    return field;
}

/* The input round the first field that was found. Offsets are those of the input. */
struct patch {
    const uint8_t *input;
    size_t size, origin;
    struct range used;
    uint64_t taken; /* a bit for each byte from `origin` on */
    uint8_t bytes[64];
};

static bool place_field(struct patch *patch, const struct field *field, size_t at)
{
    struct range used = {MIN(at, patch->used.start), MAX(at + field->size, patch->used.end)};
    if (used.end > patch->size || used.end - used.start > SPAN_MAX_SIZE)
        return false;
    uint64_t bits = ((1ULL << field->size) - 1) << (at - patch->origin);
    if ((patch->taken & bits) || memcmp(patch->input + at, field->now, field->size) != 0)
        return false;
    memcpy(patch->bytes + (at - patch->origin), field->wanted, field->size);
    patch->taken |= bits;
    patch->used = used;
    return true;
}

static bool place_anywhere(struct patch *patch, const struct compared_numbers *piece)
{
    for (unsigned way = 0; way < FIELD_WAYS; way++) {
        struct field field = field_of(piece, way);
        const uint8_t *found = memmem(patch->input, patch->size, field.now, field.size);
        if (!found)
            continue;
        size_t at = found - patch->input;
        patch->origin = at - MIN(at, SPAN_MAX_SIZE);
        patch->used = (struct range){at, at};
        memcpy(patch->bytes, patch->input + patch->origin,
               MIN(sizeof patch->bytes, patch->size - patch->origin));
        return place_field(patch, &field, at);
    }
    return false;
}

static bool place_nearby(struct patch *patch, const struct compared_numbers *piece)
{
    size_t start = patch->used.start;
    for (unsigned way = 0; way < FIELD_WAYS; way++) {
        struct field field = field_of(piece, way);
        for (size_t distance = 1; distance < SPAN_MAX_SIZE; distance++)
            if ((distance <= start && place_field(patch, &field, start - distance)) ||
                place_field(patch, &field, start + distance))
                return true;
    }
    return false;
}

bool pieces_span(const struct compared_numbers *pieces, size_t count, const uint8_t *input,
                 size_t size, struct compared_bytes *span)
{
    struct patch patch = {input, size};
    size_t placed = 0;
    /* The widest first, as it is the least likely to be found by chance. */
    for (size_t width = sizeof(uint64_t); width >= 2; width /= 2)
        for (const struct compared_numbers *piece = pieces; piece < pieces + count; piece++)
            if (field_of(piece, 0).size == width && piece->values[0] != piece->values[1])
                placed += placed ? place_nearby(&patch, piece) : place_anywhere(&patch, piece);
    if (placed < 2)
        return false;
    *span = (struct compared_bytes){pieces->id, patch.used.end - patch.used.start};
    memcpy(span->values[0], input + patch.used.start, span->size);
    memcpy(span->values[1], patch.bytes + (patch.used.start - patch.origin), span->size);
    return true;
}
