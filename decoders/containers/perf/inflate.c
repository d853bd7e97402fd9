#include "decoders/containers/perf/inflate.h"

#include <zstd.h>

#include "base/error.h"
#include "decoders/containers/perf/file.h"

bool perf_is_zstd(struct file_view view)
{
    return perf_u32(view, 0) == ZSTD_MAGICNUMBER;
}

struct file_view perf_zstd_unpadded(struct file_view view)
{
    size_t size = ZSTD_findFrameCompressedSize(view.bytes, view.size);
    bool is_padded = !ZSTD_isError(size) && view.size - size < sizeof(uint64_t);
    return is_padded ? perf_slice(view, 0, size) : view;
}

int perf_inflate(struct perf_inflater *inflater, struct file_view input)
{
    if (!inflater->stream)
        inflater->stream = ZSTD_createDCtx();
    if (!inflater->stream)
        return fail_memory();
    inflater->total_in += input.size;
    ZSTD_inBuffer in = {input.bytes, input.size, 0};
    for (bool is_full = true; in.pos < in.size || is_full;) {
        if (inflater->output.count > PERF_MAX_INFLATED ||
            inflater->total_out > PERF_FREE_INFLATED + PERF_MAX_RATIO * inflater->total_in)
            return fail(ERROR_INPUT,
                        "a compressed record holds more than %zu MiB, or %d times its size",
                        PERF_MAX_INFLATED / MIB, PERF_MAX_RATIO);
        size_t wanted = inflater->output.count + ZSTD_DStreamOutSize();
        if (vec_reserve(&inflater->output, wanted) < 0)
            return -ERROR_MEMORY;
        ZSTD_outBuffer out = {inflater->output.items, wanted, inflater->output.count};
        size_t result = ZSTD_decompressStream(inflater->stream, &out, &in);
        if (ZSTD_isError(result))
            return fail(ERROR_INPUT, "zstd cannot read a record (%s)", ZSTD_getErrorName(result));
        inflater->total_out += out.pos - inflater->output.count;
        inflater->output.count = out.pos;
        is_full = out.pos == out.size;
    }
    return 0;
}

void perf_inflater_restart(struct perf_inflater *inflater)
{
    if (inflater->stream)
        ZSTD_DCtx_reset(inflater->stream, ZSTD_reset_session_only);
    inflater->output.count = 0;
}

void perf_inflater_finish(struct perf_inflater *inflater)
{
    ZSTD_freeDCtx(inflater->stream);
    vec_finish(&inflater->output);
    inflater->stream = NULL;
}
