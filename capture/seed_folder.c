#include "capture/seed_folder.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "abi/channel.h"
#include "base/file.h"
#include "base/text.h"

enum {
    STEM_SIZE = 64
};

static void fit_to_limits(const char *origin, message_list *messages)
{
    size_t room = INPUT_CAPACITY, count = 0;
    for (; count < MIN(messages->count, (size_t)MESSAGE_CAPACITY); count++) {
        const struct input_message *message = &messages->items[count];
        if (message->size + MESSAGE_DELIMITER_SIZE > room)
            break;
        room -= message->size + MESSAGE_DELIMITER_SIZE;
        if (memmem(message->bytes, message->size, MESSAGE_DELIMITER, MESSAGE_DELIMITER_SIZE))
            log_warning("%s has a message with " MESSAGE_DELIMITER " in it, which becomes two",
                        origin);
    }
    if (count == messages->count)
        return;
    log_warning("%s has a conversation of over %d bytes or %d messages; its input is the start",
                origin, INPUT_CAPACITY, MESSAGE_CAPACITY);
    if (!count)
        messages->items[count++].size = MIN(messages->items[0].size, room);
    messages->count = count;
}

/* With no dot, which would hide the input or give it an extension. */
static void make_stem(const char *origin, char stem[STEM_SIZE])
{
    const char *name = strcmp(origin, "-") == 0 ? "capture" : text_base_name(origin);
    const char *dot = strrchr(name, '.');
    snprintf(stem, STEM_SIZE, "%.*s",
             (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name)), name);
    for (char *letter = stem; *letter; letter++)
        if (!isalnum((uint8_t)*letter) && *letter != '-')
            *letter = '_';
}

/* 1 if the path holds the input afterwards, and 0 if it holds something else. */
static int place(const char *path, const message_bytes *input)
{
    struct stat status;
    if (lstat(path, &status) < 0) {
        int result = file_write(path, input->items, input->count);
        return result < 0 ? result : 1;
    }
    char *old = NULL;
    size_t size = 0;
    bool is_same = S_ISREG(status.st_mode) && file_read(path, INPUT_CAPACITY, &old, &size) == 0 &&
                   size == input->count && memcmp(old, input->items, size) == 0;
    free(old);
    return is_same;
}

int seed_folder_add(struct seed_folder *folder, const char *origin, message_list *messages)
{
    if (!messages->count)
        return 0;
    if (folder->origin != origin)
        folder->number = 0;
    folder->origin = origin;
    char stem[STEM_SIZE];
    make_stem(origin, stem);
    fit_to_limits(origin, messages);
    message_bytes input = {0};
    int result = folder->inputs ? 0 : file_make_folder(folder->path);
    result = result ?: messages_join(messages->items, messages->count, &input);
    while (result == 0) {
        char *path = text_format("%s/%s-%04zu", folder->path, stem, ++folder->number);
        result = path ? place(path, &input) : -ERROR_MEMORY;
        free(path);
    }
    vec_finish(&input);
    folder->inputs++;
    folder->messages += messages->count;
    return MIN(result, 0);
}
