#include "forkserver/input/messages.h"

#include <string.h>

int messages_split(const void *input, size_t size, message_list *messages)
{
    const uint8_t *bytes = input;
    int result = 0;
    messages->count = 0;
    for (size_t at = 0; result == 0 && at < size;) {
        const uint8_t *end =
            memmem(bytes + at, size - at, MESSAGE_DELIMITER, MESSAGE_DELIMITER_SIZE);
        struct input_message message = {bytes + at, end ? (size_t)(end - bytes) - at : size - at};
        result = vec_push(messages, message);
        at += message.size + MESSAGE_DELIMITER_SIZE;
    }
    return result;
}

int message_bytes_add(message_bytes *to, const void *bytes, size_t size)
{
    int result = vec_reserve(to, to->count + size);
    if (result < 0 || !size)
        return result;
    memcpy(to->items + to->count, bytes, size);
    to->count += size;
    return 0;
}

int messages_join(const struct input_message *messages, size_t count, message_bytes *input)
{
    int result = 0;
    input->count = 0;
    for (size_t i = 0; result == 0 && i < count; i++) {
        result = message_bytes_add(input, messages[i].bytes, messages[i].size);
        if (result == 0 && (i + 1 < count || !messages[i].size))
            result = message_bytes_add(input, MESSAGE_DELIMITER, MESSAGE_DELIMITER_SIZE);
    }
    return result;
}
