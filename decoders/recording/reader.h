/* A --record folder as a container. */
#pragma once

#include "decoders/containers/container.h"

extern const struct container_ops recording_container;

/* True also for a recording that was never completed, which opening explains. */
bool recording_is_in(const char *folder);
