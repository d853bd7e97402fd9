/* The decoders of ETMv4 and ETE. */
#pragma once

#include "decoders/decoder.h"

extern const struct protocol etm_protocol;
extern const struct decoder_ops etm_tuned_decoder;
/* Defined only in builds with OpenCSD. */
extern const struct decoder_ops etm_reference_decoder;
