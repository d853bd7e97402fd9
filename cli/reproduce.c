/* hwcov reproduce: a bucket's input, run as it was when it failed. */
#include <string.h>

#include "base/document.h"
#include "base/plain.h"
#include "cli/bucket_replay.h"
#include "cli/commands.h"
#include "triage/native.h"

enum {
    EXIT_TIMEOUT = 124 /* as timeout(1) has it */
};

static bool write_after(FILE *stream, const char *before, const char *word)
{
    fputs(before, stream);
    return plain_write_shell(stream, word);
}

static bool write_native_command(FILE *stream, const struct bucket_replay *replay,
                                 const struct target *target)
{
    return write_after(stream, "(input=$(mktemp -d)/", bucket_replay_input_name(replay)) &&
           write_after(stream, " && cp -- ", replay->store.path) &&
           write_after(stream, "/", replay->bucket->name) &&
           write_after(stream, "/input \"$input\" && cd ", target->directory ?: ".") &&
           fputs(" &&", stream) >= 0 && native_write_variables(stream) &&
           write_after(stream, " ", target->argv[0]) &&
           native_write_arguments(stream, target, "\"$input\"") && fputc(')', stream) >= 0;
}

/* For a maintainer who has no hwcov. */
static void print_native_command(const struct bucket_replay *replay, const struct target *target)
{
    if (strcmp(document_text(replay->bucket->record, "native"), NATIVE_FAILS) != 0 ||
        replay->crash->from_heap_checker ||
        !native_has_command(target, &replay->input.testcase, replay->examiner))
        return;
    char *command = NULL;
    size_t size;
    FILE *stream = open_memstream(&command, &size);
    bool is_whole = stream && write_native_command(stream, replay, target);
    if (stream && fclose(stream) == 0 && is_whole) {
        log_info("it also fails without hwcov:");
        puts(command);
    }
    free(command);
}

static int conclude(const struct bucket_replay *replay, const struct target *target)
{
    const struct crash *crash = replay->crash;
    if (!crash) {
        log_info("the input does not fail with this build");
        return EXIT_SUCCESS;
    }
    print_native_command(replay, target);
    if (strcmp(crash->kind, CRASH_TIMEOUT) == 0)
        return EXIT_TIMEOUT;
    if (crash->state.signal)
        return cli_shell_code(crash->state.signal);
    return (int)target_crash_exit_code(target) ?: EXIT_FAILURE;
}

static int run(struct cli_arguments *arguments)
{
    struct bucket_replay replay;
    int result = bucket_replay_init(&replay, &reproduce_command, arguments, arguments->settings);
    int code = cli_exit_code(result) ? EXIT_OWN_FAILURE : conclude(&replay, &arguments->target);
    bucket_replay_finish(&replay);
    return code;
}

static const struct option_row options[] = {BUCKET_REPLAY_OPTIONS, {0}};

const struct cli_command reproduce_command = {
    .name = "reproduce",
    .summary = "Run a bucket's input as it was when it failed, and end as the program does",
    .usage = "STORE/BUCKET [OPTIONS] [-- PROGRAM ARGS]",
    .example = "hwcov reproduce store/wild-read-1b2c3d4e",
    .options = options,
    .settings_size = sizeof(struct replay_settings),
    .target = CLI_OPTIONAL_TARGET,
    .operand_count = 1,
    .usage_exit = EXIT_OWN_FAILURE,
    .run = run,
};
