#include "tests/probes/rows.h"

enum {
    ROWS = 65536
};

static const struct layout {
    size_t size, rows_at, row_size;
    size_t number_size, second_number;
    size_t routine_size, second_routine, lengths[2];
} layouts[LAYOUT_COUNT] = {
    {67633152, 524288, 1024, 32, 8, 64, 32, {31, 63}},
    {88211456, 131072, 1344, 42, 8, 66, 33, {32, 65}},
    {151126016, 131072, 2304, 72, 32, 72, 32, {64, 65}},
    {151519232, 131072, 2304, 72, 32, 72, 32, {64, 65}},
};

struct __attribute__((packed)) old_header {
    unsigned hits : 24, id : 24, shape : 5, type : 2, attribute : 4, rest : 5;
};

struct __attribute__((packed)) new_header {
    unsigned hits : 6, shape : 5, type : 1, attribute : 4;
};

void serve_cmplog(struct afl_client *client, unsigned layout, const char *arguments)
{
    struct afl_client_options options = serving_options(arguments);
    options.cmplog_size = layouts[layout].size;
    options.modern = layout > 0;
    serve_with(client, options);
    cr_assert_eq(client->new_handshake, layout > 0);
}

static struct entry read_header(const struct layout *layout, const uint8_t *map, unsigned row)
{
    if (layout == layouts) {
        struct old_header header = ((const struct old_header *)map)[row];
        cr_assert(!header.hits || header.type == 1 || header.type == 2);
        return (struct entry){row, header.hits, header.shape + 1, header.attribute,
                              header.type == 2};
    }
    struct new_header header = ((const struct new_header *)map)[row];
    return (struct entry){row, header.hits, header.shape + 1, header.attribute, header.type};
}

static struct entry read_entry(const struct layout *layout, const uint8_t *map, struct entry entry,
                               size_t index)
{
    const uint8_t *at = map + layout->rows_at + entry.row * layout->row_size +
                        index * (entry.is_routine ? layout->routine_size : layout->number_size);
    if (entry.is_routine) {
        uint8_t length = at[layout->lengths[0]];
        cr_assert(length == at[layout->lengths[1]] && length % 128 && length % 128 <= entry.size);
        entry.size = length % 128;
        entry.is_string = length >= 128;
    }
    memcpy(entry.values[0], at, entry.size);
    memcpy(entry.values[1],
           at + (entry.is_routine ? layout->second_routine : layout->second_number), entry.size);
    return entry;
}

entry_list log_run(struct afl_client *client, const char *input, int code)
{
    /* What a test is given lasts until it ends. */
    static entry_list kept[16];
    static size_t kept_count;
    const struct layout *layout = layouts;
    while (layout->size != client->options.cmplog_size)
        layout++;
    memset(client->cmplog.bytes, 0, layout->rows_at);
    cr_assert_eq(serve_input(client, input), code, "%s", read_file(scratch("served.err"), NULL));
    cr_assert_lt(kept_count, COUNT_OF(kept));
    entry_list *entries = &kept[kept_count++];
    for (unsigned row = 0; row < ROWS; row++) {
        if (!memcmp(client->cmplog.bytes + row * (layout->rows_at / ROWS), &(uint16_t){0}, 2))
            continue;
        struct entry header = read_header(layout, client->cmplog.bytes, row);
        cr_assert_leq(header.hits, header.is_routine ? 16 : 32);
        for (size_t i = 0; i < header.hits; i++)
            assert_ok(vec_push(entries, read_entry(layout, client->cmplog.bytes, header, i)));
    }
    return *entries;
}

static const struct entry *find(entry_list entries, bool is_routine, const void *a, size_t a_size,
                                const void *b, size_t b_size)
{
    vec_each (entry, &entries)
        for (size_t first = 0; first < 2; first++)
            if (entry->is_routine == is_routine && memcmp(entry->values[first], a, a_size) == 0 &&
                memcmp(entry->values[!first], b, b_size) == 0)
                return entry;
    return NULL;
}

const struct entry *find_numbers(entry_list entries, uint64_t a, uint64_t b)
{
    return find(entries, false, &a, sizeof a, &b, sizeof b);
}

const struct entry *find_bytes(entry_list entries, const char *a, const char *b)
{
    return find(entries, true, a, strlen(a), b, strlen(b));
}

const struct entry *require_numbers(entry_list entries, const struct wanted_numbers *wanted)
{
    const struct entry *entry = find_numbers(entries, wanted->first, wanted->second);
    cr_assert_not_null(entry, "%#lx", wanted->first);
    cr_assert(entry->size == wanted->size && entry->attribute == wanted->attribute,
              "%#lx: size %u, attribute %u", wanted->first, entry->size, entry->attribute);
    return entry;
}
