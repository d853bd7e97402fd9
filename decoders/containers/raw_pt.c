/* A file that holds Intel PT packets and nothing else. */
#include <string.h>

#include "base/error.h"
#include "decoders/containers/kinds.h"
#include "decoders/pt/packet.h"

struct raw_pt {
    struct container container;
    struct file_view trace;
    bool starts_late;
};

static int open_raw_pt(struct container *container)
{
    struct raw_pt *raw = (struct raw_pt *)container;
    struct file_view *trace = &raw->trace;
    int result = container_map_file(container, container->options.path, trace);
    if (result < 0 || !trace->size)
        return result;
    const uint8_t *psb = memmem(trace->bytes, trace->size, pt_psb, PT_PSB_SIZE);
    if (!psb)
        log_warning("%s has no PSB packet to start from; if it is not Intel PT, give --format",
                    container->options.path);
    size_t padding = 0;
    while (padding < trace->size && !trace->bytes[padding])
        padding++;
    raw->starts_late = padding < trace->size && psb != trace->bytes + padding;
    return 0;
}

static int feed_raw_pt(struct container *container, struct pipeline *pipeline)
{
    const struct raw_pt *raw = (const struct raw_pt *)container;
    struct trace_format format = {TRACE_PT, .pt = container->options.pt};
    if (raw->starts_late)
        pipeline_count_truncation(pipeline);
    return container_feed_stream(container, pipeline, &format, &raw->trace);
}

const struct container_ops raw_pt_container = {
    .size = sizeof(struct raw_pt),
    .open = open_raw_pt,
    .feed = feed_raw_pt,
};
