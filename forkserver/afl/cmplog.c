/* The CmpLog server traces nothing, and ignores --source and --heap. A site keeps its row for as
 * long as the server lives, and no two share one until 65,536 have run. A site logs its first 32
 * numbers or 16 strings in a run, within 256 visits, and is then passed by; a run logs 262,144
 * numbers and 65,536 strings. These entries are added, in rows of their own:
 *
 * - where the start of two strings matches already, the rest;
 * - where a compiler has merged `a == X && b == Y` into one branch, the stretch of input that holds
 *   up to 8 such fields, as it is and as it should be;
 * - where a double may have been a float, that float, with the three that are nearest to the other
 *   operand; likewise a 128-bit bound and its two neighbours;
 * - for a std::string, the stretch of input that holds it, with the delimiter that has ended it. */
#include "forkserver/afl/cmplog.h"

#include <stdlib.h>
#include <string.h>

#include "arch/probing.h"
#include "base/error.h"
#include "probes/pieces.h"

enum {
    ATTRIBUTE_FLOAT = 8,
    LENGTH_IS_STRING = 0x80,
    SHAPE_MASK = 31,
    /* Added to a site's number, for the rows of what pieces.h makes of it. */
    JOINED_SITE = PROBE_CAPACITY + CMPLOG_ROWS / 2,
    REST_SITE = JOINED_SITE + PROBE_CAPACITY + CMPLOG_ROWS / 4,
    SPAN_SITE = REST_SITE + PROBE_CAPACITY + CMPLOG_ROWS / 8,
    RESIZED_SITE = SPAN_SITE + PROBE_CAPACITY + CMPLOG_ROWS / 16,
    SITE_CAPACITY = RESIZED_SITE + PROBE_CAPACITY,
    SEARCHED_A_RUN = 1 * MIB, /* of input, for spans; and again for steps */
};

/* A header's fields lie at these bits; its count of hits is at bit 0. */
struct header_layout {
    unsigned size, hits_mask, shape_at, type_at, attribute_at;
    unsigned numbers_type, bytes_type;
};

struct entry_layout {
    unsigned size, second_at;
    unsigned capacity, length_at[2]; /* for bytes */
};

struct cmplog_layout {
    size_t size;
    const struct header_layout *header;
    unsigned row_size;
    struct entry_layout numbers, bytes;
};

static const struct header_layout wide_header = {8, 0xffffff, 48, 53, 55, 1, 2};
static const struct header_layout narrow_header = {2, 0x3f, 6, 11, 12, 0, 1};

/* From 4.00c, 4.20c, 4.22a and 5.03. What the last one adds may be left zero. */
static const struct cmplog_layout layouts[] = {
    {67633152, &wide_header, 1024, {32, 8}, {64, 32, 31, {31, 63}}},
    {88211456, &narrow_header, 1344, {42, 8}, {66, 33, 32, {32, 65}}},
    {151126016, &narrow_header, 2304, {72, 32}, {72, 32, 32, {64, 65}}},
    {151519232, &narrow_header, 2304, {72, 32}, {72, 32, 32, {64, 65}}},
};

int cmplog_map_init(struct cmplog_map *map, uint8_t *memory, size_t size)
{
    *map = (struct cmplog_map){memory};
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].size == size)
            map->layout = &layouts[i];
    if (!map->layout)
        return fail(ERROR_UNSUPPORTED,
                    "the CmpLog map has %zu bytes, which is no layout that hwcov knows; use AFL++ "
                    "from 4.00c to 5.03 with its default CmpLog sizes, or leave out -c",
                    size);
    map->rows = calloc(SITE_CAPACITY, sizeof *map->rows);
    return map->rows ? 0 : fail_memory();
}

void cmplog_map_finish(struct cmplog_map *map)
{
    free(map->rows);
    map->rows = NULL;
}

/* A site's row is its number, if that is free; so mostly it is the same in every server too. */
static uint32_t find_row(struct cmplog_map *map, uint32_t site)
{
    uint32_t *known = &map->rows[site % SITE_CAPACITY], row = site % CMPLOG_ROWS;
    if (*known)
        return *known - 1;
    if (map->taken_count < CMPLOG_ROWS) {
        while (map->is_taken[row])
            row = (row + 1) % CMPLOG_ROWS;
        map->is_taken[row] = true;
        map->taken_count++;
    } else {
        log_warning_once("more than %d comparisons have run, so some share a CmpLog row; narrow "
                         "the scope with --module",
                         CMPLOG_ROWS);
    }
    *known = row + 1;
    return row;
}

struct addition {
    uint32_t site;
    unsigned type, size, attribute;
    unsigned capacity; /* of the row */
    const struct entry_layout *entry;
};

/* Gives the next entry of the site's row, or NULL if that is full or has another type. */
static uint8_t *add_entry(struct cmplog_map *map, struct addition addition)
{
    const struct header_layout *bits = map->layout->header;
    size_t row = find_row(map, addition.site);
    uint8_t *place = map->memory + row * bits->size;
    uint64_t header = bits->size == sizeof(uint64_t) ? *(uint64_t *)place : *(uint16_t *)place;
    uint64_t hits = header & bits->hits_mask, shape = (addition.size - 1) & SHAPE_MASK;
    unsigned type_mask = (1U << (bits->attribute_at - bits->type_at)) - 1;
    if (hits >= addition.capacity ||
        (hits && (header >> bits->type_at & type_mask) != addition.type))
        return NULL;
    if (hits)
        shape = MAX(shape, header >> bits->shape_at & SHAPE_MASK);
    header = (hits + 1) | shape << bits->shape_at | (uint64_t)addition.type << bits->type_at |
             (uint64_t)addition.attribute << bits->attribute_at;
    if (bits->size == sizeof(uint64_t))
        *(uint64_t *)place = header;
    else
        *(uint16_t *)place = header;
    return map->memory + (size_t)CMPLOG_ROWS * bits->size + row * map->layout->row_size +
           hits * addition.entry->size;
}

static void write_numbers(struct cmplog_map *map, struct compared_numbers compared)
{
    const struct entry_layout *layout = &map->layout->numbers;
    unsigned attribute = compared.relation % ATTRIBUTE_FLOAT |
                         (compared.traits & PROBE_IS_FLOAT ? ATTRIBUTE_FLOAT : 0);
    if (compared.size < 1 || compared.size > sizeof(uint64_t))
        return;
    uint8_t *entry =
        add_entry(map, (struct addition){compared.id, map->layout->header->numbers_type,
                                         compared.size, attribute, NUMBERS_A_SITE, layout});
    /* The rest of an entry is read only for wider numbers. */
    for (size_t i = 0; entry && i < 2; i++)
        memcpy(entry + i * layout->second_at, &compared.values[i], sizeof(uint64_t));
}

static void write_bytes(struct cmplog_map *map, struct compared_bytes compared)
{
    const struct entry_layout *layout = &map->layout->bytes;
    unsigned size = MIN(compared.size, layout->capacity);
    if (!size)
        return;
    uint8_t *entry = add_entry(map, (struct addition){compared.id, map->layout->header->bytes_type,
                                                      size, 0, BYTES_A_SITE, layout});
    if (!entry)
        return;
    memset(entry, 0, layout->size);
    for (size_t i = 0; i < 2; i++) {
        memcpy(entry + i * layout->second_at, compared.values[i], size);
        entry[layout->length_at[i]] =
            size | (compared.traits & PROBE_IS_STRING ? LENGTH_IS_STRING : 0);
    }
}

static void write_rest(struct cmplog_map *map, struct compared_bytes compared)
{
    compared.id += REST_SITE;
    if (piece_keep_rest(&compared))
        write_bytes(map, compared);
}

static void write_joined(struct cmplog_map *map, struct compared_bytes first,
                         struct compared_bytes second)
{
    struct compared_bytes joined[PIECE_JOININGS];
    if (!pieces_belong_together(&first, &second))
        return;
    pieces_join(&first, &second, joined);
    for (size_t i = 0; i < PIECE_JOININGS; i++) {
        joined[i].id += JOINED_SITE;
        write_bytes(map, joined[i]);
    }
}

/* A float that is compared as a double. */
static void write_narrowed(struct cmplog_map *map, struct compared_numbers compared)
{
    struct compared_numbers floats[PIECE_NEIGHBOURS];
    compared.id += RESIZED_SITE;
    for (size_t side = 0; side < 2; side++)
        if (piece_narrow(&compared, side, floats))
            for (size_t i = 0; i < PIECE_NEIGHBOURS; i++)
                write_numbers(map, floats[i]);
}

/* An ordered comparison of two words. */
static void write_widened(struct cmplog_map *map, struct compared_numbers low,
                          struct compared_numbers high)
{
    struct compared_bytes wide[PIECE_NEIGHBOURS];
    if (high.id != low.id + 1 || low.size < sizeof(uint32_t) || low.size > sizeof(uint64_t) ||
        high.size != low.size)
        return;
    low.id += RESIZED_SITE;
    for (size_t side = 0; side < 2; side++) {
        pieces_widen(&low, &high, side, wide);
        for (size_t i = 0; i < PIECE_NEIGHBOURS; i++)
            write_bytes(map, wide[i]);
    }
}

static bool is_equal_piece(const struct compared_numbers *compared)
{
    return (compared->traits & PROBE_IS_PIECE) && compared->relation <= RELATION_EQUAL;
}

/* Copies the pieces of one comparison from the start of `list`. Gives their number, and in `used`
 * that of the entries which they lie among. */
static size_t take_pieces(const struct compared_numbers *list, size_t count,
                          struct compared_numbers pieces[SPAN_MAX_PIECES], size_t *used)
{
    size_t taken = 0;
    *used = 1;
    for (size_t i = 0; i < MIN(count, *used + PIECE_MAX_DISTANCE) && taken < SPAN_MAX_PIECES; i++) {
        struct compared_numbers piece = list[i];
        if (!is_equal_piece(&piece) && taken)
            continue;
        if (!is_equal_piece(&piece) ||
            (taken && piece.id - pieces[taken - 1].id - 1 >= PIECE_MAX_DISTANCE))
            break;
        pieces[taken++] = piece;
        *used = i + 1;
    }
    return taken;
}

/* Small numbers are all over an input. */
static void post_magic_pieces(struct step_search *search, const struct compared_numbers *pieces,
                              size_t count)
{
    struct compared_bytes magic[SPAN_MAX_PIECES];
    size_t kept = 0;
    for (const struct compared_numbers *piece = pieces; piece < pieces + count; piece++) {
        struct compared_bytes bytes = piece_from_numbers(piece);
        if (bytes.size >= sizeof(uint32_t) && probing_is_magic(piece->values[0], bytes.size) &&
            probing_is_magic(piece->values[1], bytes.size))
            magic[kept++] = bytes;
    }
    if (kept > 1)
        steps_of_pieces(search, magic, kept);
}

static void write_spans(struct cmplog_map *map, const struct compared_numbers *list, size_t count,
                        struct step_search *search)
{
    for (size_t i = 0, used, searched = 0; i < count && searched < SEARCHED_A_RUN; i += used) {
        struct compared_numbers pieces[SPAN_MAX_PIECES];
        struct compared_bytes span;
        size_t taken = take_pieces(list + i, count - i, pieces, &used);
        if (taken < 2)
            continue;
        searched += search->size;
        post_magic_pieces(search, pieces, taken);
        if (pieces_span(pieces, taken, search->input, search->size, &span)) {
            span.id += SPAN_SITE;
            write_bytes(map, span);
        }
    }
}

static void write_steps(struct cmplog_map *map, const struct compared_bytes *list, size_t count,
                        struct step_search *search)
{
    for (size_t i = 0, taken; i < count; i += taken) {
        struct compared_bytes pieces[SPAN_MAX_PIECES] = {list[i]}, stretch;
        for (taken = 1; taken < MIN(count - i, SPAN_MAX_PIECES); taken++) {
            pieces[taken] = list[i + taken];
            if (!(pieces->traits & pieces[taken].traits & PROBE_IS_PIECE) ||
                pieces[taken].id != pieces->id + taken)
                break;
        }
        bool is_inlined = !pieces->rests[0] && !(pieces->traits & PROBE_IS_GUESS);
        if (is_inlined)
            steps_of_pieces(search, pieces, taken);
        else
            steps_of_call(search, pieces);
        if (step_to_delimit(search, pieces, &stretch)) {
            stretch.id += SPAN_SITE;
            write_bytes(map, stretch);
        }
    }
}

/* The last word of an inlined memcmp may reach back into what has matched. */
static bool may_end_memcmp(const struct compared_numbers *compared)
{
    bool is_magic = compared->size == sizeof(uint32_t) &&
                    (probing_is_magic(compared->values[0], compared->size) ||
                     probing_is_magic(compared->values[1], compared->size));
    return compared->relation <= RELATION_EQUAL && (is_magic || compared->size == sizeof(uint64_t));
}

static void write_all_numbers(struct cmplog_map *map, const struct compared_numbers *list,
                              size_t count)
{
    for (const struct compared_numbers *compared = list; compared < list + count; compared++) {
        bool is_wide = compared->size == sizeof(uint64_t);
        write_numbers(map, *compared);
        if (may_end_memcmp(compared))
            write_rest(map, piece_from_numbers(compared));
        if (is_wide && (compared->traits & PROBE_IS_FLOAT))
            write_narrowed(map, *compared);
        if (compared == list || !(compared->traits & PROBE_IS_PIECE))
            continue;
        if (compared->relation <= RELATION_EQUAL)
            write_joined(map, piece_from_numbers(compared - 1), piece_from_numbers(compared));
        else
            write_widened(map, compared[-1], *compared);
    }
}

static void post(void *milestones, const struct step_goal *goal)
{
    milestones_post(milestones, goal);
}

void cmplog_map_write(struct cmplog_map *map, const struct findings *findings, const uint8_t *input,
                      size_t size, struct milestones *milestones)
{
    uint32_t numbers = *(const volatile uint32_t *)&findings->numbers_count;
    uint32_t bytes = *(const volatile uint32_t *)&findings->bytes_count;
    if (numbers > NUMBERS_CAPACITY || bytes > BYTES_CAPACITY)
        log_warning_once("a run compares more than CmpLog can hold, so its last comparisons are "
                         "dropped; narrow the scope with --module");
    numbers = MIN(numbers, NUMBERS_CAPACITY);
    bytes = MIN(bytes, BYTES_CAPACITY);
    write_all_numbers(map, findings->numbers, numbers);
    for (uint32_t i = 0; i < bytes; i++) {
        const struct compared_bytes *compared = &findings->bytes[i];
        write_bytes(map, *compared);
        write_rest(map, *compared);
        if (i && (compared->traits & PROBE_IS_PIECE))
            write_joined(map, compared[-1], *compared);
    }
    if (!input)
        return;
    struct step_search search = {input, size, SEARCHED_A_RUN, post, milestones};
    write_steps(map, findings->bytes, bytes, &search);
    write_spans(map, findings->numbers, numbers, &search);
}
