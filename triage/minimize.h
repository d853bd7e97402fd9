/* Makes an input smaller and plainer, for as long as a judge accepts it. */
#pragma once

#include "base/util.h"

enum minimize_answer {
    MINIMIZE_REJECT,
    MINIMIZE_ACCEPT,
    MINIMIZE_STOP, /* rejects, and ends the work */
};

struct minimize_options {
    /* Gives an enum minimize_answer, or an error. It is never asked twice about the same bytes. */
    int (*judge)(void *context, const uint8_t *bytes, size_t size);
    void *context;
    /* Cut a large input only in large steps. For a fault that depends on the input's length, this
     * keeps the result off the very limit, where it would crash only sometimes. */
    bool keep_margin;
};

/* Works in place. Gives 1 if nothing more could be cut, 0 if the judge stopped it, or an error. */
int minimize(uint8_t *bytes, size_t *size, const struct minimize_options *options);
/* The same for an input of --socket, by whole messages first. */
int minimize_messages(uint8_t *bytes, size_t *size, const struct minimize_options *options);
