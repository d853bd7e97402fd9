#include "decoders/recording/writer.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "decoders/containers/container.h"
#include "decoders/decoder.h"
#include "decoders/recording/manifest.h"

#define STAGING_FOLDER "unfinished"

enum {
    NAME_SIZE = 48
};

struct recorded_stream {
    struct recording_writer *writer;
    json_t *json; /* borrowed from the manifest */
    char *path;
    int fd;
    uint64_t size;
};

struct recording_writer {
    char *folder;      /* where files are written */
    char *destination; /* if they are to replace the recording there; else NULL */
    const struct numbering *numbering;
    json_t *manifest;
    VEC(struct recorded_stream *) streams;
    VEC(const struct space *) spaces; /* as in the manifest; NULL once forgotten */
    VEC(const struct module *) modules;
    size_t dump_count;
};

static int checked(int json_result)
{
    return json_result < 0 ? fail_memory() : 0;
}

static json_t *list(const struct recording_writer *writer, const char *name)
{
    return json_object_get(writer->manifest, name);
}

static bool is_ours(const char *name)
{
    static const char *const patterns[] = {"stream-[0-9]*.pt", "stream-[0-9]*.etm",
                                           "module-[0-9]*.elf", "dump-[0-9]*.bin"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

static void remove_recording(DIR *folder)
{
    unlinkat(dirfd(folder), RECORDING_MANIFEST, 0);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_ours(entry->d_name))
            unlinkat(dirfd(folder), entry->d_name, 0);
}

static void remove_staging_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    remove_recording(folder);
    closedir(folder);
    rmdir(path);
}

/* An earlier recording stays as it is until the new one is whole. */
static int choose_folder(struct recording_writer *writer, const char *path)
{
    int result = file_make_folder(path);
    if (result < 0 || access(path, W_OK) < 0)
        return result ?: fail_errno("cannot record in %s", path);
    if (!container_folder_has(path, RECORDING_MANIFEST)) {
        writer->folder = strdup(path);
        return writer->folder ? 0 : fail_memory();
    }
    writer->folder = text_format("%s/" STAGING_FOLDER, path);
    writer->destination = writer->folder ? strdup(path) : NULL;
    if (!writer->destination)
        return fail_memory();
    remove_staging_folder(writer->folder);
    return file_make_folder(writer->folder);
}

static bool move_recording(DIR *from, DIR *to)
{
    for (const struct dirent *entry; (entry = readdir(from));)
        if (is_ours(entry->d_name) &&
            renameat(dirfd(from), entry->d_name, dirfd(to), entry->d_name) < 0)
            return false;
    return renameat(dirfd(from), RECORDING_MANIFEST, dirfd(to), RECORDING_MANIFEST) == 0;
}

static int replace_earlier_recording(struct recording_writer *writer)
{
    DIR *from = opendir(writer->folder), *to = from ? opendir(writer->destination) : NULL;
    if (to)
        remove_recording(to);
    int result = to && move_recording(from, to)
                     ? 0
                     : fail_errno("cannot move the recording out of %s", writer->folder);
    if (from)
        closedir(from);
    if (to)
        closedir(to);
    rmdir(writer->folder);
    free(writer->folder);
    writer->folder = writer->destination;
    writer->destination = NULL;
    return result;
}

int recording_writer_create(const struct pipeline_options *options,
                            struct recording_writer **writer)
{
    struct recording_writer *created = calloc(1, sizeof *created);
    if (!created)
        return fail_memory();
    created->numbering = options->numbering;
    created->manifest =
        json_pack("{s:s, s:i, s:b, s:[], s:[], s:[]}", "format", RECORDING_FORMAT, "version",
                  RECORDING_VERSION, "scoped", options->scoped, "modules", "spaces", "streams");
    int result = created->manifest ? choose_folder(created, options->record_folder) : fail_memory();
    if (result < 0)
        recording_writer_destroy(created);
    else
        *writer = created;
    return result;
}

void recording_writer_destroy(struct recording_writer *writer)
{
    if (!writer)
        return;
    vec_each (stream, &writer->streams) {
        if ((*stream)->fd >= 0)
            close((*stream)->fd);
        free((*stream)->path);
        free(*stream);
    }
    vec_finish(&writer->streams);
    vec_finish(&writer->spaces);
    vec_finish(&writer->modules);
    json_decref(writer->manifest);
    if (writer->destination)
        remove_staging_folder(writer->folder);
    free(writer->folder);
    free(writer->destination);
    free(writer);
}

/* Each gives an index into the manifest's list, or an error. */
static int find_space(struct recording_writer *writer, const struct space *space)
{
    for (size_t i = writer->spaces.count; i-- > 0;)
        if (writer->spaces.items[i] == space)
            return (int)i;
    int result = checked(json_array_append_new(list(writer, "spaces"), json_array()));
    result = result ?: vec_push(&writer->spaces, space);
    return result ?: (int)writer->spaces.count - 1;
}

static int write_file(const struct recording_writer *writer, const char *name, const void *bytes,
                      size_t size)
{
    char *path = text_format("%s/%s", writer->folder, name);
    int result = path ? file_write(path, bytes, size) : -ERROR_MEMORY;
    free(path);
    return result;
}

static int find_module(struct recording_writer *writer, const struct module *module)
{
    int index = 0;
    for (; (size_t)index < writer->modules.count; index++)
        if (writer->modules.items[index] == module)
            return index;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "module-%d.elf", index);
    /* JSON cannot hold a path that is not UTF-8. */
    json_t *json = json_pack("{s:s, s:o*}", "file", name, "path", json_string(module->path));
    int result = checked(json_array_append_new(list(writer, "modules"), json));
    result = result ?: write_file(writer, name, module->bytes, module->size);
    result = result ?: vec_push(&writer->modules, module);
    return result ?: index;
}

static bool is_module_code(const struct placement *placement)
{
    size_t available, size = placement->addresses.end - placement->addresses.start;
    return placement->module &&
           module_bytes_at(placement->module, placement->addresses.start - placement->base,
                           &available) == placement->bytes &&
           available >= size;
}

static int add_placement(struct recording_writer *writer, json_t *placements,
                         const struct placement *placement)
{
    const struct range *addresses = &placement->addresses;
    json_t *json = json_pack("{s:o, s:o, s:b}", "start", document_hex(addresses->start), "end",
                             document_hex(addresses->end), "in_scope", placement->in_scope);
    int result = checked(json_array_append_new(placements, json));
    if (result == 0 && placement->module) {
        int module = find_module(writer, placement->module);
        result = MIN(module, 0);
        result = result ?: checked(json_object_set_new(json, "module", json_integer(module)));
        result =
            result ?: checked(json_object_set_new(json, "base", document_hex(placement->base)));
    }
    if (result < 0 || is_module_code(placement))
        return result;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "dump-%zu.bin", writer->dump_count++);
    return checked(json_object_set_new(json, "dump", json_string(name)))
               ?: write_file(writer, name, placement->bytes, addresses->end - addresses->start);
}

/* A space only grows, so this adds what is new. */
static int update_space(struct recording_writer *writer, size_t index)
{
    const struct space *space = writer->spaces.items[index];
    json_t *placements = json_array_get(list(writer, "spaces"), index);
    int result = 0;
    for (size_t i = json_array_size(placements); space && i < space_count(space) && !result; i++)
        result = add_placement(writer, placements, space_at(space, i));
    return result;
}

int recording_save_space(struct recording_writer *writer, const struct space *space)
{
    for (size_t i = 0; i < writer->spaces.count; i++)
        if (writer->spaces.items[i] == space) {
            int result = update_space(writer, i);
            writer->spaces.items[i] = NULL;
            return result;
        }
    return 0;
}

int recording_open_stream(struct recording_writer *writer, const struct trace_format *format,
                          const struct space *space, uint32_t task, struct recorded_stream **stream)
{
    int space_index = find_space(writer, space);
    if (space_index < 0)
        return space_index;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "stream-%zu.%s", writer->streams.count,
             protocol_get(format->protocol)->name);
    struct recorded_stream *opened = calloc(1, sizeof *opened);
    if (!opened || vec_push(&writer->streams, opened) < 0) {
        free(opened);
        return fail_memory();
    }
    *opened = (struct recorded_stream){.writer = writer, .fd = -1};
    opened->path = text_format("%s/%s", writer->folder, name);
    if (!opened->path)
        return -ERROR_MEMORY;
    opened->fd = open(opened->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (opened->fd < 0)
        return fail_errno("cannot create %s", opened->path);
    opened->json = json_pack("{s:s, s:i, s:I, s:o, s:i, s:[]}", "file", name, "size", 0, "task",
                             (json_int_t)task, "unit", manifest_format_to_json(format), "space",
                             space_index, "events");
    *stream = opened;
    return checked(json_array_append_new(list(writer, "streams"), opened->json));
}

int recording_add_bytes(struct recorded_stream *stream, const uint8_t *bytes, size_t size)
{
    if (!file_write_all(stream->fd, bytes, size))
        return fail_errno("cannot write %s", stream->path);
    stream->size += size;
    return json_integer_set(json_object_get(stream->json, "size"), (json_int_t)stream->size);
}

static int add_event(struct recorded_stream *stream, const char *name, json_t *value)
{
    json_t *event = json_pack("{s:I, s:o}", "at", (json_int_t)stream->size, name, value);
    return checked(json_array_append_new(json_object_get(stream->json, "events"), event));
}

int recording_add_loss(struct recorded_stream *stream)
{
    return add_event(stream, "lost", json_true());
}

int recording_add_switch(struct recorded_stream *stream, const struct space *space)
{
    int index = find_space(stream->writer, space);
    return index < 0 ? index : add_event(stream, "space", json_integer(index));
}

int recording_close_stream(struct recorded_stream *stream)
{
    int closed = close(stream->fd);
    stream->fd = -1;
    return closed < 0 ? fail_errno("cannot write %s", stream->path) : 0;
}

static int add_claims(json_t *map, const claim_list *claims)
{
    int result = checked(json_object_set_new(map, "claims", json_array()));
    json_t *list = json_object_get(map, "claims");
    vec_each (counter, claims)
        result = result ?: checked(json_array_append_new(list, json_integer(*counter)));
    return result;
}

static int add_numbering(struct recording_writer *writer)
{
    json_t *json = json_pack("{s:I, s:[]}", "size",
                             (json_int_t)numbering_layout(writer->numbering)->size, "placements");
    int result = checked(json_object_set_new(writer->manifest, "map", json));
    size_t count;
    const struct placement *placements = numbering_placements(writer->numbering, &count);
    for (size_t i = 0; i < count && result == 0; i++)
        result = add_placement(writer, json_object_get(json, "placements"), &placements[i]);
    const struct slots *slots = numbering_slots(writer->numbering);
    return result == 0 && slots ? add_claims(json, slots_claims(slots)) : result;
}

int recording_save(struct recording_writer *writer)
{
    int result = 0;
    for (size_t i = 0; i < writer->spaces.count && result == 0; i++)
        result = update_space(writer, i);
    if (result == 0 && writer->numbering)
        result = add_numbering(writer);
    if (result < 0)
        return result;
    char *text = json_dumps(writer->manifest, JSON_INDENT(1));
    result = text ? write_file(writer, RECORDING_MANIFEST, text, strlen(text)) : fail_memory();
    free(text);
    return result == 0 && writer->destination ? replace_earlier_recording(writer) : result;
}
