#include "decoders/recording/reader.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "decoders/recording/manifest.h"

#define MAX_MANIFEST_SIZE (64 * MIB)
#define MAX_MODULES 4096

struct recording {
    struct container container;
    json_t *manifest;
    VEC(const struct module *) modules;
    VEC(struct space *) spaces; /* the manifest's, then the one that the map is numbered from */
    size_t space_count;         /* of the manifest's */
    bool has_spaces;
    struct numbering *numbering;
    uint64_t done, total;
};

bool recording_is_in(const char *folder)
{
    return container_folder_has(folder, RECORDING_MANIFEST) ||
           container_folder_has(folder, "stream-0.pt") ||
           container_folder_has(folder, "stream-0.etm");
}

static int damaged(const struct recording *recording, const char *part)
{
    return fail(ERROR_INPUT, "%s/" RECORDING_MANIFEST " has a bad %s; copy or record it again",
                recording->container.options.path, part);
}

static bool read_index(const json_t *json, size_t count, size_t *index)
{
    *index = json_integer_value(json);
    return json_is_integer(json) && *index < count;
}

/* A manifest names only files in its own folder. */
static int path_of(const struct recording *recording, const json_t *name, char **path)
{
    const char *text = json_string_value(name);
    if (!text || strchr(text, '/'))
        return damaged(recording, "file name");
    *path = text_format("%s/%s", recording->container.options.path, text);
    return *path ? 0 : -ERROR_MEMORY;
}

static int map_part(const struct recording *recording, const json_t *name, struct file_view *view)
{
    char *path = NULL;
    int result = path_of(recording, name, &path) ?: file_view_init(view, path);
    free(path);
    return result;
}

static int read_manifest(struct recording *recording)
{
    const char *folder = recording->container.options.path;
    if (!container_folder_has(folder, RECORDING_MANIFEST))
        return fail(ERROR_INPUT,
                    "%s has no " RECORDING_MANIFEST ", so its run did not finish; record it again, "
                    "or decode a stream in it with --image",
                    folder);
    char *path = text_format("%s/" RECORDING_MANIFEST, folder), *text = NULL;
    int result = path ? file_read(path, MAX_MANIFEST_SIZE, &text, NULL) : -ERROR_MEMORY;
    if (result == 0) {
        json_error_t error;
        recording->manifest =
            json_loads(text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3), 0, &error);
        if (!recording->manifest)
            result = fail(ERROR_INPUT, "%s is damaged at line %d (%s); copy or record it again",
                          path, error.line, error.text);
    }
    free(text);
    free(path);
    return result;
}

static int check_version(const struct recording *recording)
{
    const char *format;
    int version;
    if (json_unpack(recording->manifest, "{s:s, s:i}", "format", &format, "version", &version) <
            0 ||
        strcmp(format, RECORDING_FORMAT) != 0)
        return damaged(recording, "format or version");
    if (version != RECORDING_VERSION)
        return fail(ERROR_INPUT,
                    "%s is a recording of version %d, and this hwcov reads version %d; use the "
                    "hwcov that made it",
                    recording->container.options.path, version, RECORDING_VERSION);
    static const char *const lists[] = {"modules", "spaces", "streams"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!json_is_array(json_object_get(recording->manifest, lists[i])))
            return damaged(recording, "list");
    return 0;
}

static int read_module(struct recording *recording, const json_t *json)
{
    if (recording->modules.count == MAX_MODULES)
        return fail(ERROR_LIMIT, "%s has more than %d modules; record less",
                    recording->container.options.path, MAX_MODULES);
    const json_t *file = json_object_get(json, "file");
    struct file_view view = {0};
    int result = map_part(recording, file, &view);
    if (result < 0)
        return result;
    const struct module *module;
    const char *name = json_string_value(json_object_get(json, "path")) ?: json_string_value(file);
    result =
        module_store_add_bytes(recording->container.modules, name, view.bytes, view.size, &module);
    file_view_finish(&view);
    if (result < 0)
        return fail(-result, "%s/%s: %s", recording->container.options.path,
                    json_string_value(file), error_message());
    return vec_push(&recording->modules, module);
}

static int find_code(struct recording *recording, const json_t *json, struct placement *placement)
{
    struct file_view view = {0};
    const json_t *dump = json_object_get(json, "dump");
    if (dump) {
        char *path = NULL;
        int result = path_of(recording, dump, &path)
                         ?: container_map_file(&recording->container, path, &view);
        free(path);
        if (result < 0)
            return result;
    } else if (placement->module) {
        view.bytes = module_bytes_at(placement->module,
                                     placement->addresses.start - placement->base, &view.size);
    }
    placement->bytes = view.bytes;
    if (!view.bytes || view.size < placement->addresses.end - placement->addresses.start)
        return damaged(recording, "placement, which its file is too short for");
    return 0;
}

static int read_placement(struct recording *recording, const json_t *json, struct space *space)
{
    struct placement placement = {.in_scope = document_is_true(json, "in_scope")};
    if (!manifest_address_from_json(json_object_get(json, "start"), &placement.addresses.start) ||
        !manifest_address_from_json(json_object_get(json, "end"), &placement.addresses.end) ||
        placement.addresses.end <= placement.addresses.start)
        return damaged(recording, "address range");
    const json_t *module = json_object_get(json, "module");
    if (module) {
        size_t index;
        if (!read_index(module, recording->modules.count, &index) ||
            !manifest_address_from_json(json_object_get(json, "base"), &placement.base))
            return damaged(recording, "module or base");
        placement.module = recording->modules.items[index];
    }
    return find_code(recording, json, &placement) ?: space_add(space, &placement);
}

static int read_space(struct recording *recording, const json_t *placements)
{
    struct space *space;
    int result =
        vec_reserve(&recording->spaces, recording->spaces.count + 1) ?: space_create(&space);
    if (result != 0)
        return result;
    recording->spaces.items[recording->spaces.count++] = space;
    /* --image and --pages take precedence, but do not change how the map is numbered. */
    const struct space *given = recording->container.space;
    for (size_t i = 0; !recording->has_spaces && i < space_count(given) && result == 0; i++)
        result = space_add(space, space_at(given, i));
    for (size_t i = 0; i < json_array_size(placements) && result == 0; i++)
        result = read_placement(recording, json_array_get(placements, i), space);
    return result;
}

static int read_each(struct recording *recording, const char *name,
                     int (*read_one)(struct recording *, const json_t *))
{
    const json_t *list = json_object_get(recording->manifest, name);
    int result = 0;
    for (size_t i = 0; i < json_array_size(list) && result == 0; i++)
        result = read_one(recording, json_array_get(list, i));
    return result;
}

static int read_numbering(struct recording *recording)
{
    const json_t *map = json_object_get(recording->manifest, "map");
    if (!map)
        return 0;
    size_t limit;
    if (!read_index(json_object_get(map, "size"), NUMBERING_MAX_SIZE + 1, &limit))
        return damaged(recording, "map size");
    int result = read_space(recording, json_object_get(map, "placements"));
    if (result < 0)
        return result;
    const struct space *space = recording->spaces.items[recording->space_count];
    const json_t *claims = json_object_get(map, "claims");
    result = claims ? numbering_create_packed(space, limit, &recording->numbering)
                    : numbering_create(space, limit, &recording->numbering);
    struct slots *slots = result == 0 ? numbering_slots(recording->numbering) : NULL;
    for (size_t i = 0; slots && i < json_array_size(claims); i++)
        slots_claim(slots, json_integer_value(json_array_get(claims, i)));
    recording->container.numbering = recording->numbering;
    return result;
}

static int add_size(struct recording *recording, const json_t *stream)
{
    recording->total += document_number(stream, "size");
    return 0;
}

static int open_recording(struct container *container)
{
    struct recording *recording = (struct recording *)container;
    int result = read_manifest(recording);
    result = result ?: check_version(recording);
    result = result ?: read_each(recording, "modules", read_module);
    result = result ?: read_each(recording, "spaces", read_space);
    result = result ?: read_each(recording, "streams", add_size);
    if (result < 0)
        return result;
    recording->space_count = recording->spaces.count;
    recording->has_spaces = true;
    container->scoped = document_is_true(recording->manifest, "scoped");
    return read_numbering(recording);
}

static int read_space_index(const struct recording *recording, const json_t *owner,
                            const struct space **space)
{
    size_t index;
    if (!read_index(json_object_get(owner, "space"), recording->space_count, &index))
        return damaged(recording, "space of a stream");
    *space = recording->spaces.items[index];
    return 0;
}

static int feed_range(struct recording *recording, struct trace_stream *stream,
                      const struct file_view *trace, size_t start, size_t end)
{
    int result = 0;
    for (end = MIN(end, trace->size); start < end && result == 0; start += CONTAINER_PIECE_SIZE) {
        size_t size = MIN(end - start, CONTAINER_PIECE_SIZE);
        result = pipeline_feed(stream, trace->bytes + start, size);
        container_release(trace, start, size);
        container_report_progress(&recording->container, recording->done += size, recording->total);
    }
    return result;
}

static int feed_events(struct recording *recording, const json_t *json, struct trace_stream *stream,
                       const struct file_view *trace)
{
    const json_t *events = json_object_get(json, "events");
    size_t fed = 0, at;
    for (size_t i = 0; i < json_array_size(events); i++, fed = at) {
        const json_t *event = json_array_get(events, i);
        if (!read_index(json_object_get(event, "at"), INT64_MAX, &at) || at < fed)
            return damaged(recording, "event");
        const struct space *space = NULL;
        int result = feed_range(recording, stream, trace, fed, at);
        if (result == 0 && json_object_get(event, "lost"))
            result = pipeline_lose(stream);
        else if (result == 0)
            result = read_space_index(recording, event, &space) ?: pipeline_switch(stream, space);
        if (result < 0)
            return result;
    }
    bool is_cut = (json_int_t)trace->size < document_number(json, "size");
    int last = feed_range(recording, stream, trace, fed, trace->size);
    return last == 0 && is_cut ? pipeline_lose(stream) : last;
}

static int feed_stream(struct recording *recording, const json_t *json, struct pipeline *pipeline)
{
    struct trace_format format;
    if (!manifest_format_from_json(json_object_get(json, "unit"), &format))
        return damaged(recording, "trace unit");
    const struct space *space = NULL;
    struct file_view trace = {0};
    struct trace_stream *stream = NULL;
    uint32_t task = document_number(json, "task");
    int result = read_space_index(recording, json, &space);
    result = result ?: map_part(recording, json_object_get(json, "file"), &trace);
    result = result ?: container_lend(pipeline, &trace);
    result = result ?: pipeline_open(pipeline, &format, space, task, &stream);
    if (result == 0) {
        result = feed_events(recording, json, stream, &trace);
        result = pipeline_close(stream) ?: result;
    }
    result = container_lend(pipeline, NULL) ?: result;
    file_view_finish(&trace);
    return result;
}

static int feed_recording(struct container *container, struct pipeline *pipeline)
{
    struct recording *recording = (struct recording *)container;
    const json_t *streams = json_object_get(recording->manifest, "streams");
    int result = 0;
    recording->done = 0;
    for (size_t i = 0; i < json_array_size(streams) && result == 0; i++)
        result = feed_stream(recording, json_array_get(streams, i), pipeline);
    return result;
}

static void finish_recording(struct container *container)
{
    struct recording *recording = (struct recording *)container;
    numbering_destroy(recording->numbering);
    vec_each (space, &recording->spaces)
        space_destroy(*space);
    vec_finish(&recording->spaces);
    vec_finish(&recording->modules);
    json_decref(recording->manifest);
}

const struct container_ops recording_container = {
    .size = sizeof(struct recording),
    .open = open_recording,
    .feed = feed_recording,
    .finish = finish_recording,
};
