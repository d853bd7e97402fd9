#include "forkserver/history.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

enum {
    KEPT_CAPACITY = 16 << 10
};

static void drop_oldest(struct history *history)
{
    history_input *oldest = &history->inputs[history->first++ % HISTORY_LENGTH];
    history->bytes -= oldest->count;
    if (oldest->capacity > KEPT_CAPACITY)
        vec_finish(oldest);
}

int history_add(struct history *history, const void *input, size_t size)
{
    while (history->first < history->count && (history->count - history->first == HISTORY_LENGTH ||
                                               history->bytes + size > HISTORY_BYTES))
        drop_oldest(history);
    history_input *slot = &history->inputs[history->count % HISTORY_LENGTH];
    int result = vec_reserve(slot, size + 1);
    if (result < 0)
        return result;
    memcpy(slot->items, input, size);
    slot->count = size;
    history->bytes += size;
    history->count++;
    return 0;
}

void history_clear(struct history *history)
{
    while (history->first < history->count)
        drop_oldest(history);
    history->first = history->count = 0;
}

void history_finish(struct history *history)
{
    for (size_t i = 0; i < HISTORY_LENGTH; i++)
        vec_finish(&history->inputs[i]);
}

int history_save(const struct history *history, const char *parent, int signal, char **folder)
{
    int result = file_make_folder(parent);
    if (result < 0 || !(*folder = text_format("%s/sig%02d-XXXXXX", parent, signal)))
        return result ?: -ERROR_MEMORY;
    if (!mkdtemp(*folder))
        return fail_errno("cannot create a folder in %s", parent);
    for (uint64_t run = history->first; result == 0 && run < history->count; run++) {
        char *path =
            text_format("%s/%09lu%s", *folder, run, run + 1 == history->count ? "-crash" : "");
        const history_input *input = &history->inputs[run % HISTORY_LENGTH];
        result = path ? file_write(path, input->items, input->count) : -ERROR_MEMORY;
        free(path);
    }
    return result;
}
