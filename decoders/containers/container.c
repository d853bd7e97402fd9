#include "decoders/containers/container.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "decoders/containers/code.h"
#include "decoders/containers/raw_pt.h"
#include "decoders/recording/reader.h"

#define MAX_PIPED_SIZE (4 * GIB)

static const struct container_ops *const kinds[CONTAINER_RECORDING + 1] = {
    [CONTAINER_PT] = &raw_pt_container,
    [CONTAINER_RECORDING] = &recording_container,
};

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool starts_with(const char *path, const char *magic)
{
    struct file_view view;
    bool found = file_view_init(&view, path) == 0 && view.size >= strlen(magic) &&
                 memcmp(view.bytes, magic, strlen(magic)) == 0;
    file_view_finish(&view);
    return found;
}

/* Gives an enum container_format, or an error. A pipe cannot be looked at without using it up. */
static int recognize(const char *path)
{
    struct stat status;
    if (is_standard_input(path))
        return CONTAINER_PT;
    if (stat(path, &status) < 0)
        return fail(ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return recording_is_in(path) ? CONTAINER_RECORDING : CONTAINER_SNAPSHOT;
    if (S_ISREG(status.st_mode) && (starts_with(path, "PERFILE2") || starts_with(path, "2ELIFREP")))
        return CONTAINER_PERF;
    return CONTAINER_PT;
}

static int add_given_code(struct container *container)
{
    const struct container_options *options = &container->options;
    int result = options->pages ? container_add_pages(container, options->pages) : 0;
    for (size_t i = 0; i < options->images.count && result == 0; i++)
        result = container_add_image(container, options->images.items[i]);
    return result;
}

int container_open(const struct container_options *options, struct container **container)
{
    int format = options->format ? (int)options->format : recognize(options->path);
    if (format < 0)
        return format;
    const struct container_ops *ops = kinds[format];
    if (!ops)
        return fail(ERROR_UNSUPPORTED, "this build cannot read the format of %s", options->path);
    struct container *opened = calloc(1, ops->size);
    if (!opened)
        return fail_memory();
    opened->ops = ops;
    opened->options = *options;
    opened->options.format = format;
    int result = module_store_create(&opened->modules) ?: space_create(&opened->space)
                 ?: add_given_code(opened) ?: ops->open(opened);
    if (result < 0)
        container_close(opened);
    else
        *container = opened;
    return result;
}

int container_feed(struct container *container, struct pipeline *pipeline)
{
    vec_each (file, &container->missing)
        file->visits = 0;
    return container->ops->feed(container, pipeline);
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
    vec_each (copy, &container->copies)
        free(*copy);
    vec_finish(&container->missing);
    vec_finish(&container->views);
    vec_finish(&container->copies);
    space_destroy(container->space);
    module_store_destroy(container->modules);
    free(container);
}

static int read_pipe(struct container *container, const char *path, struct file_view *view)
{
    char *copy = NULL;
    int result = vec_reserve(&container->copies, container->copies.count + 1)
                     ?: file_read(path, MAX_PIPED_SIZE, &copy, &view->size);
    if (result == 0)
        view->bytes = (uint8_t *)(container->copies.items[container->copies.count++] = copy);
    return result;
}

int container_map_file(struct container *container, const char *path, struct file_view *view)
{
    struct stat status;
    if (is_standard_input(path))
        path = "/dev/stdin";
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return read_pipe(container, path, view);
    int result =
        vec_reserve(&container->views, container->views.count + 1) ?: file_view_init(view, path);
    if (result == 0)
        container->views.items[container->views.count++] = *view;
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

int container_feed_bytes(const struct container *container, struct trace_stream *stream,
                         const struct file_view *trace)
{
    int result = 0;
    for (size_t done = 0; done < trace->size && result == 0;) {
        size_t size = MIN(trace->size - done, CONTAINER_PIECE_SIZE);
        result = pipeline_feed(stream, trace->bytes + done, size);
        container_report_progress(container, done += size, trace->size);
    }
    return result;
}

int container_feed_stream(struct container *container, struct pipeline *pipeline,
                          const struct trace_format *format, const struct file_view *trace)
{
    struct trace_stream *stream;
    int result = pipeline_open(pipeline, format, container->space, 0, &stream);
    if (result < 0)
        return result;
    result = container_feed_bytes(container, stream, trace);
    return pipeline_close(stream) ?: result;
}
