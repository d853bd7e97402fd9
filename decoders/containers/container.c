#include "decoders/containers/container.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "decoders/containers/code.h"
#include "decoders/containers/kinds.h"
#include "decoders/containers/perf/file.h"
#include "decoders/containers/pipe.h"
#include "decoders/recording/reader.h"

#define LARGE_FILE_SIZE (64 * MIB)

static const struct container_ops *const kinds[CONTAINER_RECORDING + 1] = {
    [CONTAINER_PT] = &raw_pt_container,
    [CONTAINER_ETM] = &raw_etm_container,
    [CONTAINER_ETM_FRAMES] = &raw_etm_frames_container,
    [CONTAINER_PERF] = &perf_container,
    [CONTAINER_SNAPSHOT] = &snapshot_container,
    [CONTAINER_RECORDING] = &recording_container,
};

static bool is_perf_data(const char *folder, const char *name)
{
    struct file_view view = {0};
    char *path = text_format("%s%s", folder, name);
    bool found = path && file_view_init(&view, path) == 0 && perf_file_has_magic(view);
    file_view_finish(&view);
    free(path);
    return found;
}

bool container_folder_has(const char *folder, const char *name)
{
    char *path = text_format("%s/%s", folder, name);
    bool found = path && access(path, F_OK) == 0;
    free(path);
    return found;
}

static int recognize_folder(const char *path)
{
    if (is_perf_data(path, "/data"))
        return CONTAINER_PERF;
    if (recording_is_in(path))
        return CONTAINER_RECORDING;
    if (container_folder_has(path, "snapshot.ini"))
        return CONTAINER_SNAPSHOT;
    return fail(ERROR_INPUT,
                "the folder %s has neither a snapshot.ini nor a recording.json; for perf.data or "
                "a raw stream, name the file",
                path);
}

/* Gives an enum container_format, or an error. */
static int recognize(const char *path, struct file_view piped)
{
    struct stat status;
    if (pipe_is_at(path))
        return perf_file_has_magic(piped) ? CONTAINER_PERF : CONTAINER_PT;
    if (stat(path, &status) < 0)
        return fail(ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return recognize_folder(path);
    if (is_perf_data(path, ""))
        return CONTAINER_PERF;
    return strcmp(text_base_name(path), "snapshot.ini") == 0 ? CONTAINER_SNAPSHOT : CONTAINER_PT;
}

static int add_given_code(struct container *container)
{
    const struct container_options *options = &container->options;
    int result = options->pages ? container_add_pages(container, options->pages) : 0;
    for (size_t i = 0; i < options->images.count && result == 0; i++)
        result = container_add_image(container, options->images.items[i]);
    return result;
}

static int open_as(const struct container_ops *ops, const struct container_options *options,
                   struct file_view piped, struct container **container)
{
    struct container *opened = calloc(1, ops->size);
    if (!opened) {
        file_view_finish(&piped);
        return fail_memory();
    }
    opened->piped = piped;
    opened->ops = ops;
    opened->options = *options;
    int result = module_store_create(&opened->modules) ?: space_create(&opened->space);
    result = result ?: add_given_code(opened);
    if (result == 0 && ops->open)
        result = ops->open(opened);
    if (result < 0)
        container_close(opened);
    else
        *container = opened;
    return result;
}

int container_open_code(const struct container_options *options, struct container **container)
{
    static const struct container_ops code_only = {sizeof(struct container)};
    return open_as(&code_only, options, (struct file_view){0}, container);
}

int container_open(const struct container_options *options, struct container **container)
{
    struct file_view piped = {0};
    int format = pipe_is_at(options->path) ? pipe_map(options->path, &piped) : 0;
    if (format == 0)
        format = options->format ? (int)options->format : recognize(options->path, piped);
    if (format < 0) {
        file_view_finish(&piped);
        return format;
    }
    struct container_options recognized = *options;
    recognized.format = format;
    return open_as(kinds[format], &recognized, piped, container);
}

int container_feed(struct container *container, struct pipeline *pipeline)
{
    vec_each (file, &container->missing)
        file->visits = 0;
    int result = container->ops->feed(container, pipeline);
    result = container_lend(pipeline, NULL) ?: result;
    return result == 0 && container->damage ? fail(ERROR_INPUT, "%s", container->damage) : result;
}

void container_close(struct container *container)
{
    if (!container)
        return;
    if (container->ops->finish)
        container->ops->finish(container);
    vec_each (file, &container->missing) {
        free(file->path);
        free(file->reason);
    }
    vec_each (view, &container->views)
        file_view_finish(view);
    vec_finish(&container->missing);
    vec_finish(&container->views);
    file_view_finish(&container->piped);
    free(container->damage);
    space_destroy(container->space);
    module_store_destroy(container->modules);
    free(container);
}

int container_map_file(struct container *container, const char *path, struct file_view *view)
{
    bool is_pipe = pipe_is_at(path);
    if (is_pipe && strcmp(path, container->options.path) == 0) {
        *view = container->piped;
        return 0;
    }
    int result = vec_reserve(&container->views, container->views.count + 1);
    if (result == 0)
        result = is_pipe ? pipe_map(path, view) : file_view_init(view, path);
    if (result == 0)
        container->views.items[container->views.count++] = *view;
    return result;
}

void container_release(const struct file_view *file, size_t offset, size_t size)
{
    if (file->size < LARGE_FILE_SIZE)
        return;
    size_t start = ALIGN_DOWN(offset, getpagesize());
    madvise((void *)(file->bytes + start), offset + size - start, MADV_DONTNEED);
}

int container_lend(struct pipeline *pipeline, const struct file_view *file)
{
    return pipeline_lend(pipeline,
                         file && file->size >= LARGE_FILE_SIZE ? *file : (struct file_view){0});
}

int container_note_damage(struct container *container)
{
    if (!container->damage)
        container->damage = strdup(error_message());
    else if (strcmp(container->damage, error_message()) != 0)
        log_warning("%s", error_message());
    return container->damage ? 0 : fail_memory();
}

int container_copy_space(const struct container *container, size_t count, struct space **space)
{
    int result = space_create(space);
    for (size_t i = 0; i < count && result == 0; i++)
        result = space_add(*space, space_at(container->space, i));
    return result;
}

int container_note_missing(struct container *container, const char *path, const char *reason)
{
    vec_each (file, &container->missing)
        if (strcmp(file->path, path) == 0)
            return (int)(file - container->missing.items);
    struct missing_file file = {strdup(path), strdup(reason)};
    if (file.path && file.reason && vec_push(&container->missing, file) == 0)
        return (int)container->missing.count - 1;
    free(file.path);
    free(file.reason);
    return fail_memory();
}

void container_report_progress(const struct container *container, uint64_t done, uint64_t total)
{
    if (container->options.progress)
        container->options.progress(container->options.progress_context, done, total);
}

int container_feed_stream(struct container *container, struct pipeline *pipeline,
                          const struct trace_format *format, const struct file_view *trace)
{
    struct trace_stream *stream;
    int result = container_lend(pipeline, trace);
    result = result ?: pipeline_open(pipeline, format, container->space, 0, &stream);
    if (result != 0)
        return result;
    for (size_t done = 0; done < trace->size && result == 0;) {
        size_t size = MIN(trace->size - done, CONTAINER_PIECE_SIZE);
        result = pipeline_feed(stream, trace->bytes + done, size);
        container_release(trace, done, size);
        container_report_progress(container, done += size, trace->size);
    }
    return pipeline_close(stream) ?: result;
}
