#include "decoders/pt/tuned.h"

const uint8_t *pt_run_known_steps(UNUSED struct pt_tuned *tuned, const uint8_t *bytes,
                                  const uint8_t *end)
{
    while (bytes < end && !*bytes)
        bytes++;
    return bytes;
}
