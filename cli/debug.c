/* hwcov debug: gdb, stopped at a bucket's fault. */
#include <wordexp.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/bucket_replay.h"
#include "cli/commands.h"
#include "forkserver/files/temporary.h"
#include "triage/gdb.h"
#include "triage/native.h"

struct settings {
    struct replay_settings replay;
    const char *gdb;
    text_list commands;
    bool batch;
};

struct session {
    struct bucket_replay replay;
    struct gdb_options gdb;
    wordexp_t gdb_words;
    struct temporary_folder folder;
    char *input_copy;
    int status; /* gdb's */
};

static int split_gdb(struct session *session, const char *text)
{
    if (wordexp(text, &session->gdb_words, WRDE_NOCMD) != 0 || !session->gdb_words.we_wordc)
        return fail(ERROR_USAGE, "cannot split --gdb '%s' into words; quote it as for a shell",
                    text);
    int result = 0;
    for (size_t i = 0; i < session->gdb_words.we_wordc; i++)
        result = result ?: vec_push(&session->gdb.program, session->gdb_words.we_wordv[i]);
    return result;
}

/* A copy, as the program may change its input. */
static int prepare_rerun(struct session *session, const struct target *target)
{
    const struct bucket_replay *replay = &session->replay;
    const struct testcase *input = &replay->input.testcase;
    if (!native_has_command(target, input, replay->examiner))
        return 0;
    int result = temporary_folder_init(&session->folder) ?: temporary_folder_make(&session->folder);
    if (result < 0)
        return result;
    session->input_copy =
        text_format("%s/%s", session->folder.path, bucket_replay_input_name(replay));
    session->gdb.target = target;
    session->gdb.input_path = session->input_copy;
    return session->input_copy ? file_write(session->input_copy, input->bytes, input->size)
                               : -ERROR_MEMORY;
}

static int attach(void *context, const struct runner_crash *stop)
{
    struct session *session = context;
    return gdb_attach(&session->gdb, stop, &session->status);
}

static int debug(struct session *session, const struct target *target)
{
    const struct bucket_replay *replay = &session->replay;
    if (!replay->crash)
        return fail(ERROR_TARGET, "the input does not fail with this build; give the one that had "
                                  "the fault after --");
    session->gdb.crash = replay->crash;
    session->gdb.sysroot = target->sysroot;
    int result = prepare_rerun(session, target);
    result = result
                 ?: examiner_debug(replay->examiner, &replay->input.testcase, &replay->verdict,
                                   attach, session);
    if (result == 0)
        return fail(ERROR_TARGET, "the program could not be stopped at that fault; it may fail in "
                                  "another place each time, so try again");
    return MIN(result, 0);
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    struct session session = {.gdb = {.commands = settings->commands, .is_batch = settings->batch}};
    int result = split_gdb(&session, settings->gdb ?: "gdb");
    result =
        result ?: bucket_replay_init(&session.replay, &debug_command, arguments, &settings->replay);
    result = result ?: debug(&session, &arguments->target);
    int code = cli_exit_code(result) ?: cli_shell_code(session.status);
    bucket_replay_finish(&session.replay);
    temporary_folder_finish(&session.folder);
    free(session.input_copy);
    vec_finish(&session.gdb.program);
    wordfree(&session.gdb_words);
    return code;
}

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"ex", 0, OPTION_LIST, AT(commands), "COMMAND", "for gdb to run at the fault"},
    {"batch", 0, OPTION_FLAG, AT(batch), NULL, "quit after those commands"},
    {"gdb", 0, OPTION_TEXT, AT(gdb), "'GDB OPTIONS'", "which gdb; by default the one on PATH"},
    BUCKET_REPLAY_OPTIONS,
    {0},
};

const struct cli_command debug_command = {
    .name = "debug",
    .summary = "Open gdb on the program, stopped at a bucket's fault",
    .usage = "STORE/BUCKET [OPTIONS] [-- PROGRAM ARGS]",
    .example = "hwcov debug store/wild-read-1b2c3d4e --batch --ex backtrace",
    .options = options,
    .settings_size = sizeof(struct settings),
    .target = CLI_OPTIONAL_TARGET,
    .operand_count = 1,
    .run = run,
};
