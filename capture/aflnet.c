#include "capture/aflnet.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"

#define LINE_END "\r\n"
#define BLANK_LINE "\r\n\r\n"
#define LENGTH_HEADER "\r\nContent-Length:"

static int split_by_lengths(const char *path, const uint8_t *bytes, size_t size,
                            message_list *messages)
{
    int result = 0;
    for (size_t at = 0; result == 0 && at < size;) {
        uint32_t length = 0;
        memcpy(&length, bytes + at, MIN(sizeof length, size - at));
        if (!at && length > AFLNET_MAX_SIZE)
            return fail(ERROR_INPUT,
                        "%s has neither a length before each message nor lines that end in CR LF; "
                        "give AFLNet's replayable-queue/*, or a capture with --from pcap",
                        path);
        if (sizeof length + length > size - at)
            return fail(ERROR_INPUT,
                        "%s is cut short, or is not one of AFLNet's replayable files. It has %zu "
                        "whole message%s in its first %zu bytes, and then only %zu of %zu bytes",
                        path, messages->count, messages->count == 1 ? "" : "s", at, size - at,
                        sizeof length + length);
        result = vec_push(messages, (struct input_message){bytes + at + sizeof length, length});
        at += sizeof length + length;
    }
    return result;
}

/* Up to the end of the first `mark`, or all. */
static size_t length_through(const uint8_t *bytes, size_t size, const char *mark)
{
    const uint8_t *found = memmem(bytes, size, mark, strlen(mark));
    return found ? (size_t)(found - bytes) + strlen(mark) : size;
}

/* Requests in the manner of HTTP have headers, and perhaps a body. Any other is a line. */
static size_t request_length(const uint8_t *bytes, size_t size)
{
    static const char *const versions[] = {" HTTP/", " RTSP/", " SIP/"};
    size_t line = length_through(bytes, size, LINE_END);
    bool has_headers = false;
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        has_headers |= length_through(bytes, line, versions[i]) < line;
    if (!has_headers)
        return line;
    size_t head = length_through(bytes, size, BLANK_LINE), body = 0, at = 0;
    while (at + strlen(LENGTH_HEADER) < head &&
           strncasecmp((const char *)bytes + at, LENGTH_HEADER, strlen(LENGTH_HEADER)) != 0)
        at++;
    for (at += strlen(LENGTH_HEADER); at < head && (bytes[at] == ' ' || isdigit(bytes[at])); at++)
        if (bytes[at] != ' ')
            body = MIN(body * 10 + (bytes[at] - '0'), size);
    return MIN(head + body, size);
}

/* No message is so long that the last byte of its length is printable. */
static bool is_text(const uint8_t *bytes, size_t size)
{
    size_t line = length_through(bytes, size, LINE_END);
    if (line < sizeof(uint32_t) || memcmp(bytes + line - 2, LINE_END, 2) != 0)
        return false;
    for (size_t i = 0; i < line - 2; i++)
        if (bytes[i] < ' ' && bytes[i] != '\t')
            return false;
    return true;
}

int aflnet_split(const char *path, const uint8_t *bytes, size_t size, message_list *messages)
{
    messages->count = 0;
    if (!size)
        return fail(ERROR_INPUT, "%s is empty, and so has no message; leave it out", path);
    if (!is_text(bytes, size))
        return split_by_lengths(path, bytes, size, messages);
    int result = 0;
    for (size_t at = 0, length; result == 0 && at < size; at += length) {
        length = request_length(bytes + at, size - at);
        result = vec_push(messages, (struct input_message){bytes + at, length});
    }
    return result;
}
