#include "triage/native.h"

#include <ctype.h>
#include <string.h>

#include "base/document.h"
#include "base/error.h"
#include "base/plain.h"
#include "base/text.h"
#include "forkserver/process/environment.h"

enum {
    NATIVE_RUNS = 3 /* as addresses and random bytes differ in each */
};

static bool takes_plain_input(const struct target *target, const struct testcase *input)
{
    return !target->input_path && !target->socket && !target->input_args && !target->hook &&
           !input->history;
}

static bool can_run_alone(const struct target *target, const struct bucket *bucket,
                          const struct testcase *input)
{
    return takes_plain_input(target, input) &&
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

/* Another fault, such as an abort by the check that was replaced, does not count. That check
 * may also keep the program from getting to where runs start; this gives 1 then. */
static int try_unreplaced(const struct bucket *bucket, const struct target *target,
                          struct examiner *examiner, const struct testcase *input, json_t *changes)
{
    struct verdict verdict = {0};
    int result = examiner_judge(examiner, input, NATIVE_RUNS, &verdict);
    if (result < 0 && result != -ERROR_TARGET)
        return result;
    const char *outcome = NATIVE_PASSES;
    if (result < 0)
        outcome = UNREPLACED_NO_START;
    else if (verdict.failures)
        outcome = signature_matches(&verdict.signature, &bucket->signature) ? NATIVE_FAILS
                                                                            : UNREPLACED_DIFFERS;
    json_t *replacements = json_array();
    vec_each (text, &target->replacements)
        json_array_append_new(replacements, plain_json_line(*text));
    json_object_set_new(changes, "replacements", replacements);
    json_object_set_new(changes, "unreplaced", json_string(outcome));
    return result < 0;
}

static bool is_news(const json_t *record, json_t *changes)
{
    const char *name;
    json_t *value;
    json_object_foreach (changes, name, value)
        if (!json_equal(json_object_get(record, name), value))
            return true;
    return false;
}

int native_replay(const struct store *store, struct bucket *bucket, const struct target *target,
                  struct examiner *examiner)
{
    struct stored_input input;
    const char *outcome = NATIVE_NOT_RUN;
    json_t *changes = json_object();
    int result = store_read_input(store, bucket, &input);
    if (result == 0 && target->replacements.count)
        result = try_unreplaced(bucket, target, examiner, &input.testcase, changes);
    else if (*document_text(bucket->record, "unreplaced"))
        json_object_set_new(changes, "unreplaced", json_string(NATIVE_FAILS));
    if (result == 0 && can_run_alone(target, bucket, &input.testcase)) {
        result = fails_alone(examiner, &input.testcase);
        outcome = result ? NATIVE_FAILS : NATIVE_PASSES;
    }
    stored_input_finish(&input);
    json_object_set_new(changes, "native", json_string(outcome));
    if (result >= 0 && is_news(bucket->record, changes))
        return store_update(store, bucket, changes);
    json_decref(changes);
    return MIN(result, 0);
}

bool native_has_command(const struct target *target, const struct testcase *input,
                        const struct examiner *examiner)
{
    return takes_plain_input(target, input) && !target->replacements.count && !target->sysroot &&
           (target->persistent || !examiner_loops(examiner));
}

/* A shell would take any other name for a command. */
static bool write_assignment(FILE *stream, const char *variable)
{
    int length = 0;
    while (isalnum((uint8_t)variable[length]) || variable[length] == '_')
        length++;
    if (!length || variable[length] != '=' || isdigit((uint8_t)*variable))
        return false;
    fprintf(stream, " %.*s=", length, variable);
    return plain_write_shell(stream, variable + length + 1);
}

/* The user's shell has the rest of the environment already. */
static bool is_for_target(const struct environment *environment, const char *variable)
{
    vec_each (owned, &environment->owned)
        if (*owned == variable)
            return true;
    return text_starts_with(variable, "LD_LIBRARY_PATH=");
}

bool native_write_variables(FILE *stream)
{
    struct environment environment;
    bool is_whole = environment_init(&environment, NULL) == 0;
    vec_each (variable, &environment.variables)
        if (is_whole && is_for_target(&environment, *variable))
            is_whole = write_assignment(stream, *variable);
    environment_finish(&environment);
    return is_whole;
}

static bool write_argument(FILE *stream, const char *word, const char *input)
{
    bool is_whole = true;
    for (const char *mark; is_whole && (mark = strstr(word, "@@")); word = mark + strlen("@@")) {
        char *before = strndup(word, mark - word);
        is_whole = before && (!*before || plain_write_shell(stream, before));
        free(before);
        fputs(input, stream);
        if (!mark[strlen("@@")])
            return is_whole;
    }
    return is_whole && plain_write_shell(stream, word);
}

bool native_write_arguments(FILE *stream, const struct target *target, const char *input)
{
    bool is_whole = true;
    for (const char *const *word = target->argv + 1; *word && is_whole; word++) {
        fputc(' ', stream);
        is_whole = write_argument(stream, *word, input);
    }
    if (!target_has_placeholder(target))
        fprintf(stream, " <%s", input);
    return is_whole;
}
