/* The supervisor's part in the target's time and chance. agent/world/time.h has the rules. */
#pragma once

#include "abi/timeline.h"
#include "forkserver/target.h"

/* Just before the target is started. */
void timeline_launch(struct timeline *line, const struct target *target);
/* The loader and constructors are done. Their time does not count as a lag. */
void timeline_enter(struct timeline *line);
void timeline_begin_run(struct timeline *line);
/* The program has waited so long for hwcov, which is not to show in its clocks. */
void timeline_discount(struct timeline *line, uint64_t duration);
