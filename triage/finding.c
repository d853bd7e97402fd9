#include "triage/finding.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/document.h"
#include "base/error.h"
#include "base/file.h"
#include "base/plain.h"
#include "forkserver/input/corpus.h"

static uint8_t *copy_bytes(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = malloc(size + 1);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

int finding_load(struct finding *finding, char **bytes)
{
    struct stat status;
    int result = 0;
    if (finding->path)
        result = file_read(finding->path, CORPUS_MAX_INPUT_SIZE, bytes, &finding->size);
    else if (!(*bytes = (char *)copy_bytes(finding->bytes, finding->size)))
        result = fail_memory();
    if (result < 0)
        return result;
    finding->hash = XXH3_64bits(*bytes, finding->size);
    finding->date =
        finding->path && stat(finding->path, &status) == 0 ? status.st_mtime : time(NULL);
    return 0;
}

int finding_list_offer(finding_list *list, const struct testcase *input,
                       const struct signature *signature, const char *met_in)
{
    struct finding *listed = NULL;
    vec_each (finding, list)
        if (signature_matches(&finding->verdict.signature, signature))
            listed = finding;
    if (listed && listed->size <= input->size)
        return 0;
    struct finding offered = {.met_in = met_in,
                              .name = input->name,
                              .bytes = copy_bytes(input->bytes, input->size),
                              .size = input->size,
                              .verdict.signature = *signature};
    if (!offered.bytes || (!listed && vec_push(list, offered) < 0)) {
        free(offered.bytes);
        return fail_memory();
    }
    if (listed) {
        free(listed->bytes);
        *listed = offered;
    }
    return 0;
}

void finding_list_finish(finding_list *list)
{
    vec_each (finding, list)
        free(finding->bytes);
    vec_finish(list);
}

/* In full, so that one file has one entry wherever triage is started. */
static json_t *path_to_json(const char *path)
{
    char full[PATH_MAX];
    return plain_json_line(realpath(path, full) ?: path);
}

static json_t *finding_to_json(const struct finding *finding)
{
    return json_pack("{so sI so so so*}", finding->path ? "path" : "met_while_minimizing",
                     finding->path ? path_to_json(finding->path) : plain_json_line(finding->met_in),
                     "size", (json_int_t)finding->size, "hash", document_hash(finding->hash),
                     "date", document_date(finding->date), "needs_earlier_runs",
                     finding->need ? json_true() : NULL);
}

/* From a hash to the entries that have it, by path. */
json_t *finding_index_originals(const json_t *originals)
{
    json_t *index = json_object(), *entry;
    size_t position;
    json_array_foreach (originals, position, entry) {
        const char *hash = document_text(entry, "hash");
        if (!json_object_get(index, hash))
            json_object_set_new(index, hash, json_object());
        json_object_set(json_object_get(index, hash), document_text(entry, "path"), entry);
    }
    return index;
}

static json_t *take_moved_entry(json_t *twins)
{
    const char *path;
    json_t *entry;
    json_object_foreach (twins, path, entry) {
        /* A path with escapes cannot be looked up. */
        if (*path && !strstr(path, "\\x") && access(path, F_OK) < 0) {
            json_object_del(twins, path);
            return entry;
        }
    }
    return NULL;
}

void finding_add_original(const struct finding *finding, json_t *originals, json_t *index)
{
    json_t *entry = finding_to_json(finding);
    json_t *twins = json_object_get(index, document_text(entry, "hash"));
    if (!json_object_get(twins, document_text(entry, "path"))) {
        json_t *moved = take_moved_entry(twins);
        if (moved)
            json_object_update(moved, entry);
        else
            json_array_append(originals, entry);
    }
    json_decref(entry);
}

static void add_outcome(json_t *entry, const struct verdict *verdict)
{
    json_object_update_new(entry, json_pack("{ss si si}", "outcome",
                                            verdict->failures ? "sometimes" : "no-crash",
                                            "failures", verdict->failures, "runs", verdict->runs));
    if (verdict->failures)
        json_object_set_new(entry, "kind", json_string(verdict->signature.kind));
    else
        json_object_update_new(entry, json_pack("{si sb}", "exit_code", verdict->exit_code,
                                                "read_input", verdict->read_input));
}

int finding_list_update_unreproduced(const finding_list *list, json_t *unreproduced)
{
    json_t *by_path = json_object(), *entry;
    if (!by_path)
        return fail_memory();
    size_t index;
    json_array_foreach (unreproduced, index, entry)
        json_object_set(by_path, document_text(entry, "path"), entry);
    vec_each (finding, list) {
        if (!finding->path || !finding->verdict.runs)
            continue;
        entry = finding_to_json(finding);
        add_outcome(entry, &finding->verdict);
        if (verdict_is_steady(&finding->verdict))
            json_object_del(by_path, document_text(entry, "path"));
        else
            json_object_set(by_path, document_text(entry, "path"), entry);
        json_decref(entry);
    }
    json_array_clear(unreproduced);
    const char *path;
    json_object_foreach (by_path, path, entry)
        json_array_append(unreproduced, entry);
    json_decref(by_path);
    return 0;
}
