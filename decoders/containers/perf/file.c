#include "decoders/containers/perf/file.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/error.h"

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16, /* an offset and a size */
    /* Offsets in the header. */
    HEADER_OWN_SIZE = 8,
    HEADER_ATTR_SIZE = 16,
    HEADER_ATTRS = 24,
    HEADER_DATA = 40,
    HEADER_FEATURES = 72,
    FEATURE_BUILD_ID = 2,
    FEATURE_CPUID = 9,
    ATTR_FLAGS = offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t),
    ATTR_SAMPLE_ID_ALL = 1 << 18,
};

struct file_view perf_slice(struct file_view view, uint64_t offset, uint64_t size)
{
    if (offset >= view.size)
        return (struct file_view){0};
    return (struct file_view){view.bytes + offset, MIN(size, view.size - offset)};
}

uint64_t perf_u64(struct file_view view, uint64_t offset)
{
    uint64_t value = 0;
    struct file_view field = perf_slice(view, offset, sizeof(value));
    if (field.size)
        memcpy(&value, field.bytes, field.size);
    return value;
}

uint32_t perf_u32(struct file_view view, uint64_t offset)
{
    return (uint32_t)perf_u64(view, offset);
}

bool perf_file_has_magic(struct file_view view)
{
    size_t length = strlen(MAGIC);
    return view.size >= length &&
           (!memcmp(view.bytes, MAGIC, length) || !memcmp(view.bytes, SWAPPED_MAGIC, length));
}

int perf_file_damage(const struct perf_file *file, uint64_t offset, const char *what)
{
    return fail(ERROR_INPUT, "%s, offset %" PRIu64 " (%#" PRIx64 "): %s; copy or record it again",
                file->path, offset, offset, what);
}

/* Finds the section that the table entry at `offset` points to. */
static int find_section(const struct perf_file *file, uint64_t offset, struct file_view *section)
{
    uint64_t size = perf_u64(file->view, offset + sizeof(uint64_t));
    *section = perf_slice(file->view, perf_u64(file->view, offset), size);
    if (section->size == size && perf_slice(file->view, offset, SECTION_SIZE).size == SECTION_SIZE)
        return 0;
    return perf_file_damage(file, file->view.size, "the file ends before a section that it lists");
}

static int add_attr(struct perf_file *file, struct file_view attr, struct file_view ids)
{
    if (file->attrs.count == PERF_MAX_ATTRS ||
        file->attr_by_id.count + ids.size / sizeof(uint64_t) > PERF_MAX_IDS)
        return fail(ERROR_LIMIT, "%s has more than %d events or %d event ids; record fewer",
                    file->path, PERF_MAX_ATTRS, PERF_MAX_IDS);
    int result = 0;
    for (size_t at = 0; at < ids.size && result == 0; at += sizeof(uint64_t))
        result = table_set(&file->attr_by_id, perf_u64(ids, at), 0, file->attrs.count);
    struct perf_attr added = {
        .type = perf_u32(attr, offsetof(struct perf_event_attr, type)),
        .config = perf_u64(attr, offsetof(struct perf_event_attr, config)),
        .sample_type = perf_u64(attr, offsetof(struct perf_event_attr, sample_type)),
        .stamps_records = perf_u64(attr, ATTR_FLAGS) & ATTR_SAMPLE_ID_ALL,
    };
    return result ?: vec_push(&file->attrs, added);
}

static int read_attrs(struct perf_file *file)
{
    uint64_t size = perf_u64(file->view, HEADER_ATTR_SIZE);
    if (size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE)
        return perf_file_damage(file, HEADER_ATTR_SIZE, "the size of an event is too small");
    struct file_view attrs, ids;
    int result = find_section(file, HEADER_ATTRS, &attrs);
    for (uint64_t at = 0; result == 0 && attrs.size - at >= size; at += size) {
        uint64_t end = attrs.bytes - file->view.bytes + at + size;
        result = find_section(file, end - SECTION_SIZE, &ids)
                     ?: add_attr(file, perf_slice(attrs, at, size), ids);
    }
    return result;
}

struct perf_stamp perf_file_stamp(const struct perf_file *file, const struct perf_record *record)
{
    struct perf_stamp stamp = {.pid = PERF_NONE, .tid = PERF_NONE, .cpu = PERF_NONE};
    const struct perf_attr *attr = file->attrs.items;
    if (!attr || !attr->stamps_records)
        return stamp;
    /* The fields end the record, so they are read backwards. */
    const uint64_t word = sizeof(uint64_t);
    uint64_t at = record->body.size;
    if (attr->sample_type & PERF_SAMPLE_IDENTIFIER) {
        const uint64_t *index =
            table_find(&file->attr_by_id, perf_u64(record->body, at -= word), 0);
        attr += index ? *index : 0;
    }
    if (attr->sample_type & PERF_SAMPLE_CPU)
        stamp.cpu = perf_u32(record->body, at -= word);
    at -= word * __builtin_popcountll(attr->sample_type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_ID));
    stamp.has_time = attr->sample_type & PERF_SAMPLE_TIME;
    if (stamp.has_time)
        stamp.time = perf_u64(record->body, at -= word);
    if (attr->sample_type & PERF_SAMPLE_TID) {
        stamp.pid = perf_u32(record->body, at - word);
        stamp.tid = perf_u32(record->body, at - word + sizeof(uint32_t));
    }
    return stamp;
}

/* Gives the size of the record at the start of `bytes`: 0 if it is not all there, or an error. */
static int cut_record(const struct perf_file *file, struct file_view bytes, uint64_t offset,
                      struct perf_record *record)
{
    struct perf_event_header header;
    if (bytes.size < sizeof(header))
        return 0;
    memcpy(&header, bytes.bytes, sizeof(header));
    if (header.size < sizeof(header))
        return perf_file_damage(file, offset, "a record is smaller than its own header");
    *record = (struct perf_record){
        .type = (int32_t)MIN(header.type, INT32_MAX),
        .misc = header.misc,
        .body = perf_slice(bytes, sizeof(header), header.size - sizeof(header)),
        .offset = offset,
    };
    return header.size <= bytes.size ? header.size : 0;
}

static int take_feature(struct perf_file *file, uint64_t feature, struct file_view content,
                        uint64_t offset)
{
    struct perf_record record = {.type = PERF_TOOL_CPUID, .offset = offset};
    if (feature == FEATURE_CPUID) {
        record.body = perf_slice(content, sizeof(uint32_t), perf_u32(content, 0));
        return file->take(file->context, &record);
    }
    int result = 0;
    for (size_t at = 0; feature == FEATURE_BUILD_ID && at < content.size && result == 0;) {
        int size = cut_record(file, perf_slice(content, at, SIZE_MAX), offset + at, &record);
        if (size <= 0)
            return size;
        record.type = PERF_TOOL_BUILD_ID;
        result = file->take(file->context, &record);
        at += size;
    }
    return result;
}

static int take_plain(struct perf_file *file, const struct perf_record *record)
{
    struct file_view body = record->body;
    if (record->type == PERF_TOOL_FEATURE)
        return take_feature(file, perf_u64(body, 0), perf_slice(body, sizeof(uint64_t), SIZE_MAX),
                            record->offset);
    if (record->type != PERF_TOOL_ATTR)
        return file->take(file->context, record);
    uint32_t size = perf_u32(body, offsetof(struct perf_event_attr, size));
    return add_attr(file, body, perf_slice(body, size, SIZE_MAX));
}

/* A record may begin in one compressed record and end in the next. */
static int take_compressed(struct perf_file *file, const struct perf_record *wrapper)
{
    struct file_view input = wrapper->body;
    if (wrapper->type == PERF_TOOL_COMPRESSED2)
        input = perf_slice(input, sizeof(uint64_t), perf_u64(input, 0));
    file->is_compressed = true;
    int result = perf_inflate(&file->inflater, input);
    if (result < 0)
        return result == -ERROR_INPUT ? perf_file_damage(file, wrapper->offset, error_message())
                                      : result;
    struct file_view rest = {file->inflater.output.items, file->inflater.output.count};
    struct perf_record record;
    int size = 0;
    while (result == 0 && (size = cut_record(file, rest, wrapper->offset, &record)) > 0) {
        result = take_plain(file, &record);
        rest = perf_slice(rest, size, SIZE_MAX);
    }
    if (rest.size)
        memmove(file->inflater.output.items, rest.bytes, rest.size);
    file->inflater.output.count = rest.size;
    return result ?: MIN(size, 0);
}

/* The bytes that follow a record without being part of its size. */
static uint64_t payload_size(const struct perf_record *record)
{
    if (record->type == PERF_TOOL_AUXTRACE)
        return perf_u64(record->body, 0);
    return record->type == PERF_TOOL_TRACING_DATA ? perf_u32(record->body, 0) : 0;
}

static int read_records(struct perf_file *file, uint64_t at, uint64_t end)
{
    struct file_view data = perf_slice(file->view, 0, end);
    while (at < end) {
        struct perf_record record;
        int size = cut_record(file, perf_slice(data, at, SIZE_MAX), at, &record);
        if (size <= 0)
            return size ?: perf_file_damage(file, at, "the file is cut: a record is not all there");
        record.payload = perf_slice(data, at + size, payload_size(&record));
        bool is_wrapper =
            record.type == PERF_TOOL_COMPRESSED || record.type == PERF_TOOL_COMPRESSED2;
        int result = is_wrapper ? take_compressed(file, &record) : take_plain(file, &record);
        if (result < 0)
            return result;
        if (record.payload.size < payload_size(&record))
            return perf_file_damage(file, at, "the file is cut: a record's data is not all there");
        at += size + record.payload.size;
    }
    if (file->inflater.output.count)
        return perf_file_damage(file, end, "the compressed data ends inside a record");
    return 0;
}

static int read_features(struct perf_file *file, uint64_t entry)
{
    int result = 0;
    for (unsigned feature = 0; feature < 8 * (FILE_HEADER_SIZE - HEADER_FEATURES); feature++) {
        if (result < 0 || !(file->view.bytes[HEADER_FEATURES + feature / 8] >> feature % 8 & 1))
            continue;
        struct file_view content;
        result = find_section(file, entry, &content)
                     ?: take_feature(file, feature, content, perf_u64(file->view, entry));
        entry += SECTION_SIZE;
    }
    return result;
}

static int read_sections(struct perf_file *file)
{
    uint64_t start = perf_u64(file->view, HEADER_DATA);
    uint64_t size = perf_u64(file->view, HEADER_DATA + sizeof(uint64_t));
    uint64_t end = start + MIN(size, ~start);
    int result = read_attrs(file);
    if (result < 0)
        return result;
    if (!size) {
        result = read_records(file, start, file->view.size);
        return result ?: perf_file_damage(file, HEADER_DATA, "perf did not finish the recording");
    }
    /* Build ids first, so that damage among the records does not hide them. */
    bool has_features = end <= file->view.size;
    int features = has_features ? read_features(file, end) : 0;
    return read_records(file, start, end) ?: features;
}

int perf_file_read(struct perf_file *file)
{
    if (!perf_file_has_magic(file->view))
        return perf_file_damage(file, 0, "it does not start with " MAGIC ", as perf.data does");
    if (file->view.bytes[0] == SWAPPED_MAGIC[0])
        return fail(ERROR_UNSUPPORTED, "%s comes from a big-endian machine, which is not supported",
                    file->path);
    uint64_t size = perf_u64(file->view, HEADER_OWN_SIZE);
    if (size != PIPE_HEADER_SIZE && size < FILE_HEADER_SIZE)
        return perf_file_damage(file, HEADER_OWN_SIZE, "the header's size is wrong");
    if (size > file->view.size)
        return perf_file_damage(file, file->view.size, "the file is cut inside its header");
    return size == PIPE_HEADER_SIZE ? read_records(file, size, file->view.size)
                                    : read_sections(file);
}

void perf_file_finish(struct perf_file *file)
{
    vec_finish(&file->attrs);
    table_finish(&file->attr_by_id);
    perf_inflater_finish(&file->inflater);
}
