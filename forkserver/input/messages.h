/* With --socket, an input is a sequence of messages with a delimiter between them. A delimiter at
 * the very end begins no further message, so an empty input has none. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

#define MESSAGE_DELIMITER "-=^..^=-"
#define MESSAGE_DELIMITER_SIZE (sizeof MESSAGE_DELIMITER - 1)

struct input_message {
    const uint8_t *bytes; /* borrowed */
    size_t size;
};

typedef VEC(struct input_message) message_list;
typedef VEC(uint8_t) message_bytes;

/* Replaces the list's content. The messages point into `input`. */
int messages_split(const void *input, size_t size, message_list *messages);
/* Replaces the content of `input`, which must not hold the messages. Splitting it gives them back,
 * unless one has a delimiter in it. */
int messages_join(const struct input_message *messages, size_t count, message_bytes *input);
/* Adds bytes to the end. */
int message_bytes_add(message_bytes *to, const void *bytes, size_t size);
