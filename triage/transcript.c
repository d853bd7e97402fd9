#include "triage/transcript.h"

#include <string.h>

#include "base/document.h"
#include "base/plain.h"

#define FROM_PEER "peer"
#define FROM_PROGRAM "program"

enum {
    STORED_STEPS = 256,
    STORED_BYTES = 2048, /* of each */
    BRIEF_STEPS = 16,
    BRIEF_COLUMNS = 76,
};

/* As in a C string, since line ends and backslashes matter to a protocol. */
static json_t *bytes_to_json(const message_bytes *bytes, size_t offset, size_t size)
{
    static const char *const escapes[UINT8_MAX + 1] = {
        ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r", ['\\'] = "\\\\"};
    char text[STORED_BYTES * (sizeof "\\xNN" - 1) + 1], *end = text;
    for (size_t i = 0; i < MIN(size, (size_t)STORED_BYTES); i++) {
        uint8_t byte = bytes->items[offset + i];
        if (escapes[byte])
            end = stpcpy(end, escapes[byte]);
        else if (byte < ' ' || byte > '~')
            end += sprintf(end, "\\x%02x", byte);
        else
            *end++ = (char)byte;
    }
    return json_stringn(text, end - text);
}

json_t *transcript_to_json(const struct socket_exchange *exchange)
{
    size_t count = exchange->steps.count, skipped = count - MIN(count, (size_t)STORED_STEPS);
    json_t *steps = json_array();
    for (size_t i = skipped; i < count; i++) {
        const struct exchange_step *step = &exchange->steps.items[i];
        // clang-format off
        steps = document_push(steps, json_pack("{ss so* sI so}",
            "from", step->is_reply ? FROM_PROGRAM : FROM_PEER,
            "message", step->is_reply ? NULL : json_integer(step->message),
            "size", (json_int_t)step->size,
            "text", bytes_to_json(&exchange->bytes, step->offset, step->size)));
        // clang-format on
    }
    return json_pack("{so sI}", "exchange", steps, "exchange_skipped", (json_int_t)skipped);
}

bool transcript_is_in(const json_t *record)
{
    return json_array_size(json_object_get(record, "exchange"));
}

static void write_step(FILE *stream, const json_t *step, size_t columns)
{
    const char *text = document_text(step, "text");
    json_int_t size = document_number(step, "size");
    fputs(strcmp(document_text(step, "from"), FROM_PEER) == 0 ? "    > " : "    < ", stream);
    plain_write(stream, text, strnlen(text, columns), false);
    if (strlen(text) > columns || size > STORED_BYTES)
        fprintf(stream, "... (%" JSON_INTEGER_FORMAT " bytes)", size);
    fputs(size ? "\n" : "(empty)\n", stream);
}

void transcript_write(FILE *stream, const json_t *record, bool is_brief)
{
    const json_t *steps = json_object_get(record, "exchange");
    size_t count = json_array_size(steps);
    size_t first = is_brief ? count - MIN(count, (size_t)BRIEF_STEPS) : 0;
    size_t skipped = first + (size_t)document_number(record, "exchange_skipped");
    if (skipped)
        fprintf(stream, "    (%zu earlier)\n", skipped);
    for (size_t i = first; i < count; i++)
        write_step(stream, json_array_get(steps, i), is_brief ? BRIEF_COLUMNS : PTRDIFF_MAX);
}
