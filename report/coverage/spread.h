/* Instruction counts from the places where control entered one module's code.
 *
 * Between decisions, an instruction has at most one successor that needs no trace to know: the
 * next one, or the target of a direct jump or call. So an instruction's count is what entered
 * there, plus the counts of those that lead to it, less what stopped there. */
#pragma once

#include "report/coverage/profile.h"

struct spread_node;

/* Set `module` and `scope`, and zero the rest. */
struct spread {
    const struct module *module;
    range_list scope; /* sorted and owned; control is not followed outside */
    struct table index;
    VEC(struct spread_node) nodes; /* each instruction that was ever reached */
    VEC(uint32_t) active, ready;
};

void spread_finish(struct spread *spread);

/* Control came to `offset` by a decision, a return, or from code that is not followed. */
int spread_enter(struct spread *spread, uint64_t offset, uint64_t count);
/* Control left just before `offset`. */
int spread_stop(struct spread *spread, uint64_t offset, uint64_t count);

/* Each of these two uses up what has entered and stopped so far. */
/* Makes `input` the first input of whatever ran and has none yet. */
int spread_credit(struct spread *spread, uint32_t input);
/* Appends the counts, with those first inputs. */
int spread_to_spans(struct spread *spread, span_list *spans);
