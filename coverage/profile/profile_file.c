/* Coverage files. docs/formats.md describes them. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "coverage/profile/profile.h"
#include "coverage/profile/records.h"
#include "forkserver/input/corpus.h"

#define KIND "hwcov-coverage"

enum {
    VERSION = 1,
    MAX_MODULES = 1 << 16,
    INDEX_TEXT_SIZE = 12,
};

static const char hex_digits[] = "0123456789abcdef";

static const char *index_text(uint32_t index, char text[INDEX_TEXT_SIZE])
{
    snprintf(text, INDEX_TEXT_SIZE, "%" PRIu32, index);
    return index == PROFILE_NONE ? "-" : text;
}

/* Digit N holds inputs 4N to 4N + 3. */
static void write_set(struct record_writer *writer, const input_set *set)
{
    char *digits = calloc(set->count * 16 + 1, 1);
    if (!digits) {
        writer->result = fail_memory();
        return;
    }
    for (size_t i = 0; i < set->count * 16; i++) {
        uint64_t rest = set->items[i / 16] >> i % 16 * 4;
        if (rest || i / 16 + 1 < set->count)
            digits[i] = hex_digits[rest & 15];
    }
    record_write(writer, "set %s", digits);
    free(digits);
}

static void write_counts(struct record_writer *writer, const struct profile_module *module)
{
    char index[INDEX_TEXT_SIZE];
    record_write(writer, "counts %s", module->build_id);
    vec_each (range, &module->scope)
        record_write(writer, "scope 0x%" PRIx64 " 0x%" PRIx64, range->start, range->end);
    vec_each (span, &module->spans)
        record_write(writer, "span 0x%" PRIx32 " 0x%" PRIx32 " %" PRIu64 " %s", span->start,
                     span->end, span->count, index_text(span->first_input, index));
    vec_each (edge, &module->edges)
        record_write(writer, "edge 0x%" PRIx32 " %s %" PRIu32 " 0x%" PRIx32 " %" PRIu64 " %s",
                     edge->from, profile_edge_kinds[edge->kind], edge->to_module, edge->to,
                     edge->count, index_text(edge->inputs, index));
}

int profile_write(const struct profile *profile, const char *path)
{
    struct record_writer writer;
    int result = record_writer_init(&writer, path, KIND, VERSION);
    if (result < 0)
        return result;
    /* The last total, `generated`, is optional in this version. */
    for (size_t i = 0; i < PROFILE_TOTAL_COUNT - !profile->totals.generated; i++)
        record_write(&writer, "%s %" PRIu64, profile_total_names[i],
                     profile_total(&profile->totals, i));
    vec_each (module, &profile->modules) {
        char *start = text_format("module %s", module->build_id);
        if (start)
            record_write_path(&writer, start, module->path);
        else
            writer.result = -ERROR_MEMORY;
        free(start);
    }
    vec_each (input, &profile->inputs) {
        char start[32];
        snprintf(start, sizeof start, "input %" PRIu64, input->time_ms);
        record_write_path(&writer, start, input->path);
    }
    vec_each (set, &profile->sets)
        write_set(&writer, set);
    vec_each (module, &profile->modules)
        write_counts(&writer, module);
    return record_writer_commit(&writer);
}

struct reader {
    struct profile *profile;
    size_t counted; /* modules whose counts have begun */
};

static int take_module(struct reader *reader, struct record *record)
{
    struct profile *profile = reader->profile;
    const char *build_id = record_word(record);
    const char *path = record_word(record);
    size_t count = profile->modules.count;
    record->damaged |= build_id[strspn(build_id, hex_digits)] || reader->counted ||
                       (count && strcmp(profile->modules.items[count - 1].build_id, build_id) >= 0);
    if (count == MAX_MODULES)
        return fail(ERROR_LIMIT, "it has more than %d modules", MAX_MODULES);
    return profile_add_module(profile, path, build_id);
}

static int take_input(struct reader *reader, struct record *record)
{
    uint64_t time_ms = record_number(record, INT64_MAX);
    const char *path = record_word(record);
    if (reader->profile->inputs.count == CORPUS_MAX_INPUTS)
        return fail(ERROR_LIMIT, "it has more than %d inputs", CORPUS_MAX_INPUTS);
    if (reader->profile->inputs.count) {
        struct profile_input *last =
            &reader->profile->inputs.items[reader->profile->inputs.count - 1];
        record->damaged |= (COMPARE(last->time_ms, time_ms) ?: strcmp(last->path, path)) >= 0;
    }
    return profile_add_input(reader->profile, path, time_ms);
}

static int take_set(struct reader *reader, struct record *record)
{
    struct profile *profile = reader->profile;
    int result = vec_push(&profile->sets, (input_set){0});
    const char *digits = record_word(record);
    for (size_t i = 0; digits[i] && result == 0 && !record->damaged; i++) {
        const char *digit = strchr(hex_digits, digits[i]);
        record->damaged |= !digit;
        for (unsigned bits = digit ? digit - hex_digits : 0; bits && result == 0;
             bits &= bits - 1) {
            size_t input = i * 4 + __builtin_ctz(bits);
            record->damaged |= input >= profile->inputs.count;
            result = input_set_add(&profile->sets.items[profile->sets.count - 1], input);
        }
    }
    return result;
}

static int take_counts(struct reader *reader, struct record *record)
{
    const struct profile *profile = reader->profile;
    const char *build_id = record_word(record);
    record->damaged |= reader->counted == profile->modules.count ||
                       strcmp(profile->modules.items[reader->counted++].build_id, build_id) != 0;
    return 0;
}

static struct profile_module *current_module(const struct reader *reader)
{
    return &reader->profile->modules.items[reader->counted - 1];
}

static struct range take_range(struct record *record, uint64_t least)
{
    struct range range;
    range.start = record_number(record, UINT32_MAX);
    range.end = record_number(record, UINT32_MAX);
    record->damaged |= range.start < least || range.start >= range.end;
    return range;
}

static int take_scope(struct reader *reader, struct record *record)
{
    range_list *scope = &current_module(reader)->scope;
    struct range range = take_range(record, scope->count ? scope->items[scope->count - 1].end : 0);
    return vec_push(scope, range);
}

static int take_span(struct reader *reader, struct record *record)
{
    span_list *spans = &current_module(reader)->spans;
    struct range range = take_range(record, spans->count ? spans->items[spans->count - 1].end : 0);
    struct profile_span span = {range.start, range.end, record_number(record, INT64_MAX)};
    span.first_input = record_index(record, reader->profile->inputs.count);
    record->damaged |= span.count == 0;
    return vec_push(spans, span);
}

static int take_edge(struct reader *reader, struct record *record)
{
    struct profile_module *module = current_module(reader);
    struct profile_edge edge = {.from = record_number(record, UINT32_MAX)};
    const char *kind = record_word(record);
    while (edge.kind < EDGE_INDIRECT && strcmp(kind, profile_edge_kinds[edge.kind]) != 0)
        edge.kind++;
    edge.to_module = record_number(record, reader->profile->modules.count - 1);
    edge.to = record_number(record, UINT32_MAX);
    edge.count = record_number(record, INT64_MAX);
    edge.inputs = record_index(record, reader->profile->sets.count);
    record->damaged |=
        strcmp(kind, profile_edge_kinds[edge.kind]) != 0 || edge.count == 0 ||
        (module->edges.count &&
         profile_compare_edges(&module->edges.items[module->edges.count - 1], &edge) >= 0);
    return vec_push(&module->edges, edge);
}

static int take_record(void *context, struct record *record)
{
    static const struct {
        const char *name;
        int (*take)(struct reader *reader, struct record *record);
        bool needs_module;
    } takers[] = {
        {"span", take_span, true}, {"edge", take_edge, true}, {"scope", take_scope, true},
        {"input", take_input},     {"set", take_set},         {"module", take_module},
        {"counts", take_counts},
    };
    struct reader *reader = context;
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        if (strcmp(record->name, takers[i].name) == 0 &&
            (reader->counted || !takers[i].needs_module))
            return takers[i].take(reader, record);
    for (size_t i = 0; i < PROFILE_TOTAL_COUNT; i++) {
        if (strcmp(record->name, profile_total_names[i]) == 0) {
            profile_total_add(&reader->profile->totals, i, record_number(record, INT64_MAX));
            return 0;
        }
    }
    record->damaged = true;
    return 0;
}

int profile_parse(struct profile *profile, FILE *stream)
{
    static const struct record_format format = {KIND, VERSION, take_record};
    *profile = (struct profile){0};
    return records_parse(stream, &format, &(struct reader){profile});
}

int profile_read(struct profile *profile, const char *path)
{
    *profile = (struct profile){0};
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    char *file = text_format("%s%s", path, is_folder ? "/" PROFILE_FILE_NAME : "");
    if (!file)
        return -ERROR_MEMORY;
    FILE *stream = fopen(file, "re");
    int result = stream ? profile_parse(profile, stream) : fail(ERROR_INPUT, "%m");
    if (result < 0)
        error_set("cannot use the coverage file %s: %s%s", file, error_message(),
                  result == -ERROR_INPUT ? "; `hwcov cov` writes a new one" : "");
    if (stream)
        fclose(stream);
    profile->origin = file;
    return result;
}
