#include "cli/bucket_replay.h"

#include <libgen.h>
#include <string.h>

#include "base/plain.h"
#include "triage/crashfile.h"
#include "triage/regress.h"

enum {
    TRIES = 3 /* for an input that has come to fail only sometimes */
};

/* The last part of the path may be a part of a name, as store_find() takes it. */
static int open_bucket(struct bucket_replay *replay, const char *path)
{
    char *whole = realpath(path, NULL) ?: strdup(path), *folder = whole ? strdup(whole) : NULL;
    int result = folder ? store_init(&replay->store, dirname(folder), STORE_READ) : fail_memory();
    if (result == -ERROR_INPUT && !replay->store.buckets.count)
        error_set("%s is no bucket: %s. Give STORE/BUCKET, as `hwcov triage` prints it", path,
                  error_message());
    result = result ?: store_find(&replay->store, basename(whole), &replay->bucket);
    free(folder);
    free(whole);
    return result ?: store_read_input(&replay->store, replay->bucket, &replay->input);
}

static int start_target(struct bucket_replay *replay, struct target *target,
                        const struct replay_settings *settings)
{
    struct testcase *input = &replay->input.testcase;
    input->timeout_ms = settings->timeout_ms ?: input->timeout_ms;
    input->date = target->date ?: input->date;
    int result = saved_target_complete(&replay->saved, replay->store.path, target);
    /* Its checks stop at the very access. */
    target->prefers_soft = true;
    target->heap.full_stacks = target->heap.symbolize = true;
    struct runner *runner = NULL;
    result = result ?: replay_prepare(settings, target, &replay->progress, &replay->jobs, &runner);
    runner_destroy(runner);
    return result ?: examiner_create(&replay->jobs.examiner, &replay->examiner);
}

static int make_it_fail(struct bucket_replay *replay)
{
    const struct testcase *input = &replay->input.testcase;
    int result = 0;
    for (int try = 0; try < TRIES && result == 0; try++) {
        const struct crash *crash = NULL;
        result = examiner_judge(replay->examiner, input, 1, &replay->verdict);
        if (result == 0 && replay->verdict.failures)
            result = examiner_repeat(replay->examiner, input, &replay->verdict, &crash);
        replay->crash = result > 0 ? crash : NULL;
    }
    return MIN(result, 0);
}

static int describe_crash(const struct bucket_replay *replay)
{
    const struct crash *crash = replay->crash;
    json_t *evidence = crashfile_evidence(crash);
    if (!evidence)
        return fail_memory();
    plain_write(stderr, crash->output, crash->output_size, true);
    if (crash->output_size && crash->output[crash->output_size - 1] != '\n')
        fputc('\n', stderr);
    if (!regress_is_same_fault(&replay->store, replay->bucket, &replay->verdict))
        log_warning("this is not the fault that the bucket was made for: %s",
                    document_text(replay->bucket->record, "summary"));
    log_info("%s", document_text(evidence, "summary"));
    json_decref(evidence);
    return 0;
}

int bucket_replay_init(struct bucket_replay *replay, const struct cli_command *command,
                       struct cli_arguments *arguments, const struct replay_settings *settings)
{
    *replay = (struct bucket_replay){0};
    if (!arguments->operands.count)
        return fail(ERROR_USAGE, "no bucket given; usage: hwcov %s %s", command->name,
                    command->usage);
    int result = open_bucket(replay, arguments->operands.items[0]);
    result = result ?: start_target(replay, &arguments->target, settings);
    result = result ?: make_it_fail(replay);
    return result < 0 || !replay->crash ? result : describe_crash(replay);
}

void bucket_replay_finish(struct bucket_replay *replay)
{
    examiner_destroy(replay->examiner);
    progress_finish(&replay->progress);
    saved_target_finish(&replay->saved);
    stored_input_finish(&replay->input);
    store_finish(&replay->store);
}

const char *bucket_replay_input_name(const struct bucket_replay *replay)
{
    return replay->jobs.examiner.target->input_name ?: replay->bucket->input_name;
}
