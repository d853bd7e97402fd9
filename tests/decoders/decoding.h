/* What the tests of the PT decoders share. */
#pragma once

#include <string.h>

#include "config.h"
#include "tests/decoders/pt_machine.h"
#include "tests/support/support.h"

/* Every decoder in this build. */
#define each_decoder(kind)                       \
    for (enum decoder_kind kind = DECODER_TUNED; \
         kind <= (HAVE_LIBIPT ? DECODER_REFERENCE : DECODER_TUNED); kind++)

struct decoded {
    const char *edges; /* as --edges writes them */
    struct trace_losses losses;
};

struct decoded collect(struct pipeline *pipeline);
/* One stream through a new pipeline. */
struct decoded decode(const struct pipeline_options *options, const struct pt_format *format,
                      const struct space *space, const struct pt_writer *trace);
