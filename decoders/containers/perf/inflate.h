/* The zstd data in perf.data. */
#pragma once

#include "base/file.h"
#include "base/vec.h"

#define PERF_MAX_INFLATED GIB /* from one record */

/* One zstd stream, which runs on from record to record. */
struct perf_inflater {
    struct ZSTD_DCtx_s *stream;
    VEC(uint8_t) output; /* the caller takes bytes away from it */
};

bool perf_is_zstd(struct file_view view);
/* Cuts off what pads a lone frame to a multiple of eight bytes. */
struct file_view perf_zstd_unpadded(struct file_view view);
/* Adds to the output. A zeroed inflater is at the start of a stream. */
int perf_inflate(struct perf_inflater *inflater, struct file_view input);
void perf_inflater_finish(struct perf_inflater *inflater);
