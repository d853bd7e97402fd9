#include "decoders/containers/perf/perf.h"

#include <sys/stat.h>

#include "base/text.h"
#include "decoders/containers/kinds.h"
#include "decoders/containers/perf/kcore.h"

static int perf_open(struct container *container)
{
    struct perf *perf = (struct perf *)container;
    const char *path = container->options.path;
    /* With --kcore, perf record makes a folder. */
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    perf->path = text_format("%s%s", path, is_folder ? "/data" : "");
    if (!perf->path)
        return -ERROR_MEMORY;
    perf->file.path = perf->path;
    perf->code.container = container;
    int result = is_folder ? perf_add_kcore(container, path) : 0;
    result = result ?: container_map_file(container, perf->path, &perf->file.view);
    return result ?: perf_index(perf);
}

static int perf_feed_container(struct container *container, struct pipeline *pipeline)
{
    return perf_feed((struct perf *)container, pipeline);
}

/* The kernel has hundreds of modules, so its files are listed only once the flow goes there. */
static void perf_visit_missing(struct container *container, const struct space *space,
                               uint64_t address)
{
    struct perf *perf = (struct perf *)container;
    struct perf_code_file *file = perf_layouts_file_at(&perf->layouts, space, address);
    if (file && !file->view.size && perf_code_list_missing(&perf->code, file) == 0)
        container->missing.items[file->missing].visits++;
}

static void perf_finish(struct container *container)
{
    struct perf *perf = (struct perf *)container;
    perf_tasks_finish(&perf->tasks);
    perf_layouts_finish(&perf->layouts);
    perf_code_finish(&perf->code);
    perf_file_finish(&perf->file);
    vec_finish(&perf->chunks);
    vec_finish(&perf->pieces);
    vec_finish(&perf->info);
    vec_finish(&perf->units);
    table_finish(&perf->trace_id_by_cpu);
    free(perf->path);
}

const struct container_ops perf_container = {
    .size = sizeof(struct perf),
    .open = perf_open,
    .feed = perf_feed_container,
    .visit_missing = perf_visit_missing,
    .finish = perf_finish,
};
