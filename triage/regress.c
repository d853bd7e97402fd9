/* Offsets play no part, as they change with the build. A crash is the same if it has the same
 * kind; is in the same function, where both builds have symbols; and is not in code that has the
 * shape of another bucket's. timeout and out-of-memory count as one kind. A crash gets ten times
 * its time limit before it is said to have become a hang. */
#include "triage/regress.h"

#include <string.h>

#include "abi/heap.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/plain.h"
#include "triage/crashfile.h"
#include "triage/proof.h"

enum {
    REPORT_VERSION = 1,
    PATIENCE = 10, /* times the limit, before a crash is said to have become a hang */
};

struct regress {
    const struct regress_options *options;
    const struct store *store;
    json_t **results; /* one for each bucket */
};

static int judge(const struct bucket *bucket, struct examiner *examiner, struct testcase *input,
                 unsigned runs, struct verdict *verdict)
{
    int result = examiner_judge(examiner, input, runs, verdict);
    if (result == 0 && verdict->failures && strcmp(verdict->signature.kind, CRASH_TIMEOUT) == 0 &&
        !signature_resembles(&bucket->signature, &verdict->signature)) {
        input->timeout_ms *= PATIENCE;
        result = examiner_judge(examiner, input, runs, verdict);
    }
    return result;
}

int regress_replay(const struct store *store, const struct bucket *bucket,
                   struct examiner *examiner, struct verdict *verdict)
{
    struct stored_input input;
    int result = store_read_input(store, bucket, &input)
                     ?: judge(bucket, examiner, &input.testcase, 1, verdict);
    stored_input_finish(&input);
    return result;
}

static bool has_same_code(const struct signature *a, const struct signature *b)
{
    return a->shape == b->shape && signature_resembles(a, b);
}

/* Without symbols, only the code around a crash tells that it is another bucket's. */
static const struct bucket *find_other_owner(const struct store *store, const struct bucket *bucket,
                                             const struct signature *signature)
{
    if (has_same_code(&bucket->signature, signature))
        return NULL;
    vec_each (other, &store->buckets)
        if (has_same_code(&(*other)->signature, signature))
            return *other;
    return NULL;
}

bool regress_is_same_fault(const struct store *store, const struct bucket *bucket,
                           const struct verdict *verdict)
{
    return verdict->failures && signature_resembles(&bucket->signature, &verdict->signature) &&
           !find_other_owner(store, bucket, &verdict->signature);
}

/* Whether the check that has found a bucket's fault can run. */
static bool can_see(const struct examiner_options *examiner, const struct bucket *bucket)
{
    return examiner->heap &&
           (!examiner->lacks_heap ||
            strcmp(bucket->signature.kind, heap_kind_name(HEAP_STACK_OVERFLOW)) == 0);
}

/* Sets `doubt` if the input passes, and that proves nothing. */
static int replay_for_proof(const struct regress *regress, const struct bucket *bucket,
                            struct examiner *examiner, struct verdict *verdict, const char **doubt)
{
    const struct regress_options *options = regress->options;
    struct stored_input input;
    int result = store_read_input(regress->store, bucket, &input);
    input.testcase.timeout_ms = options->timeout_ms ?: input.testcase.timeout_ms;
    if (options->date)
        input.testcase.date = options->date;
    result = result ?: judge(bucket, examiner, &input.testcase, options->runs, verdict);
    bool passes = result == 0 && !verdict->failures;
    if (passes && document_is_true(bucket->record, "heap_checker") &&
        !can_see(&options->jobs.examiner, bucket))
        *doubt = "only the heap checker sees this fault, and it cannot run this build";
    else if (passes &&
             strcmp(document_text(bucket->record, "kind"), heap_kind_name(HEAP_UNINITIALIZED)) ==
                 0 &&
             !examiner_has_uninit(examiner, &input.testcase))
        *doubt = "only --uninit sees this fault, and it cannot run this build";
    else if (passes)
        result = proof_find_doubt(examiner, bucket, &input.testcase, doubt);
    stored_input_finish(&input);
    return result;
}

static const char *name_outcome(const struct regress *regress, const struct bucket *bucket,
                                const struct verdict *verdict, const char *doubt)
{
    if (regress_is_same_fault(regress->store, bucket, verdict))
        return crashfile_is_fixed(bucket->record) ? REGRESS_REGRESSED : REGRESS_OPEN;
    if (verdict->failures)
        return REGRESS_DIFFERENT;
    return doubt ? REGRESS_UNCHECKED : REGRESS_FIXED;
}

static void describe_failure(const struct regress *regress, const struct bucket *bucket,
                             struct examiner *examiner, const struct verdict *verdict,
                             json_t *result)
{
    const struct bucket *owner = find_other_owner(regress->store, bucket, &verdict->signature);
    const struct crash *crash = examiner_last_crash(examiner);
    json_object_set_new(result, "now",
                        crash ? crashfile_evidence(crash)
                              : json_pack("{ss ss}", "kind", verdict->signature.kind, "summary",
                                          verdict->signature.kind));
    if (owner)
        json_object_set_new(result, "same_as", plain_json_line(owner->name));
    /* An input that gets past its own fault, into one that is known to be open, is no news. */
    if (owner && !crashfile_is_fixed(owner->record) && !regress->options->strict)
        json_object_set_new(result, "failure", json_false());
}

static int check_bucket(void *context, struct examiner *examiner, size_t index)
{
    const struct regress *regress = context;
    const struct regress_options *options = regress->options;
    const struct bucket *bucket = regress->store->buckets.items[index];
    uint64_t start = clock_now();
    struct verdict verdict;
    const char *doubt = NULL;
    int status = replay_for_proof(regress, bucket, examiner, &verdict, &doubt);
    if (status < 0)
        return status;
    const char *outcome = name_outcome(regress, bucket, &verdict, doubt);
    bool is_failure = strcmp(outcome, REGRESS_FIXED) != 0 &&
                      (options->strict || crashfile_is_fixed(bucket->record));
    // clang-format off
    json_t *result = regress->results[index] = json_pack("{so ss ss* sb ss ss ss ss si si sf}",
        "bucket", plain_json_line(bucket->name),
        "outcome", outcome,
        "reason", doubt,
        "failure", is_failure,
        "kind", bucket->signature.kind,
        "status", document_text(bucket->record, "status"),
        "ticket", document_text(bucket->record, "ticket"),
        "description", document_text(bucket->record, "description"),
        "failures", verdict.failures,
        "runs", verdict.runs,
        "seconds", (double)(clock_now() - start) / 1e9);
    // clang-format on
    if (!result)
        return fail_memory();
    if (verdict.failures)
        describe_failure(regress, bucket, examiner, &verdict, result);
    else
        json_object_set_new(result, "exit_code", json_integer(verdict.exit_code));
    return 0;
}

static json_t *make_report(const struct regress *regress)
{
    json_t *results = json_array();
    json_t *counts = json_pack("{si si si si si}", REGRESS_OPEN, 0, REGRESS_FIXED, 0,
                               REGRESS_REGRESSED, 0, REGRESS_DIFFERENT, 0, REGRESS_UNCHECKED, 0);
    int failures = 0;
    for (size_t i = 0; i < regress->store->buckets.count; i++) {
        json_t *result = regress->results[i],
               *count = json_object_get(counts, document_text(result, "outcome"));
        json_integer_set(count, json_integer_value(count) + 1);
        failures += document_is_true(result, "failure");
        json_array_append(results, result);
    }
    return json_pack("{si so si so so}", "version", REPORT_VERSION, "date",
                     document_date(time(NULL)), "failures", failures, "counts", counts, "results",
                     results);
}

int regress_run(const struct regress_options *options, const struct store *store, json_t **report)
{
    size_t count = store->buckets.count;
    struct regress regress = {options, store, (json_t **)calloc(count + 1, sizeof(json_t *))};
    if (!regress.results)
        return fail_memory();
    int result = replay_pool_run(&options->jobs, "replaying", count, check_bucket, &regress);
    if (result == 0 && pool_is_cancelled(&options->jobs.pool))
        result = fail(ERROR_TARGET, "interrupted, so there is no report");
    if (result == 0 && !(*report = make_report(&regress)))
        result = fail_memory();
    for (size_t i = 0; i < count; i++)
        json_decref(regress.results[i]);
    free((void *)regress.results);
    return result;
}

int regress_mark_fixed(const struct store *store, struct bucket *bucket, const char *ticket)
{
    return store_update(store, bucket,
                        json_pack("{ss so so*}", "status", "fixed", "fixed_on",
                                  document_date(time(NULL)), "ticket",
                                  ticket ? plain_json_line(ticket) : NULL));
}
