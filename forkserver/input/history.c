#include "forkserver/input/history.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"

#define CRASH_MARK "-crash"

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

const history_input *history_at(const struct history *history, uint64_t run)
{
    return &history->inputs[run % HISTORY_LENGTH];
}

int history_save(const struct history *history, const char *parent, int signal, char **folder)
{
    const history_input *crash = history_at(history, history->count - 1);
    *folder = text_format("%s/sig%02d-%016" PRIx64, parent, signal,
                          (uint64_t)XXH3_64bits(crash->items, crash->count));
    if (!*folder)
        return -ERROR_MEMORY;
    /* One way to this crash is enough, and two would mix. */
    if (access(*folder, F_OK) == 0)
        return 0;
    int result = file_make_folder(*folder);
    for (uint64_t run = history->first; result == 0 && run < history->count; run++) {
        char *path = text_format("%s/%09" PRIu64 "%s", *folder, run,
                                 run + 1 == history->count ? CRASH_MARK : "");
        const history_input *input = history_at(history, run);
        result = path ? file_write(path, input->items, input->count) : -ERROR_MEMORY;
        free(path);
    }
    return result;
}

int history_add_file(struct history *history, const char *folder, const char *name)
{
    char *path = text_format("%s/%s", folder, name), *bytes = NULL;
    size_t size = 0;
    int result = path ? file_read(path, HISTORY_BYTES, &bytes, &size) : -ERROR_MEMORY;
    result = result ?: history_add(history, bytes, size);
    free(bytes);
    free(path);
    return result;
}

static bool ends_with(const struct history *history, const void *input, size_t size)
{
    const history_input *last = history_at(history, history->count - 1);
    return last->count == size && (!size || memcmp(last->items, input, size) == 0);
}

/* 1 if the folder's last input is this one. */
static int load_folder(struct history *history, const char *folder, const void *input, size_t size)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, file_is_visible, alphasort);
    int result = count > 0 ? history_add_file(history, folder, entries[count - 1]->d_name) : 0;
    bool matches = count > 0 && result == 0 && ends_with(history, input, size);
    history_clear(history);
    for (int i = 0; i < count; i++) {
        if (matches && result == 0)
            result = history_add_file(history, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return result ?: matches;
}

int history_load(struct history *history, const char *instance_folder, const void *input,
                 size_t size)
{
    char parent[PATH_MAX], hash[32];
    snprintf(parent, sizeof parent, "%s/" HISTORY_FOLDER, instance_folder);
    snprintf(hash, sizeof hash, "%016" PRIx64, (uint64_t)XXH3_64bits(input, size));
    DIR *folders = opendir(parent);
    if (!folders)
        return 0;
    int found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(folders));) {
        /* A name that ends in no hash leaves it to the content. */
        const char *label = strchr(entry->d_name, '-');
        if (!label || (strlen(label + 1) == strlen(hash) && strcmp(label + 1, hash) != 0))
            continue;
        char *folder = text_format("%s/%s", parent, entry->d_name);
        found = folder ? load_folder(history, folder, input, size) : -ERROR_MEMORY;
        free(folder);
    }
    closedir(folders);
    return found;
}
