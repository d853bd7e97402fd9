#include "tests/triage/support.h"

#include "base/vec.h"

static VEC(json_t *) documents;

struct outcome hwcov(int code, const char *arguments)
{
    struct outcome outcome = shell("'" HWCOV "' %s", arguments);
    cr_assert_eq(outcome.code, code, "hwcov %s gave %d:\n%s%s", arguments, outcome.code,
                 outcome.out, outcome.err);
    return outcome;
}

void write_inputs(const char *folder, const char *words)
{
    cr_assert_eq(shell("mkdir -p %s && set -f && words='%s' && for word in $words; do "
                       "printf %%s \"$word\" >\"%s/$word\"; done",
                       folder, words, folder)
                     .code,
                 0);
}

json_t *parse_json(const char *text)
{
    json_error_t error;
    json_t *document = json_loads(text, 0, &error);
    cr_assert_not_null(document, "%s in: %s", error.text, text);
    assert_ok(vec_push(&documents, document));
    return document;
}

json_t *triage(const char *arguments)
{
    const char *report = hwcov(0, format("triage -i in -o store --format json %s", arguments)).out;
    return json_object_get(parse_json(report), "buckets");
}

const char *input_of(const json_t *bucket)
{
    return read_file(scratch(format("store/%s/input", document_text(bucket, "bucket"))), NULL);
}

json_t *bucket_for(const json_t *buckets, const char *start)
{
    size_t index;
    json_t *bucket, *found = NULL;
    json_array_foreach (buckets, index, bucket) {
        if (strncmp(input_of(bucket), start, strlen(start)) != 0)
            continue;
        cr_assert_null(found, "%s leads to %s and to %s", start, document_text(found, "summary"),
                       document_text(bucket, "summary"));
        found = bucket;
    }
    cr_assert_not_null(found, "no bucket's input starts with %s", start);
    return found;
}

size_t size_of(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
}
