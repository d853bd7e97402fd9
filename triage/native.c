#include "triage/native.h"

#include <string.h>

#include "triage/crashfile.h"

enum {
    NATIVE_RUNS = 3 /* as addresses and random bytes differ in each */
};

static bool can_run_alone(const struct target *target, const struct bucket *bucket,
                          const struct testcase *input)
{
    return !target->input_path && !target->input_args && !target->hook && !input->history &&
           strcmp(bucket->signature.kind, CRASH_OUT_OF_MEMORY) != 0;
}

/* 1 if any run fails. */
static int fails_alone(struct examiner *examiner, const struct testcase *input)
{
    int result = 0;
    for (unsigned run = 0; result == 0 && run < NATIVE_RUNS; run++)
        result = examiner_run_alone(examiner, input);
    return result;
}

int native_replay(const struct store *store, struct bucket *bucket, const struct target *target,
                  struct examiner *examiner)
{
    struct stored_input input;
    const char *outcome = NATIVE_NOT_RUN;
    int result = store_read_input(store, bucket, &input);
    if (result == 0 && can_run_alone(target, bucket, &input.testcase)) {
        result = fails_alone(examiner, &input.testcase);
        outcome = result ? NATIVE_FAILS : NATIVE_PASSES;
    }
    stored_input_finish(&input);
    if (result < 0 || strcmp(document_text(bucket->record, "native"), outcome) == 0)
        return MIN(result, 0);
    return store_update(store, bucket, json_pack("{ss}", "native", outcome));
}
