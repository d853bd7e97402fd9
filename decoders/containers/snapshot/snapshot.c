/* The trace buffers of a snapshot, and the sources that wrote them.
 *
 * Sources of type ETM4 and ETE are decoded, and others are passed over. A buffer's format is
 * coresight, dstream_coresight or source_data, and its file may be a list. A core sees its own
 * dumps first, and the space of a dump is ignored. Four frame syncs in a row mark where Linux's
 * buffer has wrapped, and are a gap; in a capture from a trace port they only fill idle time. */
#include "decoders/containers/snapshot/snapshot.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "decoders/containers/demux.h"
#include "decoders/containers/kinds.h"
#include "decoders/etm/unit.h"

enum {
    DSTREAM_BLOCK_SIZE = 512,
    DSTREAM_DATA_SIZE = 504,
};

/* A key may have a suffix in parentheses. */
static bool key_is(const char *key, const char *name)
{
    size_t length = strlen(name);
    return !strncasecmp(key, name, length) && strchr("( \t", key[length]);
}

static struct snapshot_device *find_device(const struct snapshot *snapshot, const char *key)
{
    vec_each (device, &snapshot->devices)
        if (key_is(key, device->name))
            return device;
    return NULL;
}

static const struct space *space_of(const struct snapshot *snapshot,
                                    const struct snapshot_device *source)
{
    vec_each (entry, &ini_section(&snapshot->trace, "core_trace_sources")->entries) {
        if (!ini_list_holds(entry->value, source->name))
            continue;
        const struct snapshot_device *core = find_device(snapshot, entry->key);
        return core && core->space ? core->space : snapshot->container.space;
    }
    return snapshot->container.space;
}

static int too_many_sources(const struct snapshot *snapshot)
{
    return fail(ERROR_LIMIT, "%s has more than %d trace sources", snapshot->trace.path,
                SNAPSHOT_MAX_SOURCES);
}

static int read_source_buffers(struct snapshot *snapshot)
{
    const struct ini_section *list = ini_section(&snapshot->trace, "source_buffers");
    if (list->entries.count > SNAPSHOT_MAX_SOURCES ||
        ini_section(&snapshot->trace, "core_trace_sources")->entries.count > SNAPSHOT_MAX_SOURCES)
        return too_many_sources(snapshot);
    snapshot->lists_buffers = list->entries.count;
    vec_each (entry, &list->entries) {
        struct snapshot_device *source = find_device(snapshot, entry->key);
        if (source && vec_push(&source->buffer_lists, entry->value) < 0)
            return -ERROR_MEMORY;
    }
    return 0;
}

/* Without a list, every source writes to every buffer. */
static bool writes_to(const struct snapshot *snapshot, const struct snapshot_device *source,
                      const char *buffer)
{
    vec_each (list, &source->buffer_lists)
        if (ini_list_holds(*list, buffer))
            return true;
    return !snapshot->lists_buffers;
}

static int find_sources(struct snapshot *snapshot, const char *name, struct snapshot_buffer *buffer)
{
    uint32_t wanted = snapshot->container.options.trace_id;
    int result = 0;
    bool has_writer = false;
    vec_each (device, &snapshot->devices) {
        if (!writes_to(snapshot, device, name))
            continue;
        has_writer = true;
        if (result < 0 || !device->is_etm ||
            (wanted && wanted != etm_format_trace_id(&device->format)))
            continue;
        if (++snapshot->source_count > SNAPSHOT_MAX_SOURCES)
            return too_many_sources(snapshot);
        struct snapshot_source source = {&device->format, space_of(snapshot, device)};
        result = vec_push(&buffer->sources, source);
    }
    if (!has_writer)
        log_warning(
            "%s: the buffer '%s' is passed over, as [source_buffers] gives it to no known device",
            snapshot->trace.path, name);
    return result;
}

static int read_framing(const struct ini *ini, const struct ini_section *section,
                        enum snapshot_framing *framing)
{
    static const char *const names[] = {"source_data", "coresight", "dstream_coresight"};
    const struct ini_entry *entry = ini_entry(section, "format");
    *framing = SNAPSHOT_FRAMES;
    for (size_t i = 0; entry && i < COUNT_OF(names); i++) {
        *framing = i;
        if (!strcasecmp(entry->value, names[i]))
            return 0;
    }
    if (!entry)
        return 0;
    return fail(ERROR_INPUT, "%s, line %u: the format '%s' is none of %s, %s and %s", ini->path,
                entry->line, entry->value, names[0], names[1], names[2]);
}

static int read_buffer(struct snapshot *snapshot, const struct ini_section *section)
{
    const struct ini *ini = &snapshot->trace;
    if (vec_push(&snapshot->buffers, (struct snapshot_buffer){0}) < 0)
        return -ERROR_MEMORY;
    struct snapshot_buffer *buffer = &snapshot->buffers.items[snapshot->buffers.count - 1];
    int result = find_sources(snapshot, ini_value(section, "name"), buffer);
    if (result < 0 || !buffer->sources.count)
        return result;
    const struct ini_entry *entry = ini_entry(section, "file");
    if (!entry)
        return fail(ERROR_INPUT, "%s, line %u: [%s] needs file=", ini->path, section->line,
                    section->name);
    result = read_framing(ini, section, &buffer->framing);
    const char *list = entry->value, *name;
    for (int length; result == 0 && ini_next_item(&list, &name, &length);) {
        struct snapshot_file file;
        result = snapshot_map_file(snapshot, ini, entry, name, length, &file)
                     ?: vec_push(&buffer->files, file);
    }
    return result;
}

static int read_listed_buffer(struct snapshot *snapshot, const struct ini_entry *list,
                              const char *item, int length)
{
    char *name = text_format("%.*s", length, item);
    if (!name)
        return -ERROR_MEMORY;
    const struct ini_section *section = ini_section(&snapshot->trace, name);
    int result = section->line ? read_buffer(snapshot, section)
                               : fail(ERROR_INPUT, "%s, line %u: there is no section [%s]",
                                      snapshot->trace.path, list->line, name);
    free(name);
    return result == -ERROR_INPUT ? container_note_damage(&snapshot->container) : result;
}

static int read_buffers(struct snapshot *snapshot)
{
    const struct ini_entry *list =
        ini_entry(ini_section(&snapshot->trace, "trace_buffers"), "buffers");
    const char *cursor = list ? list->value : "", *item;
    int result = read_source_buffers(snapshot);
    for (int length, count = 0; result == 0 && ini_next_item(&cursor, &item, &length); count++) {
        if (count == SNAPSHOT_MAX_BUFFERS)
            return fail(ERROR_LIMIT, "%s lists more than %d buffers", snapshot->trace.path, count);
        result = read_listed_buffer(snapshot, list, item, length);
    }
    if (result < 0 || snapshot->source_count || snapshot->container.damage)
        return result;
    return fail(ERROR_INPUT, "%s has no buffer from an ETMv4 or ETE source%s", snapshot->trace.path,
                snapshot->container.options.trace_id ? " with that --trace-id" : "");
}

static int snapshot_open(struct container *container)
{
    struct snapshot *snapshot = (struct snapshot *)container;
    const char *path = container->options.path, *name = "snapshot.ini";
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        snapshot->folder = text_format("%s", path);
    } else {
        name = text_base_name(path);
        snapshot->folder = text_format("%.*s.", (int)(name - path), path);
    }
    if (!snapshot->folder)
        return -ERROR_MEMORY;
    int result = ini_init(&snapshot->index, snapshot->folder, name, &snapshot->text_size);
    if (result < 0)
        return result;
    const char *metadata = ini_value(ini_section(&snapshot->index, "trace"), "metadata");
    if (!*metadata)
        return fail(ERROR_INPUT, "%s names no trace: it needs metadata= under [trace]",
                    snapshot->index.path);
    result = ini_init(&snapshot->trace, snapshot->folder, metadata, &snapshot->text_size);
    result = result ?: snapshot_read_devices(snapshot);
    return result ?: read_buffers(snapshot);
}

struct buffer_feed {
    const struct snapshot_buffer *buffer;
    struct demux demux;
    uint64_t done, total;
};

static bool describe(void *context, uint8_t trace_id, struct etm_format *format,
                     const struct space **space)
{
    const struct snapshot_buffer *buffer = ((struct buffer_feed *)context)->buffer;
    vec_each (source, &buffer->sources) {
        if (buffer->framing == SNAPSHOT_RAW || etm_format_trace_id(source->format) == trace_id) {
            *format = *source->format;
            *space = source->space;
            return true;
        }
    }
    return false;
}

/* A capture from a trace port starts anywhere; its frames start at a frame sync. */
static size_t first_frame(const struct file_view *view)
{
    static const uint8_t sync[] = {0xff, 0xff, 0xff, 0x7f};
    for (size_t at = 0; at < view->size; at += DSTREAM_BLOCK_SIZE) {
        const uint8_t *found =
            memmem(view->bytes + at, MIN(view->size - at, DSTREAM_DATA_SIZE), sync, sizeof(sync));
        if (found)
            return found - view->bytes;
    }
    return view->size;
}

static int feed_slice(struct buffer_feed *feed, const uint8_t *bytes, size_t at, size_t end)
{
    enum snapshot_framing framing = feed->buffer->framing;
    if (framing == SNAPSHOT_RAW)
        return demux_feed_id(&feed->demux, feed->demux.container->options.trace_id, bytes + at,
                             end - at);
    if (framing == SNAPSHOT_FRAMES)
        return demux_feed_frames(&feed->demux, bytes + at, end - at);
    int result = 0;
    for (; at < end && result >= 0; at = ALIGN_UP(at + 1, DSTREAM_BLOCK_SIZE)) {
        size_t stop = MIN(ALIGN_DOWN(at, DSTREAM_BLOCK_SIZE) + DSTREAM_DATA_SIZE, end);
        result = demux_feed_frames(&feed->demux, bytes + at, stop - at);
    }
    return result;
}

static int feed_file(struct buffer_feed *feed, const struct snapshot_file *file, bool is_first)
{
    const struct file_view *view = &file->view;
    bool is_dstream = feed->buffer->framing == SNAPSHOT_DSTREAM;
    size_t at = is_first && is_dstream ? first_frame(view) : 0;
    feed->demux.frames.from_port |= is_dstream;
    int result = 0;
    for (size_t end; at < view->size && result >= 0; at = end) {
        end = MIN(ALIGN_UP(at + 1, CONTAINER_PIECE_SIZE), view->size);
        result = feed_slice(feed, view->bytes, at, end);
        container_release(view, at, end - at);
        container_report_progress(feed->demux.container, feed->done + end, feed->total);
    }
    feed->done += view->size;
    return result;
}

static int feed_buffer(struct buffer_feed *feed)
{
    const struct snapshot_buffer *buffer = feed->buffer;
    int result = 0;
    for (size_t i = 0; i < buffer->files.count && result >= 0; i++) {
        const struct snapshot_file *file = &buffer->files.items[i];
        result = file->missing < 0 ? feed_file(feed, file, i == 0) : demux_close(&feed->demux);
        if (i + 1 == buffer->files.count && buffer->framing == SNAPSHOT_FRAMES)
            demux_check_end(&feed->demux, file->path, file->view.size);
    }
    int closed = demux_close(&feed->demux);
    return result ?: closed;
}

static int snapshot_feed(struct container *container, struct pipeline *pipeline)
{
    struct snapshot *snapshot = (struct snapshot *)container;
    struct buffer_feed feed = {.demux = {container, pipeline, describe, .context = &feed}};
    vec_each (buffer, &snapshot->buffers)
        vec_each (file, &buffer->files)
            feed.total += file->view.size;
    int result = 0;
    vec_each (buffer, &snapshot->buffers) {
        feed.buffer = buffer;
        result = result ?: feed_buffer(&feed);
    }
    return result;
}

static void snapshot_visit_missing(struct container *container, UNUSED const struct space *space,
                                   uint64_t address)
{
    vec_each (dump, &((struct snapshot *)container)->dumps) {
        if (dump->missing >= 0 && range_holds(dump->placement.addresses, address)) {
            container->missing.items[dump->missing].visits++;
            return;
        }
    }
}

static void snapshot_finish(struct container *container)
{
    struct snapshot *snapshot = (struct snapshot *)container;
    vec_each (buffer, &snapshot->buffers) {
        vec_finish(&buffer->files);
        vec_finish(&buffer->sources);
    }
    vec_each (device, &snapshot->devices) {
        ini_finish(&device->ini);
        vec_finish(&device->buffer_lists);
        space_destroy(device->space);
    }
    vec_each (file, &snapshot->files) {
        file_view_finish(&file->view);
        free(file->path);
    }
    vec_finish(&snapshot->buffers);
    vec_finish(&snapshot->devices);
    vec_finish(&snapshot->files);
    vec_finish(&snapshot->dumps);
    ini_finish(&snapshot->index);
    ini_finish(&snapshot->trace);
    free(snapshot->folder);
}

const struct container_ops snapshot_container = {
    .size = sizeof(struct snapshot),
    .open = snapshot_open,
    .feed = snapshot_feed,
    .visit_missing = snapshot_visit_missing,
    .finish = snapshot_finish,
};
