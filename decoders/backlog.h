/* Decodes on several threads. What is asked of a pipeline's streams is noted, and done in batches.
 * The result is that of doing each thing at once. */
#pragma once

#include "decoders/stream.h"

struct backlog;

/* How much must have been fed for threads, with their cold caches, to be worth it. */
uint64_t backlog_threshold(const struct pipeline_options *options);
/* `options` are borrowed. */
int backlog_create(const struct pipeline_options *options, struct backlog **backlog);
void backlog_destroy(struct backlog *backlog);

/* Copies bytes that are not lent. No space may grow until the backlog is drained. */
int backlog_add(struct backlog *backlog, struct trace_stream *stream,
                const struct stream_action *action);
/* Does all that was added. */
int backlog_run(struct backlog *backlog);
/* The same, and moves the edges that other threads have counted to `edges`. */
int backlog_drain(struct backlog *backlog, struct edge_set *edges);
/* As pipeline_forget(), once it is drained. */
int backlog_forget(struct backlog *backlog, const struct space *space);
