/* What the writer and the reader of a --record folder agree on. manifest.c has the format. */
#pragma once

#include "base/document.h"
#include "decoders/pipeline.h"

#define RECORDING_MANIFEST "recording.json"
#define RECORDING_FORMAT "hwcov-recording"

enum {
    RECORDING_VERSION = 1
};

/* NULL if memory ran out. */
json_t *manifest_format_to_json(const struct trace_format *format);
bool manifest_format_from_json(json_t *json, struct trace_format *format);
/* Addresses are strings of hex, as JSON numbers do not hold 64 bits. */
bool manifest_address_from_json(const json_t *json, uint64_t *address);
