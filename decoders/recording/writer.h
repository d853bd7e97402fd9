/* Writes a --record folder. Trace bytes go to disk as they come; the manifest is written last, so
 * a folder that has one is whole. */
#pragma once

#include "decoders/pipeline.h"

struct recording_writer;
struct recorded_stream; /* belongs to the writer */

/* An earlier recording in options->record_folder is replaced by recording_save(). */
int recording_writer_create(const struct pipeline_options *options,
                            struct recording_writer **writer);
void recording_writer_destroy(struct recording_writer *writer);

int recording_open_stream(struct recording_writer *writer, const struct trace_format *format,
                          const struct space *space, uint32_t task,
                          struct recorded_stream **stream);
int recording_add_bytes(struct recorded_stream *stream, const uint8_t *bytes, size_t size);
int recording_add_loss(struct recorded_stream *stream);
int recording_add_switch(struct recorded_stream *stream, const struct space *space);
int recording_close_stream(struct recorded_stream *stream);

/* Copies the code of a space that is about to be destroyed. */
int recording_save_space(struct recording_writer *writer, const struct space *space);
int recording_save(struct recording_writer *writer);
