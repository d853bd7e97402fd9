#include "base/document.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int document_parse(const char *text, size_t size, const char *path, int version, json_t **document)
{
    size_t skipped = size >= 3 && memcmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    json_error_t error;
    errno = 0;
    *document = json_loadb(text + skipped, size - skipped, JSON_REJECT_DUPLICATES, &error);
    if (!*document && errno == ENOMEM)
        return fail(ERROR_MEMORY, "out of memory while reading %s; raise the memory limit", path);
    if (!*document && size >= 2 && (!text[0] || !text[1] || (uint8_t)text[0] >= 0xfe))
        return fail(ERROR_INPUT, "%s is not in UTF-8; save it so", path);
    if (!*document)
        return fail(ERROR_INPUT, "%s, line %d: %s; repair the file", path, error.line, error.text);
    if (document_number(*document, "version") == version)
        return 0;
    json_decref(*document);
    *document = NULL;
    return fail(ERROR_INPUT,
                "%s is not of version %d; its \"version\" must be that number. Repair it, or use "
                "the hwcov that wrote it",
                path, version);
}

int document_read(const char *path, int version, json_t **document)
{
    *document = NULL;
    struct stat status;
    if (stat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return 0;
    struct file_view file;
    int result = file_view_init(&file, path);
    if (result == 0 && file.size > DOCUMENT_MAX_SIZE)
        result = fail(ERROR_LIMIT, "%s is larger than the limit of %zu MiB; restore or shorten it",
                      path, DOCUMENT_MAX_SIZE / MIB);
    if (result == 0)
        result = document_parse((const char *)file.bytes ?: "", file.size, path, version, document);
    file_view_finish(&file);
    return result ?: 1;
}

int document_write(const char *path, const json_t *document)
{
    size_t size = json_dumpb(document, NULL, 0, JSON_INDENT(2));
    if (!size)
        return fail_memory();
    if (size >= DOCUMENT_MAX_SIZE)
        return fail(ERROR_LIMIT,
                    "%s would pass the limit of %zu MiB; split the inputs among stores", path,
                    DOCUMENT_MAX_SIZE / MIB);
    struct file_output output;
    int result = file_output_init(&output, path);
    if (result == 0 && json_dumpf(document, output.stream, JSON_INDENT(2)) < 0)
        result = file_fail_to_write(path);
    if (result == 0) {
        fputc('\n', output.stream);
        result = file_output_commit(&output);
    }
    file_output_finish(&output);
    return result;
}

void document_print(FILE *stream, const json_t *document)
{
    json_dumpf(document, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    fputc('\n', stream);
}

static int write_chunk(const char *chunk, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++) {
        if (chunk[i] == '<')
            fputs("\\u003c", stream);
        else
            fputc_unlocked(chunk[i], stream);
    }
    return 0;
}

int document_dump(FILE *stream, json_t *value)
{
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6);
    int status = json_dump_callback(value, write_chunk, stream, flags);
    json_decref(value);
    return status == 0 ? 0 : fail_memory();
}

json_t *document_push(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *document_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *document_hex(uint64_t number)
{
    return json_sprintf("0x%" PRIx64, number);
}

json_t *document_hash(uint64_t hash)
{
    return json_sprintf("%016" PRIx64, hash);
}

json_t *document_date(time_t date)
{
    struct tm parts = {0};
    char text[64] = "";
    if (gmtime_r(&date, &parts))
        strftime(text, sizeof text, "%FT%TZ", &parts);
    return json_string(text);
}

const char *document_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

json_int_t document_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool document_is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}
