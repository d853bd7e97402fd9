/* Lets the tuned decoder start at a PSB in the middle of a stream, on another thread. */
#pragma once

#include "decoders/decoder.h"

extern const struct section_ops pt_section_ops;
