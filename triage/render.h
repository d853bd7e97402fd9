/* Reports. Whatever came from a target, a file name or an edit is written as text. */
#pragma once

#include <stdio.h>

#include "triage/store.h"

enum render_format {
    RENDER_TEXT,
    RENDER_MARKDOWN,
    RENDER_JSON,
};

int render_store(const struct store *store, enum render_format format, FILE *stream);
/* Each takes the report of regress_run(). */
void render_regress_text(FILE *stream, const json_t *report);
void render_regress_junit(FILE *stream, const json_t *report);

/* One line's worth, without its end, for a frame of crash.json. */
void render_frame(const json_t *frame, FILE *stream);
