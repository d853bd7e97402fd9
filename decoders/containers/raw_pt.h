/* A file of PT packets, and nothing else. */
#pragma once

#include "decoders/containers/container.h"

extern const struct container_ops raw_pt_container;
