#include "triage/shrink.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "triage/crashfile.h"
#include "triage/minimize.h"

enum {
    CONFIRM_RUNS = 10,
    /* Trials that hang would take most of the time, so they get less of it than other runs. */
    TRIAL_TIME_FACTOR = 10, /* over the time of a run that crashes */
    MIN_TRIAL_MS = 50,
    HANG_TRIAL_SHARE = 10,
};

struct shrinker {
    const struct shrink_job *job;
    struct examiner *examiner;
    const struct testcase *input;
    unsigned mode;
    uint64_t trial_ms, deadline;
    bool has_met_hang;
};

static bool is_timeout(const char *kind)
{
    return strcmp(kind, CRASH_TIMEOUT) == 0;
}

static int observe_match(struct examiner *examiner, const struct testcase *input, unsigned mode,
                         const struct signature *wanted, const struct crash **crash)
{
    int result = examiner_observe(examiner, input, mode, crash);
    if (result <= 0)
        return result;
    struct signature signature;
    signature_of(*crash, &signature);
    return signature_matches(&signature, wanted);
}

int shrink_confirm(struct examiner *examiner, const struct testcase *input,
                   const struct signature *signature, struct verdict *verdict,
                   const struct crash **crash)
{
    examiner_restart(examiner);
    for (unsigned i = 0; i < CONFIRM_RUNS && !(verdict->mode & MODE_EXACT); i++) {
        int failed = examiner_observe(examiner, input, verdict->mode, crash);
        if (failed < 0)
            return failed;
        verdict->runs++;
        verdict->failures += failed;
    }
    if (verdict->failures < verdict->runs)
        return 0;
    int result = observe_match(examiner, input, verdict->mode | MODE_BRANCHES, signature, crash)
                     ?: observe_match(examiner, input, verdict->mode, signature, crash);
    verdict->runs++;
    verdict->failures += result > 0;
    return result;
}

/* Until one trial has used up the whole limit, a late one may only mean a busy machine. */
static int run_trial(struct shrinker *shrinker, struct testcase *trial, const struct crash **crash)
{
    int failed = examiner_observe(shrinker->examiner, trial, shrinker->mode, crash);
    if (failed <= 0 || !is_timeout((*crash)->kind) || shrinker->has_met_hang)
        return failed;
    trial->timeout_ms = shrinker->job->timeout_ms;
    failed = examiner_observe(shrinker->examiner, trial, shrinker->mode, crash);
    shrinker->has_met_hang = failed > 0 && is_timeout((*crash)->kind);
    return failed;
}

static int judge_trial(void *context, const uint8_t *bytes, size_t size)
{
    struct shrinker *shrinker = context;
    const struct shrink_job *job = shrinker->job;
    struct testcase trial = {bytes,
                             size,
                             shrinker->trial_ms,
                             .name = shrinker->input->name,
                             .history = shrinker->input->history,
                             .date = shrinker->input->date};
    const struct crash *crash;
    int failed = run_trial(shrinker, &trial, &crash);
    if (pool_is_cancelled(&job->jobs->pool) || clock_now() > shrinker->deadline)
        return MINIMIZE_STOP;
    if (failed <= 0)
        return failed ?: MINIMIZE_REJECT;
    struct signature signature;
    signature_of(crash, &signature);
    if (signature_matches(&signature, job->signature))
        return MINIMIZE_ACCEPT;
    return finding_list_offer(job->others, &trial, &signature, job->bucket->name)
               ?: MINIMIZE_REJECT;
}

/* Finds the mode and the time that trials get. 0 if the input does not lead to its bucket. */
static int prepare(struct shrinker *shrinker, const struct testcase *input)
{
    const struct shrink_job *job = shrinker->job;
    if (is_timeout(job->signature->kind)) {
        shrinker->has_met_hang = true;
        shrinker->mode = MODE_EXACT;
        shrinker->trial_ms = job->timeout_ms / HANG_TRIAL_SHARE;
    } else {
        struct verdict verdict;
        int result = examiner_judge(shrinker->examiner, input, 1, &verdict);
        if (result < 0 || !verdict.failures)
            return result;
        const struct crash *crash;
        uint64_t start = clock_now();
        result = observe_match(shrinker->examiner, input, verdict.mode, job->signature, &crash);
        if (result <= 0)
            return result;
        shrinker->mode = verdict.mode;
        shrinker->trial_ms = (clock_now() - start) * TRIAL_TIME_FACTOR / MILLISECOND;
    }
    shrinker->trial_ms = MIN(MAX(shrinker->trial_ms, (uint64_t)MIN_TRIAL_MS), job->timeout_ms);
    shrinker->deadline = clock_now() + job->time_limit_ms * MILLISECOND;
    return 1;
}

static int keep(const struct shrinker *shrinker, const struct testcase *input, bool is_minimal)
{
    const struct shrink_job *job = shrinker->job;
    struct verdict verdict = {.mode = shrinker->mode};
    const struct crash *crash;
    int result = shrink_confirm(shrinker->examiner, input, job->signature, &verdict, &crash);
    if (result == 0)
        log_info("%s: the smaller input does not always fail in the same way, so it is not kept",
                 job->bucket->name);
    if (result <= 0)
        return result;
    result = store_write_input(job->store, job->bucket, input);
    if (result < 0)
        return result;
    json_t *changes = crashfile_evidence(crash);
    json_object_update_new(changes,
                           json_pack("{sI sb sO so so}", "size", (json_int_t)input->size,
                                     "minimized", is_minimal, "build", job->build, "modules",
                                     crashfile_modules(examiner_space(shrinker->examiner)),
                                     "signature", signature_to_json(crash)));
    return store_update(job->store, job->bucket, changes);
}

int shrink_bucket(const struct shrink_job *job, struct examiner *examiner)
{
    struct stored_input stored;
    int result = store_read_input(job->store, job->bucket, &stored);
    struct testcase input = stored.testcase;
    input.timeout_ms = job->timeout_ms;
    struct shrinker shrinker = {job, examiner, &input};
    result = result ?: prepare(&shrinker, &input);
    if (result > 0) {
        const char *kind = job->signature->kind;
        struct minimize_options options = {judge_trial, &shrinker,
                                           .keep_margin =
                                               strcmp(kind, CRASH_STACK_EXHAUSTION) == 0 ||
                                               strcmp(kind, CRASH_OUT_OF_MEMORY) == 0};
        uint8_t *bytes = (uint8_t *)stored.bytes;
        result = job->jobs->examiner.target->socket
                     ? minimize_messages(bytes, &input.size, &options)
                     : minimize(bytes, &input.size, &options);
        if (result >= 0)
            result = keep(&shrinker, &input, result);
    }
    stored_input_finish(&stored);
    return result;
}
