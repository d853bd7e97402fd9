/* The software sources, which read what translated code has left in the channel's lanes. */
#pragma once

#include "collector/channel.h"
#include "collector/source.h"

extern const struct source_ops source_soft_ops, source_soft_pt_ops;

/* The `check` of a source that works everywhere. */
int soft_check(void);
