#include "decoders/pt/pt.h"

#include "config.h"

const struct protocol pt_protocol = {
    .name = "pt",
    .decoders[DECODER_TUNED] = &pt_tuned_decoder,
#if HAVE_LIBIPT
    .decoders[DECODER_REFERENCE] = &pt_reference_decoder,
#endif
    .reference_library = "libipt",
    .counter = &pt_packet_counter,
};
