/* Instruction counts from the places where control entered one module's code.
 *
 * Between decisions, an instruction has at most one successor that needs no trace to know: the
 * next one, or the target of a direct jump or call. So an instruction's count is what entered
 * there, plus the counts of those that lead to it, less what stopped there. */
#pragma once

#include "coverage/profile/profile.h"

struct propagation_node;

/* Set `module` and `scope`, and zero the rest. */
struct propagation {
    const struct module *module;
    range_list scope; /* sorted and owned; control is not followed outside */
    struct table index;
    VEC(struct propagation_node) nodes; /* each instruction that was ever reached */
    VEC(uint32_t) active, ready;
};

void propagation_finish(struct propagation *propagation);

/* Control came to `offset` by a decision, a return, or from code that is not followed. */
int propagation_enter(struct propagation *propagation, uint64_t offset, uint64_t count);
/* Control left just before `offset`. */
int propagation_stop(struct propagation *propagation, uint64_t offset, uint64_t count);

/* Each of these two uses up what has entered and stopped so far. */
/* Makes `input` the first input of whatever ran and has none yet. */
int propagation_credit(struct propagation *propagation, uint32_t input);
/* Appends the counts, with those first inputs. */
int propagation_to_spans(struct propagation *propagation, span_list *spans);
