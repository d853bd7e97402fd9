/* The zstd data in perf.data. */
#pragma once

#include "base/file.h"
#include "base/vec.h"

#define PERF_MAX_INFLATED (256 * MIB) /* from one record */
/* All records together may give this much, and so many times their size on top. */
#define PERF_FREE_INFLATED (16 * MIB)
#define PERF_MAX_RATIO 2048

/* One zstd stream, which runs on from record to record. */
struct perf_inflater {
    struct ZSTD_DCtx_s *stream;
    VEC(uint8_t) output; /* the caller takes bytes away from it */
    uint64_t total_in, total_out;
};

bool perf_is_zstd(struct file_view view);
/* Cuts off what pads a lone frame to a multiple of eight bytes. */
struct file_view perf_zstd_unpadded(struct file_view view);
/* Adds to the output. A zeroed inflater is at the start of a stream. */
int perf_inflate(struct perf_inflater *inflater, struct file_view input);
/* What follows is a new stream, whose output replaces the last. */
void perf_inflater_restart(struct perf_inflater *inflater);
void perf_inflater_finish(struct perf_inflater *inflater);
