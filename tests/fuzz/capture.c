/* Any bytes as one of AFLNet's files, and as captured frames: a byte for the link type and the
 * options, and then each frame after a byte with its size. libpcap reads the files around them. */
#include <string.h>

#include "capture/aflnet.h"
#include "capture/services.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_frames(const uint8_t *bytes, size_t size, struct capture *capture)
{
    capture->wants_replies = bytes[0] & 0x80;
    capture_begin_file(capture, "fuzzed");
    for (size_t at = 1; at < size; at += 1 + bytes[at]) {
        /* A block of its own, so that a read past its end is seen. */
        size_t length = MIN(bytes[at], size - at - 1);
        uint8_t *frame = malloc(length + !length);
        if (!frame)
            return;
        memcpy(frame, bytes + at + 1, length);
        capture_add(capture, (bytes[0] & 0x7f) % LINK_KIND_COUNT, (struct payload){frame, length});
        free(frame);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct capture capture = {0};
    message_bytes stream = {0}, input = {0};
    message_list messages = {0};
    aflnet_split("fuzzed", bytes, size, &messages);
    messages_join(messages.items, messages.count, &input);
    if (size)
        read_frames(bytes, size, &capture);
    services_choose(&capture, "fuzzed");
    vec_each (conversation, &capture.conversations)
        if (flow_messages(capture_input_flow(&capture, conversation), &stream, &messages) >= 0)
            messages_join(messages.items, messages.count, &input);
    capture_finish(&capture);
    vec_finish(&stream);
    vec_finish(&input);
    vec_finish(&messages);
    return 0;
}
