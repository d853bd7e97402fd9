/* The kinds of container that other tools write. */
#pragma once

#include "decoders/containers/container.h"

extern const struct container_ops perf_container, snapshot_container;
extern const struct container_ops raw_pt_container, raw_etm_container, raw_etm_frames_container;
