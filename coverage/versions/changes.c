#include "coverage/versions/changes.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/search.h"
#include "base/text.h"
#include "coverage/profile/records.h"
#include "coverage/versions/versions.h"

#define KIND "hwcov-changes"

enum {
    VERSION = 1
};

static int compare_code(const void *left, const void *right)
{
    const struct changed_code *a = left, *b = right;
    return COMPARE(a->module, b->module) ?: COMPARE(a->start, b->start);
}

/* Sorts the list, and joins what touches. */
static void settle(struct changes *changes)
{
    vec_sort(&changes->list, compare_code);
    size_t kept = 0;
    vec_each (code, &changes->list) {
        struct changed_code *last = kept ? &changes->list.items[kept - 1] : NULL;
        if (last && last->module == code->module && last->end >= code->start)
            last->end = MAX(last->end, code->end);
        else
            changes->list.items[kept++] = *code;
    }
    changes->list.count = kept;
}

int changes_add(struct changes *changes, const struct versions *versions)
{
    int result = 0;
    vec_each (diff, &versions->diffs) {
        const struct module_analysis *module = (*diff)->sides[VERSION_NEW].module;
        vec_each (block, &module->blocks)
            if (result == 0 && (*diff)->is_changed[block - module->blocks.items])
                result = vec_push(&changes->list, (struct changed_code){module->module->identity,
                                                                        block->start, block->end});
    }
    settle(changes);
    return result;
}

static int take_record(void *context, struct record *record)
{
    struct changes *changes = context;
    record->damaged |= strcmp(record->name, "code") != 0;
    struct changed_code code = {record_number(record, UINT64_MAX)};
    code.start = record_number(record, UINT32_MAX);
    code.end = record_number(record, UINT32_MAX);
    record->damaged |= code.start >= code.end;
    return vec_push(&changes->list, code);
}

int changes_parse(struct changes *changes, FILE *stream)
{
    static const struct record_format format = {KIND, VERSION, take_record};
    int result = records_parse(stream, &format, changes);
    settle(changes);
    return result;
}

int changes_read(struct changes *changes, const char *folder)
{
    char *path = text_format("%s/" CHANGES_FILE_NAME, folder);
    if (!path)
        return -ERROR_MEMORY;
    FILE *stream = fopen(path, "re");
    int result = stream ? changes_parse(changes, stream) : 0;
    if (result < 0)
        error_set("cannot use %s: %s; remove it, and give --changed-from again", path,
                  error_message());
    else if (!stream && errno != ENOENT && errno != ENOTDIR)
        result = fail_errno("cannot open %s", path);
    if (stream)
        fclose(stream);
    free(path);
    return result;
}

static int write_file(const struct changes *changes, const char *path)
{
    struct record_writer writer;
    int result = record_writer_init(&writer, path, KIND, VERSION);
    if (result < 0)
        return result;
    vec_each (code, &changes->list)
        record_write(&writer, "code 0x%016" PRIx64 " 0x%" PRIx32 " 0x%" PRIx32, code->module,
                     code->start, code->end);
    return record_writer_commit(&writer);
}

int changes_write(const struct changes *changes, const char *folder)
{
    char *path = text_format("%s/" CHANGES_FILE_NAME, folder);
    int result = path ? 0 : -ERROR_MEMORY;
    if (path && changes->list.count)
        result = write_file(changes, path);
    else if (path)
        unlink(path);
    free(path);
    return result;
}

void changes_finish(struct changes *changes)
{
    vec_finish(&changes->list);
}

void changes_mark(const struct changes *changes, struct analysis *analysis)
{
    vec_each (module, &analysis->modules) {
        vec_each (code, &changes->list) {
            if (code->module != module->module->identity)
                continue;
            for (size_t i = vec_partition(&module->blocks, block, block->end <= code->start);
                 i < module->blocks.count && module->blocks.items[i].start < code->end; i++)
                module->blocks.items[i].is_changed = true;
        }
    }
}
