/* What the executable's code tells of a call, whatever the input. Where it cannot tell, it answers
 * against ending runs there. */
#pragma once

#include "base/table.h"
#include "forkserver/stack/frame.h"

/* The offset of the call instruction with which a caller's frame ends, or 0. */
uint64_t flow_call_site(const struct frame *frame);
/* Whether that call is direct, and no other call or jump enters the function of `callee`. */
bool flow_is_only_caller(const struct frame *frame, const struct frame *callee);
/* Whether the function that is called at `site` looks at single bytes itself. */
bool flow_callee_may_parse(const struct module *module, uint64_t site);
/* Whether the function goes straight to that call, and leaves its first argument as it is. */
bool flow_only_passes_on(const struct frame *frame);
/* Whether every path from that call to the end of its function only cleans up, and none comes back
 * to it. `weights` holds, by return offset, how much a call was seen to free rather than allocate.
 */
bool flow_only_cleans_up(const struct frame *frame, const struct table *weights);
