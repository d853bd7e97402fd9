/* The earlier runs that some crashes need. */
#pragma once

#include "triage/examiner.h"

enum earlier_need {
    EARLIER_NONE,
    EARLIER_CAMPAIGN, /* those that the campaign has kept beside the crash */
    /* Any one. A crash may leave a lock or a journal, which the next run only clears away. */
    EARLIER_ANY,
};

/* Fills the empty `history` for that need, and gives it to `input`, whose name is the path of its
 * file. 0 if there are no such runs, or else 1. */
int earlier_attach(struct testcase *input, enum earlier_need need, struct history *history);
/* As examiner_judge(). An input that does not always fail by itself is tried after earlier runs. */
int earlier_judge(struct examiner *examiner, const struct testcase *input, unsigned runs,
                  struct verdict *verdict, enum earlier_need *need);
/* Drops from `history`, which is that of `input`, the runs that the verdict's crash does without.
 */
int earlier_shorten(struct examiner *examiner, const struct testcase *input,
                    const struct verdict *verdict, struct history *history);
