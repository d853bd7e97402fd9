/* Files that hold ETM bytes and nothing else, with or without frames. */
#include "decoders/containers/demux.h"
#include "decoders/containers/kinds.h"
#include "decoders/etm/unit.h"

struct raw_etm {
    struct container container;
    struct file_view trace;
    struct trace_format format;
};

static int raw_open(struct container *container)
{
    struct raw_etm *raw = (struct raw_etm *)container;
    raw->format =
        (struct trace_format){TRACE_ETM, .etm = etm_format_complete(&container->options.etm)};
    return etm_format_check(&raw->format.etm)
               ?: container_map_file(container, container->options.path, &raw->trace);
}

static int feed_stream(struct container *container, struct pipeline *pipeline)
{
    struct raw_etm *raw = (struct raw_etm *)container;
    return container_feed_stream(container, pipeline, &raw->format, &raw->trace);
}

static bool describe(void *context, UNUSED uint8_t trace_id, struct etm_format *format,
                     const struct space **space)
{
    const struct raw_etm *raw = context;
    *format = raw->format.etm;
    *space = raw->container.space;
    return true;
}

static int feed_frames(struct container *container, struct pipeline *pipeline)
{
    struct raw_etm *raw = (struct raw_etm *)container;
    struct demux demux = {container, pipeline, describe, .context = raw};
    int result = 0;
    for (size_t done = 0, size; done < raw->trace.size && result >= 0; done += size) {
        size = MIN(raw->trace.size - done, CONTAINER_PIECE_SIZE);
        result = demux_feed_frames(&demux, raw->trace.bytes + done, size);
        container_release(&raw->trace, done, size);
        container_report_progress(container, done + size, raw->trace.size);
    }
    if (result >= 0)
        demux_check_end(&demux, container->options.path, raw->trace.size);
    int closed = demux_close(&demux);
    return result ?: closed;
}

const struct container_ops raw_etm_container = {
    .size = sizeof(struct raw_etm),
    .open = raw_open,
    .feed = feed_stream,
};

const struct container_ops raw_etm_frames_container = {
    .size = sizeof(struct raw_etm),
    .open = raw_open,
    .feed = feed_frames,
};
