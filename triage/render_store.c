/* The report of a store. */
#include <errno.h>
#include <string.h>

#include "base/document.h"
#include "base/error.h"
#include "base/plain.h"
#include "base/text.h"
#include "triage/native.h"
#include "triage/render.h"
#include "triage/transcript.h"

enum {
    TEXT_FRAMES = 6,
    TEXT_BRANCHES = 4,
    TEXT_INPUTS = 20,
    ALL = STORE_MAX_BUCKETS,
};

static const struct {
    const char *key, *title;
} stacks[] = {{"stack", "Stack"}, {"free_stack", "Freed at"}, {"allocation_stack", "Allocated at"}};

static const struct {
    const char *outcome, *title;
} unreproduced[] = {{"sometimes", "Inputs that fail only sometimes"},
                    {"no-crash", "Inputs that do not fail"}};

static void write_member(FILE *stream, const char *before, const json_t *object, const char *key)
{
    if (!*document_text(object, key))
        return;
    fputs(before, stream);
    plain_write_line(stream, document_text(object, key));
}

void render_frame(const json_t *frame, FILE *stream)
{
    write_member(stream, "", frame, json_object_get(frame, "module") ? "module" : "address");
    write_member(stream, "+", frame, "offset");
    write_member(stream, " in ", frame, "function");
    write_member(stream, ", inlined ", frame, "inlined");
    write_member(stream, " at ", frame, "file");
    if (document_number(frame, "line"))
        fprintf(stream, ":%" JSON_INTEGER_FORMAT, document_number(frame, "line"));
}

static bool is_own(const json_t *frame)
{
    return document_is_true(frame, "in_scope") && !document_is_true(frame, "runtime");
}

/* With a limit, the runtime's frames give way to the program's. */
static void write_frames(FILE *stream, const json_t *frames, size_t limit)
{
    size_t first = 0;
    while (limit != ALL && first + 1 < json_array_size(frames) &&
           !is_own(json_array_get(frames, first)) && !is_own(json_array_get(frames, first + 1)))
        first++;
    for (size_t i = first; i < MIN(json_array_size(frames), first + limit); i++) {
        fprintf(stream, "    #%zu ", i);
        render_frame(json_array_get(frames, i), stream);
        fputc('\n', stream);
    }
}

static void write_branches(FILE *stream, const json_t *branches, size_t limit)
{
    size_t count = json_array_size(branches);
    for (size_t i = count - MIN(count, limit); i < count; i++) {
        fputs("    ", stream);
        render_frame(json_object_get(json_array_get(branches, i), "from"), stream);
        fputs(" -> ", stream);
        render_frame(json_object_get(json_array_get(branches, i), "to"), stream);
        fputc('\n', stream);
    }
}

static size_t count_originals(const json_t *record)
{
    return json_array_size(json_object_get(record, "originals"));
}

static size_t count_outcome(const struct store *store, const char *outcome)
{
    size_t count = 0, index;
    const json_t *entry;
    json_array_foreach (store->unreproduced, index, entry)
        count += strcmp(document_text(entry, "outcome"), outcome) == 0;
    return count;
}

static void write_inputs(const struct store *store, const char *outcome, size_t limit, FILE *stream)
{
    size_t count = 0, index;
    const json_t *entry;
    json_array_foreach (store->unreproduced, index, entry) {
        if (strcmp(document_text(entry, "outcome"), outcome) != 0 || count++ >= limit)
            continue;
        write_member(stream, "    ", entry, "path");
        write_member(stream, ": ", entry, "kind");
        if (document_number(entry, "failures"))
            fprintf(stream, " in %" JSON_INTEGER_FORMAT " of %" JSON_INTEGER_FORMAT " runs",
                    document_number(entry, "failures"), document_number(entry, "runs"));
        if (json_is_false(json_object_get(entry, "read_input")))
            fputs(": the program never read it", stream);
        fputc('\n', stream);
    }
    if (count > limit)
        fprintf(stream, "    and %zu more, in store.json\n", count - limit);
}

static void write_earlier_runs(const json_t *record, const char *indent, FILE *stream)
{
    json_int_t count = document_number(record, "earlier_runs");
    if (count > 0)
        fprintf(stream,
                "%sNeeds %" JSON_INTEGER_FORMAT " earlier run%s, kept in the bucket's history/.\n",
                indent, count, count == 1 ? "" : "s");
}

/* True if the fault needs them. */
static bool write_replacements(const json_t *record, const char *indent, FILE *stream)
{
    const json_t *list = json_object_get(record, "replacements");
    if (!json_array_size(list))
        return false;
    fprintf(stream, "%sFound with", indent);
    for (size_t i = 0; i < json_array_size(list); i++) {
        fputs(" --replace ", stream);
        plain_write_line(stream, json_string_value(json_array_get(list, i)) ?: "");
    }
    const char *outcome = document_text(record, "unreplaced");
    const char *verdict = "fails in another way";
    if (strcmp(outcome, NATIVE_PASSES) == 0)
        verdict = "passes";
    if (strcmp(outcome, NATIVE_FAILS) == 0)
        verdict = "fails too";
    if (strcmp(outcome, UNREPLACED_NO_START) == 0)
        verdict = "is never read, as the program does not start";
    fprintf(stream, "; without the replacement, it %s.\n", verdict);
    return strcmp(outcome, NATIVE_FAILS) != 0;
}

static void write_native(const json_t *record, const char *indent, FILE *stream)
{
    if (write_replacements(record, indent, stream))
        return;
    if (strcmp(document_text(record, "native"), NATIVE_PASSES) != 0)
        return;
    fprintf(stream, "%sFails only under hwcov: %s.\n", indent,
            document_is_true(record, "heap_checker")
                ? "natively, the fault that the heap checker sees goes unnoticed"
                : "it passes natively, with the real clock and random bytes");
}

/* It names hwcov as the user has, who may not have it on the PATH. */
static void write_command(const struct store *store, const struct bucket *bucket, FILE *stream)
{
    plain_write_shell(stream, program_invocation_name);
    fputs(store->path[0] == '-' ? " reproduce ./" : " reproduce ", stream);
    char *path = text_format("%s/%s", store->path, bucket->name);
    if (path)
        plain_write_shell(stream, path);
    free(path);
}

static json_t *command_to_json(const struct store *store, const struct bucket *bucket)
{
    char *command = NULL;
    size_t size;
    FILE *stream = open_memstream(&command, &size);
    if (stream)
        write_command(store, bucket, stream);
    json_t *value = stream && fclose(stream) == 0 ? plain_json_exact(command) : NULL;
    free(command);
    return value;
}

static void write_text_bucket(const struct store *store, const struct bucket *bucket, FILE *stream)
{
    const json_t *record = bucket->record, *branches = json_object_get(record, "last_branches");
    plain_write_line(stream, bucket->name);
    write_member(stream, "  ", record, "status");
    write_member(stream, "  ", record, "ticket");
    fprintf(stream,
            "  inputs: %zu  bytes: %" JSON_INTEGER_FORMAT " (from %" JSON_INTEGER_FORMAT ")",
            count_originals(record), document_number(record, "size"),
            document_number(record, "original_size"));
    write_member(stream, "\n  ", record,
                 *document_text(record, "description") ? "description" : "summary");
    fputc('\n', stream);
    write_earlier_runs(record, "  ", stream);
    write_native(record, "  ", stream);
    write_frames(stream, json_object_get(record, "stack"), TEXT_FRAMES);
    if (document_is_true(record, "stack_destroyed") && json_array_size(branches)) {
        fputs("  The stack is destroyed. The last branches:\n", stream);
        write_branches(stream, branches, TEXT_BRANCHES);
    }
    if (transcript_is_in(record)) {
        fputs("  Messages (>) and replies (<):\n", stream);
        transcript_write(stream, record, true);
    }
    fputs("  Reproduce: ", stream);
    write_command(store, bucket, stream);
    fputs("\n\n", stream);
}

static void write_text(const struct store *store, FILE *stream)
{
    vec_each (bucket, &store->buckets)
        write_text_bucket(store, *bucket, stream);
    for (size_t i = 0; i < COUNT_OF(unreproduced); i++) {
        if (!count_outcome(store, unreproduced[i].outcome))
            continue;
        fprintf(stream, "%s:\n", unreproduced[i].title);
        write_inputs(store, unreproduced[i].outcome, TEXT_INPUTS, stream);
        fputc('\n', stream);
    }
    fprintf(stream, "%zu bucket%s in ", store->buckets.count, store->buckets.count == 1 ? "" : "s");
    plain_write_line(stream, store->path);
    fputc('\n', stream);
}

/* Indented, as no content can end such a block the way it can end a fence. */
static void write_block(FILE *stream, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        fputs("    ", stream);
        plain_write(stream, text, length, true);
        fputc('\n', stream);
        text += length + (text[length] != '\0');
    }
}

static void write_markdown_row(const struct bucket *bucket, FILE *stream)
{
    const char *cells[] = {bucket->name, document_text(bucket->record, "status"),
                           document_text(bucket->record, "ticket"),
                           document_text(bucket->record, "description")};
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        fputs("| ", stream);
        plain_write_markdown(stream, cells[i]);
        fputc(' ', stream);
    }
    fprintf(stream, "| %zu | %" JSON_INTEGER_FORMAT " |\n", count_originals(bucket->record),
            document_number(bucket->record, "size"));
}

static void write_markdown_bucket(const struct store *store, const struct bucket *bucket,
                                  FILE *stream)
{
    const json_t *record = bucket->record, *branches = json_object_get(record, "last_branches");
    fputs("\n## ", stream);
    plain_write_markdown(stream, bucket->name);
    fputs("\n\nFirst seen ", stream);
    plain_write_markdown(stream, document_text(record, "first_seen"));
    fputs(": ", stream);
    plain_write_markdown(stream, document_text(record, "summary"));
    fputc('\n', stream);
    write_earlier_runs(record, "\n", stream);
    write_native(record, "\n", stream);
    fputs("\nReproduce:\n\n    ", stream);
    write_command(store, bucket, stream);
    fputc('\n', stream);
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        if (!json_array_size(json_object_get(record, stacks[i].key)))
            continue;
        fprintf(stream, "\n%s:\n\n", stacks[i].title);
        write_frames(stream, json_object_get(record, stacks[i].key), ALL);
    }
    if (json_array_size(branches)) {
        fputs("\nLast branches, oldest first:\n\n", stream);
        write_branches(stream, branches, ALL);
    }
    if (transcript_is_in(record)) {
        fputs("\nMessages (`>`) and replies (`<`):\n\n", stream);
        transcript_write(stream, record, false);
    }
    if (*document_text(record, "output")) {
        fputs("\nStandard error:\n\n", stream);
        write_block(stream, document_text(record, "output"));
    }
}

static void write_markdown(const struct store *store, FILE *stream)
{
    fputs("# Crashes\n\n| Bucket | Status | Ticket | Description | Inputs | Bytes |\n"
          "|---|---|---|---|--:|--:|\n",
          stream);
    vec_each (bucket, &store->buckets)
        write_markdown_row(*bucket, stream);
    vec_each (bucket, &store->buckets)
        write_markdown_bucket(store, *bucket, stream);
    for (size_t i = 0; i < COUNT_OF(unreproduced); i++) {
        if (!count_outcome(store, unreproduced[i].outcome))
            continue;
        fprintf(stream, "\n## %s\n\n", unreproduced[i].title);
        write_inputs(store, unreproduced[i].outcome, ALL, stream);
    }
}

static int write_json(const struct store *store, FILE *stream)
{
    json_t *buckets = json_array();
    vec_each (bucket, &store->buckets) {
        json_t *entry = json_pack("{so so}", "bucket", plain_json_line((*bucket)->name),
                                  "reproduce", command_to_json(store, *bucket));
        json_object_update_missing(entry, (*bucket)->record);
        json_array_append_new(buckets, entry);
    }
    json_t *report = json_pack("{si so sO}", "version", STORE_VERSION, "buckets", buckets,
                               "unreproduced", store->unreproduced);
    if (!report)
        return fail_memory();
    document_print(stream, report);
    json_decref(report);
    return 0;
}

int render_store(const struct store *store, enum render_format format, FILE *stream)
{
    if (format == RENDER_JSON)
        return write_json(store, stream);
    if (format == RENDER_MARKDOWN)
        write_markdown(store, stream);
    else
        write_text(store, stream);
    return 0;
}
