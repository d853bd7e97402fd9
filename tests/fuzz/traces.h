/* What the harnesses of traces and containers share. */
#pragma once

#include <string.h>

#include "decoders/containers/container.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* OpenCSD, the only C++ here, leaks some of what a damaged trace makes it allocate. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libstdc++";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static inline void visit_missing(void *context, const struct space *space, uint64_t address)
{
    struct container *container = context;
    if (container->ops->visit_missing)
        container->ops->visit_missing(container, space, address);
}

static inline void decode_container(const struct container_options *options)
{
    struct container *container = NULL;
    struct pipeline *pipeline = NULL;
    if (container_open(options, &container) < 0)
        return;
    struct pipeline_options how = {
        .count_packets = true, .on_missing_code = visit_missing, .context = container};
    if (pipeline_create(&how, &pipeline) == 0)
        container_feed(container, pipeline);
    pipeline_destroy(pipeline);
    container_close(container);
}

/* Form feeds cut the bytes into files. `paths` ends with NULL, and the last file gets the rest. */
static inline void write_parts(const char *folder, const char *const *paths, const uint8_t *bytes,
                               size_t size)
{
    const uint8_t *end = bytes + size;
    if (file_make_folder(folder) < 0)
        abort();
    for (; *paths; paths++) {
        const uint8_t *stop = paths[1] ? memchr(bytes, '\f', end - bytes) ?: end : end;
        FILE *file = fopen(*paths, "we");
        if (!file || (stop > bytes && fwrite(bytes, stop - bytes, 1, file) != 1) ||
            fclose(file) != 0)
            abort();
        bytes = stop + (stop < end);
    }
}
