/* The memory in which a labelled run leaves its trace. */
#pragma once

#include "translator/label_check.h"

/* Zeroed, it is for runs without labels. */
struct label_feedback {
    int fd;
    struct label_store *store;
    uint64_t input_size; /* of the next run */
    struct checked_trace checked;
    bool is_checked;
};

int label_feedback_init(struct label_feedback *feedback);
/* Fails where no run can be labelled. */
int label_feedback_check(void);
void label_feedback_finish(struct label_feedback *feedback);
void label_feedback_begin(struct label_feedback *feedback);
/* As runner_labels(). */
const struct label_trace *label_feedback_trace(struct label_feedback *feedback);
