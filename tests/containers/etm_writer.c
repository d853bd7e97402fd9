#include "tests/containers/etm_writer.h"

#include <string.h>

#include "base/file.h"
#include "decoders/etm/frames.h"

void *keep(void *memory)
{
    static VEC(void *) kept;
    assert_ok(vec_push(&kept, memory));
    return memory;
}

void put_bytes(byte_list *list, const void *bytes, size_t size)
{
    if (list->count + size > list->capacity) {
        list->capacity = 2 * (list->count + size);
        uint8_t *grown = keep(malloc(list->capacity));
        list->items = list->count ? memcpy(grown, list->items, list->count) : grown;
    }
    if (size)
        memcpy(list->items + list->count, bytes, size);
    list->count += size;
}

static void remember(struct etm_writer *writer, uint64_t address)
{
    memmove(writer->history + 1, writer->history, sizeof(writer->history) - sizeof(address));
    writer->history[0] = address;
}

static void put_long(struct etm_writer *writer, uint8_t header, uint64_t address, size_t size)
{
    uint64_t high = address >> 16;
    if (address & ETM_THUMB)
        put(&writer->bytes, header + 1, address >> 1 & 0x7f, address >> 8);
    else
        put(&writer->bytes, header, address >> 2 & 0x7f, address >> 9 & 0x7f);
    put_bytes(&writer->bytes, &high, size - 2);
}

static void put_address(struct etm_writer *writer, uint64_t address, const uint8_t *headers)
{
    bool is_thumb = address & ETM_THUMB;
    uint64_t changed = (address ^ writer->history[0]) >> (2 - is_thumb),
             low = address >> (2 - is_thumb);
    unsigned index = 0;
    while (index < ETM_HISTORY_SIZE && writer->history[index] != address)
        index++;
    if (index < ETM_HISTORY_SIZE)
        put(&writer->bytes, headers[0] + index);
    else if (changed < 1 << 7)
        put(&writer->bytes, headers[1] + is_thumb, low & 0x7f);
    else if (changed < 1 << 15)
        put(&writer->bytes, headers[1] + is_thumb, low | 0x80, low >> 7);
    else if ((address ^ writer->history[0]) <= UINT32_MAX)
        put_long(writer, headers[2], address, sizeof(uint32_t));
    else
        put_long(writer, headers[3], address, sizeof(uint64_t));
    remember(writer, address);
}

void write_address(struct etm_writer *writer, uint64_t address)
{
    put_address(writer, address, (const uint8_t[]){0x90, 0x95, 0x9a, 0x9d});
}

void write_source_address(struct etm_writer *writer, uint64_t address)
{
    put_address(writer, address, (const uint8_t[]){0xb0, 0xb4, 0xb6, 0xb8});
}

void write_address_with_context(struct etm_writer *writer, uint64_t address, uint8_t context)
{
    put_long(writer, 0x85, address, sizeof(uint64_t));
    put(&writer->bytes, context);
    remember(writer, address);
}

void write_sync(struct etm_writer *writer, uint64_t address, uint8_t context)
{
    put(&writer->bytes, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x01, 0x01, 0x00);
    memset(writer->history, 0, sizeof(writer->history));
    write_address_with_context(writer, address, context);
}

void write_exception(struct etm_writer *writer, uint64_t address, bool is_branch_target)
{
    enum {
        IRQ = 0xe << 1
    };
    put(&writer->bytes, 0x06, IRQ | (is_branch_target ? 0x40 : 0x01));
    write_address(writer, address);
}

void write_atoms(struct etm_writer *writer, const char *atoms)
{
    for (; *atoms; atoms++)
        put(&writer->bytes, *atoms == 'E' ? ATOM_E : ATOM_N);
}

void write_frames(byte_list *frames, uint8_t trace_id, const byte_list *bytes)
{
    for (size_t done = 0; done < bytes->count;) {
        uint8_t frame[ETM_FRAME_SIZE] = {trace_id << 1 | 1};
        for (size_t at = 1; at < ETM_FRAME_SIZE - 1 && done <= bytes->count; at++, done++) {
            size_t left = bytes->count - done;
            if (at % 2) {
                frame[at] = left ? bytes->items[done] : 0;
            } else if (left > 1 || (left == 1 && at == ETM_FRAME_SIZE - 2)) {
                frame[at] = bytes->items[done] & ~1;
                frame[ETM_FRAME_SIZE - 1] |= (bytes->items[done] & 1) << (at / 2);
            } else { /* padding starts here, or after one last byte */
                frame[at] = 1;
                frame[at + 1] = left ? bytes->items[done] : 0;
                frame[ETM_FRAME_SIZE - 1] |= left << (at / 2);
                done = bytes->count;
            }
        }
        put_bytes(frames, frame, sizeof(frame));
    }
}

struct space *space_of_code(uint64_t address, const void *code, size_t size)
{
    struct space *space;
    assert_ok(space_create(&space));
    assert_ok(
        space_add(space, &(struct placement){{address, address + size}, code, .in_scope = true}));
    return keep(space);
}

struct decoded decode_etm(enum decoder_kind decoder, const struct etm_format *format,
                          const struct space *space, const byte_list *trace, size_t piece)
{
    struct pipeline *pipeline;
    struct trace_stream *stream;
    struct edge_set edges = {0};
    struct decoded decoded = {0};
    assert_ok(pipeline_create(&(struct pipeline_options){.decoder = decoder}, &pipeline));
    assert_ok(pipeline_open(pipeline, &(struct trace_format){TRACE_ETM, .etm = *format}, space, 0,
                            &stream));
    int result = 0;
    for (size_t at = 0; at < trace->count && result == 0; at += MIN(piece, trace->count))
        result = pipeline_feed(stream, trace->items + at, MIN(piece, trace->count - at));
    assert_ok(result);
    assert_ok(pipeline_close(stream));
    assert_ok(pipeline_collect(pipeline, NULL, &edges, &decoded.losses));
    decoded.edges = edges_as_text(&edges);
    edge_set_finish(&edges);
    pipeline_destroy(pipeline);
    return decoded;
}

void write_scratch(const char *name, const void *bytes, size_t size)
{
    cr_assert_eq(shell("mkdir -p \"$(dirname '%s')\"", name).code, 0);
    assert_ok(file_write(scratch(name), bytes, size));
}
