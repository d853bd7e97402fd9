#include "forkserver/input/corpus.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_TIME_MS ((uint64_t)1 << 50)

static const struct {
    const char *name;
    enum corpus_part part;
} part_folders[] = {{"queue", CORPUS_QUEUE}, {"crashes", CORPUS_CRASHES}, {"hangs", CORPUS_HANGS}};

/* A folder on the way down, and what is wanted from it. */
struct visit {
    struct corpus *corpus;

    const char *path;
    struct stat status;
    unsigned parts, depth;
    enum corpus_part part; /* that this folder belongs to */
};

static bool has_entry(const char *folder, const char *name, mode_t type)
{
    char *path = text_format("%s/%s", folder, name);
    struct stat status;
    bool found = path && stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
    free(path);
    return found;
}

static bool is_instance(const char *path)
{
    return has_entry(path, "queue", S_IFDIR) &&
           (has_entry(path, "crashes", S_IFDIR) || has_entry(path, "fuzzer_stats", S_IFREG) ||
            has_entry(path, "queue/.state", S_IFDIR));
}

static bool holds_instances(const char *path, struct dirent **entries, int count)
{
    bool found = false;
    for (int i = 0; i < count && !found; i++) {
        if (entries[i]->d_type == DT_REG)
            continue;
        char *child = text_format("%s/%s", path, entries[i]->d_name);
        found = child && is_instance(child);
        free(child);
    }
    return found;
}

static int skip_unreadable(struct corpus *corpus, const char *path)
{
    log_warning_once("skipping %s: %s", path, strerror(errno));
    corpus->skipped++;
    return 0;
}

static int add_file(const struct visit *file)
{
    struct corpus *corpus = file->corpus;
    if ((uint64_t)file->status.st_size > CORPUS_MAX_INPUT_SIZE) {
        log_warning_once("skipping %s: it is larger than %zu MiB", file->path,
                         CORPUS_MAX_INPUT_SIZE / MIB);
        corpus->skipped++;
        return 0;
    }
    if (corpus->inputs.count == CORPUS_MAX_INPUTS)
        return fail(ERROR_LIMIT, "more than %d inputs; split the corpus", CORPUS_MAX_INPUTS);
    const char *time = strstr(text_base_name(file->path), ",time:");
    struct corpus_input input = {
        .path = strdup(file->path),
        .size = file->status.st_size,
        .is_timed = time != NULL,
        .time_ms = time ? strtoull(time + strlen(",time:"), NULL, 10) % MAX_TIME_MS : 0,
        .part = file->part,
    };
    int result = input.path ? vec_push(&corpus->inputs, input) : fail_memory();
    if (result < 0)
        free(input.path);
    return result;
}

static int add_folder(const struct visit *folder);

/* Gives 1 the first time. Links may lead to one folder in any number of ways. */
static int meet_folder(struct corpus *corpus, const struct stat *status)
{
    uint64_t *meetings = table_insert(&corpus->folders, status->st_dev, status->st_ino);
    return meetings ? !(*meetings)++ : -ERROR_MEMORY;
}

static int add_child(const struct visit *folder, const char *name, enum corpus_part part,
                     bool only_instances)
{
    char *path = text_format("%s/%s", folder->path, name);
    if (!path)
        return -ERROR_MEMORY;
    struct visit child = {folder->corpus, path, {0}, folder->parts, folder->depth + 1, part};
    int result = 0;
    if (only_instances && !is_instance(path))
        result = 0;
    else if (stat(path, &child.status) != 0)
        result = skip_unreadable(child.corpus, path);
    else if (S_ISREG(child.status.st_mode))
        result = add_file(&child);
    else if (S_ISDIR(child.status.st_mode) &&
             (result = meet_folder(child.corpus, &child.status)) > 0)
        result = add_folder(&child);
    free(path);
    return result;
}

/* When afl-fuzz resumes, it renames crashes and hangs to crashes.DATE and hangs.DATE. */
static enum corpus_part part_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(part_folders); i++) {
        size_t length = strlen(part_folders[i].name);
        if (strncmp(name, part_folders[i].name, length) == 0 &&
            (!name[length] || name[length] == '.'))
            return part_folders[i].part;
    }
    return 0;
}

static bool holds_afl_names(struct dirent **entries, int count)
{
    for (int i = 0; i < count; i++)
        if (text_starts_with(entries[i]->d_name, "id:"))
            return true;
    return false;
}

static int add_folder(const struct visit *folder)
{
    if (folder->depth > CORPUS_MAX_DEPTH)
        return fail(ERROR_LIMIT, "%s is more than %d folders deep; name a folder further down",
                    folder->path, CORPUS_MAX_DEPTH);
    struct dirent **entries;
    int count = scandir(folder->path, &entries, file_is_visible, alphasort);
    if (count < 0)
        return folder->depth ? skip_unreadable(folder->corpus, folder->path)
                             : fail_errno("cannot read the folder %s", folder->path);
    bool has_parts = is_instance(folder->path);
    bool is_output = !has_parts && !folder->depth && holds_instances(folder->path, entries, count);
    bool is_afl_part = folder->part || holds_afl_names(entries, count);
    int result = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        enum corpus_part part = has_parts ? part_of(name) : folder->part;
        bool is_wanted = has_parts
                             ? (part & folder->parts) && has_entry(folder->path, name, S_IFDIR)
                             : !is_afl_part || strcmp(name, "README.txt") != 0;
        if (result == 0 && is_wanted)
            result = add_child(folder, name, part, is_output);
        free(entries[i]);
    }
    free((void *)entries);
    return result;
}

static int compare_inputs(const void *left, const void *right)
{
    const struct corpus_input *a = left, *b = right;
    return COMPARE(a->time_ms, b->time_ms) ?: strcmp(a->path, b->path);
}

static int compare_paths(const void *left, const void *right)
{
    const struct corpus_input *a = left, *b = right;
    return strcmp(a->path, b->path);
}

/* AFL gives no time to an entry that it took from another instance. It was there by the time of
 * the next entry, or else by the end, so it never takes the credit from its original. */
static void date_synced_inputs(struct corpus *corpus)
{
    uint64_t end = 0;
    vec_each (input, &corpus->inputs)
        end = MAX(end, input->is_timed ? input->time_ms : 0);
    vec_sort(&corpus->inputs, compare_paths);
    const struct corpus_input *next = NULL;
    for (size_t i = corpus->inputs.count; i--;) {
        struct corpus_input *input = &corpus->inputs.items[i];
        const char *name = text_base_name(input->path);
        if (input->is_timed)
            next = input;
        else if (strstr(name, ",sync:"))
            input->time_ms = next && !strncmp(next->path, input->path, name - input->path)
                                 ? next->time_ms
                                 : end + 1;
    }
}

int corpus_add(struct corpus *corpus, const char *path, unsigned parts)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    char *trimmed = strndup(path, length);
    if (!trimmed)
        return fail_memory();
    struct visit top = {.corpus = corpus, .path = trimmed, .parts = parts};
    int result;
    if (stat(trimmed, &top.status) != 0 || access(trimmed, R_OK) != 0)
        result = fail(ERROR_INPUT, "cannot read the inputs at %s: %s", path, strerror(errno));
    else if (S_ISDIR(top.status.st_mode))
        result = meet_folder(corpus, &top.status) < 0 ? -ERROR_MEMORY : add_folder(&top);
    else if (S_ISREG(top.status.st_mode))
        result = add_file(&top);
    else
        result = fail(ERROR_INPUT, "%s is neither a file nor a folder; save it to a file", path);
    free(trimmed);
    date_synced_inputs(corpus);
    vec_sort(&corpus->inputs, compare_inputs);
    return result;
}

int corpus_exclude(struct corpus *corpus, const char *folder)
{
    struct stat status;
    return stat(folder, &status) == 0 && meet_folder(corpus, &status) < 0 ? -ERROR_MEMORY : 0;
}

void corpus_keep_shard(struct corpus *corpus, size_t index, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < corpus->inputs.count; i++) {
        if (i % count == index)
            corpus->inputs.items[kept++] = corpus->inputs.items[i];
        else
            free(corpus->inputs.items[i].path);
    }
    corpus->inputs.count = kept;
    /* So that the shards' counts add up to that of the whole. */
    if (index != 0)
        corpus->skipped = 0;
}

void corpus_finish(struct corpus *corpus)
{
    vec_each (input, &corpus->inputs)
        free(input->path);
    vec_finish(&corpus->inputs);
    table_finish(&corpus->folders);
    corpus->skipped = 0;
}
