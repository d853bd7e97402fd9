/* hwcov as the forkserver of an AFL client. */
#pragma once

#include "forkserver/afl/client.h"

/* Serves runs until the client goes. A client without pipes gets one run, whose wait status is put
 * in `status`; otherwise that is 0. For `screens`, see screening.h. */
int afl_serve(struct afl_client *client, const struct target *target, bool screens, int *status);
/* No map is larger, whatever the program, unless --map-size says so. */
size_t afl_largest_default_map(void);
