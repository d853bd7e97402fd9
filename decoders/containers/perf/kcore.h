/* The copy of the running kernel that `perf record --kcore` makes. Unlike vmlinux, it has the
 * modules, and the code as the kernel has patched it. */
#pragma once

#include "decoders/containers/container.h"

/* Adds the code to the container's space, if the recording in `folder` has such a copy. */
int perf_add_kcore(struct container *container, const char *folder);
