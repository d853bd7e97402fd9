/* Intel PT, as the pipeline sees it. */
#pragma once

#include "decoders/decoder.h"

extern const struct protocol pt_protocol;

extern const struct decoder_ops pt_tuned_decoder, pt_reference_decoder;
extern const struct packet_counter_ops pt_packet_counter;
