/* A run that ends in an error may have been a usage or set-up error. So the input also runs with
 * every byte inverted, and made longer. The same exit code, message, replies and path mean that
 * it played no part. For a message such as "usage:" or "No such file", the path may differ. */
#include "triage/proof.h"

#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "triage/crashfile.h"

enum {
    PADDING = 4096, /* bytes; more than any header */
    MAX_MESSAGE = 4096,
};

/* What two runs are compared by. */
struct manner {
    int status;
    uint64_t output, path;
};

static struct manner manner_of(const struct ending *ending)
{
    return (struct manner){
        ending->status, XXH3_64bits_withSeed(ending->output, ending->output_size, ending->replies),
        ending->path};
}

static bool has_member_not_in(const json_t *list, const json_t *other)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        bool is_held = false;
        for (size_t j = 0; j < json_array_size(other); j++)
            is_held |= json_equal(json_array_get(list, i), json_array_get(other, j));
        if (!is_held)
            return true;
    }
    return false;
}

/* Two runs of one build may load more or fewer plug-ins, but do not swap one for another. */
static bool is_other_build(const json_t *record, const struct space *space)
{
    const json_t *before = json_object_get(record, "modules");
    json_t *now = before ? crashfile_modules(space) : crashfile_build(space);
    bool differs = before ? has_member_not_in(before, now) && has_member_not_in(now, before)
                          : !json_equal(json_object_get(record, "build"), now);
    json_decref(now);
    return differs;
}

static bool tells_of_set_up(const struct ending *ending)
{
    static const char *const phrases[] = {"usage:",         "unrecognized option",
                                          "invalid option", "unknown option",
                                          "no such file",   "permission denied"};
    char message[MAX_MESSAGE];
    snprintf(message, sizeof message, "%.*s", (int)ending->output_size, ending->output);
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (strcasestr(message, phrases[i]))
            return true;
    return false;
}

/* Runs the input with every byte changed, and `padding` bytes more. */
static int run_other(struct examiner *examiner, struct testcase input, size_t padding,
                     struct manner *manner)
{
    uint8_t *bytes = calloc(input.size + padding + 1, 1);
    if (!bytes)
        return fail_memory();
    for (size_t i = 0; i < input.size; i++)
        bytes[i] = ~input.bytes[i];
    input.bytes = bytes;
    input.size += padding;
    struct ending ending;
    int result = examiner_probe(examiner, &input, &ending);
    if (result == 0)
        *manner = manner_of(&ending);
    free(bytes);
    return result;
}

/* A fix often makes the program refuse the input, so an error is no doubt in itself. An error in
 * the set-up is one that other inputs meet alike. Gives 1 for such an error. */
static int fails_whatever_the_input(struct examiner *examiner, const struct testcase *input,
                                    const struct ending *ending)
{
    bool is_told = tells_of_set_up(ending);
    if (ending->status == 0 && !is_told)
        return 0;
    struct manner own = manner_of(ending), again, other, longer;
    struct ending repeat;
    int result = examiner_probe(examiner, input, &repeat);
    if (result < 0)
        return result;
    again = manner_of(&repeat);
    result =
        run_other(examiner, *input, 0, &other) ?: run_other(examiner, *input, PADDING, &longer);
    if (result < 0)
        return result;
    /* What differs between two runs of one input, as a pid in a message does, says nothing. A
     * longer input may take another path by being read alone. */
    bool other_status = other.status != own.status || longer.status != own.status;
    bool other_output =
        again.output == own.output && (other.output != own.output || longer.output != own.output);
    bool other_path = again.path == own.path && other.path != own.path;
    return !other_status && !other_output && (is_told || !other_path);
}

int proof_find_doubt(struct examiner *examiner, const struct bucket *bucket,
                     const struct testcase *input, const char **doubt)
{
    struct ending ending;
    int result = examiner_probe(examiner, input, &ending);
    *doubt = NULL;
    if (result < 0)
        return result;
    if (!ending.read_input)
        *doubt = "the program never read its input; check its arguments, and that it has @@ if it "
                 "wants a file";
    else if (!is_other_build(bucket->record, examiner_space(examiner)))
        *doubt = "this is the build that had the fault; the arguments, the environment or chance "
                 "may hide it";
    else if ((result = fails_whatever_the_input(examiner, input, &ending)) > 0)
        *doubt = "the program gives the same error whatever its input; check its arguments and "
                 "set-up";
    return MIN(result, 0);
}
