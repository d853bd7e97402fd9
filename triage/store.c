#include "triage/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/text.h"
#include "forkserver/input/corpus.h"

#define RECORD_NAME "crash.json"
#define INDEX_NAME "store.json"
#define HISTORY_NAME "history"
#define WORK_NAME ".work" /* files and buckets that are not yet whole */

/* What users edit must not be misread. A ticket's number is as good as its text. */
static int check_edits(json_t *record, const char *path)
{
    static const char *const texts[] = {"status", "ticket", "description"};
    if (json_is_integer(json_object_get(record, "ticket")))
        json_object_set_new(
            record, "ticket",
            json_sprintf("%" JSON_INTEGER_FORMAT, document_number(record, "ticket")));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const json_t *value = json_object_get(record, texts[i]);
        if (value && !json_is_string(value) && !json_is_null(value))
            return fail(ERROR_INPUT, "%s: \"%s\" must be text in quotes", path, texts[i]);
    }
    json_int_t timeout_ms = document_number(record, "timeout_ms");
    if (json_object_get(record, "timeout_ms") &&
        (timeout_ms < 1 || timeout_ms > CORPUS_MAX_TIMEOUT_MS))
        return fail(ERROR_INPUT, "%s: \"timeout_ms\" must be a whole number from 1 to %d", path,
                    CORPUS_MAX_TIMEOUT_MS);
    return 0;
}

int store_take_record(struct bucket *bucket, json_t *record, const char *path)
{
    int result = check_edits(record, path);
    if (result == 0 &&
        !signature_from_json(json_object_get(record, "signature"), &bucket->signature))
        result = fail(ERROR_INPUT, "%s has no signature; restore it, or remove the bucket", path);
    json_decref(result < 0 ? record : bucket->record);
    if (result < 0)
        return result;
    bucket->record = record;
    snprintf(bucket->input_name, sizeof bucket->input_name, INPUT_STEM "%s",
             document_text(record, "extension"));
    return 0;
}

/* 0 if the folder is no bucket. */
static int read_record(const struct store *store, struct bucket *bucket)
{
    char *path = text_format("%s/%s/" RECORD_NAME, store->path, bucket->name);
    json_t *record;
    int result = path ? document_read(path, STORE_VERSION, &record) : -ERROR_MEMORY;
    if (result > 0)
        result = store_take_record(bucket, record, path) ?: 1;
    free(path);
    return result;
}

static void destroy_bucket(struct bucket *bucket)
{
    if (!bucket)
        return;
    json_decref(bucket->record);
    free(bucket->name);
    free(bucket);
}

static int list_bucket(struct store *store, struct bucket *bucket)
{
    if (store->buckets.count == STORE_MAX_BUCKETS)
        return fail(ERROR_LIMIT, "%s has more than %d buckets; split it", store->path,
                    STORE_MAX_BUCKETS);
    return vec_push(&store->buckets, bucket);
}

static int load_bucket(struct store *store, const char *name)
{
    struct bucket *bucket = calloc(1, sizeof *bucket);
    int result =
        bucket && (bucket->name = strdup(name)) ? read_record(store, bucket) : fail_memory();
    if (result > 0)
        result = list_bucket(store, bucket) ?: 1;
    if (result <= 0)
        destroy_bucket(bucket);
    return MIN(result, 0);
}

static int load_buckets(struct store *store)
{
    DIR *folder = opendir(store->path);
    if (!folder)
        return fail(ERROR_INPUT, "cannot open the store %s: %m", store->path);
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            result = load_bucket(store, entry->d_name);
    closedir(folder);
    store_sort(store);
    return result;
}

/* 0 if there is none. */
static int load_index(struct store *store)
{
    char *path = text_format("%s/" INDEX_NAME, store->path);
    json_t *index = NULL;
    int result = path ? document_read(path, STORE_VERSION, &index) : -ERROR_MEMORY;
    json_t *list = json_object_get(index, "unreproduced");
    store->unreproduced = json_is_array(list) ? json_incref(list) : json_array();
    json_decref(index);
    free(path);
    return result;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *position)
{
    return remove(path);
}

static void remove_work(const struct store *store)
{
    char *path = text_format("%s/" WORK_NAME, store->path);
    if (path)
        nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(path);
}

static int lock_store(struct store *store)
{
    int fd = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail(ERROR_INPUT, "cannot open the store %s: %m", store->path);
    /* Some network file systems lock no folders; that must not stop the work. */
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        close(fd);
        return fail(ERROR_INPUT, "another hwcov is changing %s; wait for it to end", store->path);
    }
    store->lock_fd = fd;
    return 0;
}

int store_init(struct store *store, const char *path, enum store_use use)
{
    *store = (struct store){strdup(path), -1, PTHREAD_MUTEX_INITIALIZER};
    if (!store->path)
        return fail_memory();
    int result = use == STORE_CREATE ? file_make_folder(path) : 0;
    if (result == 0 && use != STORE_READ)
        result = lock_store(store);
    result = result ?: load_buckets(store);
    result = result ?: load_index(store);
    if (result != 0 || store->buckets.count)
        return MIN(result, 0);
    if (use != STORE_CREATE)
        return fail(ERROR_INPUT, "%s is not a crash store; `hwcov triage` makes one", path);
    return store_save(store);
}

void store_finish(struct store *store)
{
    if (store->path && store->lock_fd >= 0) {
        remove_work(store);
        close(store->lock_fd);
    }
    vec_each (bucket, &store->buckets)
        destroy_bucket(*bucket);
    vec_finish(&store->buckets);
    json_decref(store->unreproduced);
    free(store->path);
    *store = (struct store){0};
}

static int compare_buckets(const void *left, const void *right)
{
    const struct bucket *const *a = left, *const *b = right;
    return strcmp((*a)->name, (*b)->name);
}

void store_sort(struct store *store)
{
    vec_sort(&store->buckets, compare_buckets);
}

int store_find(const struct store *store, const char *name, struct bucket **found)
{
    size_t count = 0;
    vec_each (bucket, &store->buckets) {
        if (!*name || !strcasestr((*bucket)->name, name))
            continue;
        *found = *bucket;
        if (strcmp((*bucket)->name, name) == 0)
            return 0;
        count++;
    }
    if (count == 1)
        return 0;
    return fail(ERROR_USAGE, "%zu buckets match '%s'; `hwcov triage -o %s` lists their names",
                count, name, store->path);
}

/* Gives a new, empty folder. */
static int make_work_folder(const struct store *store, char **folder)
{
    *folder = text_format("%s/" WORK_NAME "/XXXXXX", store->path);
    if (!*folder)
        return -ERROR_MEMORY;
    char *slash = strrchr(*folder, '/');
    *slash = '\0';
    int result = file_make_folder(*folder);
    *slash = '/';
    if (result == 0 && !mkdtemp(*folder))
        result = fail_errno("cannot write in %s", store->path);
    return result;
}

/* What a file is to hold: one of the two. */
struct content {
    const json_t *document;
    const struct testcase *input;
};

static int write_in(const char *folder, const char *name, struct content content)
{
    char *path = text_format("%s/%s", folder, name);
    if (!path)
        return -ERROR_MEMORY;
    int result = content.input ? file_write(path, content.input->bytes, content.input->size)
                               : document_write(path, content.document);
    free(path);
    return result;
}

static int write_history(const char *work, const struct history *history)
{
    if (!history)
        return 0;
    char *folder = text_format("%s/" HISTORY_NAME, work);
    int result = folder ? file_make_folder(folder) : -ERROR_MEMORY;
    for (uint64_t run = history->first; run < history->count && result == 0; run++) {
        const history_input *input = history_at(history, run);
        char name[sizeof "18446744073709551615"];
        snprintf(name, sizeof name, "%04" PRIu64, run - history->first);
        result =
            write_in(folder, name,
                     (struct content){.input = &(struct testcase){input->items, input->count}});
    }
    free(folder);
    return result;
}

/* By way of the work folder, so that a kill leaves nothing half-written among the buckets. */
static int replace_file(const struct store *store, const char *folder, const char *name,
                        struct content content)
{
    char *work = NULL;
    int result = make_work_folder(store, &work) ?: write_in(work, name, content);
    char *from = result < 0 ? NULL : text_format("%s/%s", work, name);
    char *to = text_format("%s/%s/%s", store->path, folder, name);
    if (result == 0 && (!from || !to || rename(from, to) < 0))
        result = fail_errno("cannot write %s/%s/%s", store->path, folder, name);
    free(to);
    free(from);
    free(work);
    return result;
}

/* After another build, a different fault may lie at the offsets that named an old bucket. */
static int publish(struct store *store, const char *work, struct bucket *bucket)
{
    char name[SIGNATURE_NAME_SIZE];
    signature_name(&bucket->signature, name);
    for (unsigned number = 1;; number++) {
        free(bucket->name);
        bucket->name = number == 1 ? strdup(name) : text_format("%s-%u", name, number);
        char *path = bucket->name ? text_format("%s/%s", store->path, bucket->name) : NULL;
        if (!path)
            return fail_memory();
        int cause = rename(work, path) == 0 ? 0 : errno;
        free(path);
        errno = cause;
        if (cause != ENOTEMPTY && cause != EEXIST && cause != ENOTDIR)
            return cause ? fail_errno("cannot add a bucket to %s", store->path) : 0;
    }
}

int store_add(struct store *store, json_t *record, const struct testcase *input,
              struct bucket **added)
{
    struct bucket *bucket = calloc(1, sizeof *bucket);
    if (!bucket) {
        json_decref(record);
        return fail_memory();
    }
    char *work = NULL;
    int result = store_take_record(bucket, record, store->path);
    result = result ?: make_work_folder(store, &work);
    result = result ?: write_in(work, "original", (struct content){.input = input});
    result = result ?: write_in(work, "input", (struct content){.input = input});
    result = result ?: write_history(work, input->history);
    result = result ?: write_in(work, RECORD_NAME, (struct content){record});
    pthread_mutex_lock(&store->lock);
    result = result ?: publish(store, work, bucket);
    result = result ?: list_bucket(store, bucket);
    pthread_mutex_unlock(&store->lock);
    if (result < 0)
        destroy_bucket(bucket);
    else
        *added = bucket;
    free(work);
    return result;
}

int store_update(const struct store *store, struct bucket *bucket, json_t *changes)
{
    int result = changes ? read_record(store, bucket) : fail_memory();
    if (result == 0)
        result =
            fail(ERROR_INPUT, "%s/%s has gone; run the command again", store->path, bucket->name);
    if (result > 0) {
        json_t *record = bucket->record, *summary = json_object_get(changes, "summary");
        if (summary &&
            strcmp(document_text(record, "description"), document_text(record, "summary")) == 0)
            json_object_set(record, "description", summary);
        json_object_update(record, changes);
        result = replace_file(store, bucket->name, RECORD_NAME, (struct content){record});
    }
    json_decref(changes);
    return result;
}

static int read_earlier_run(const struct store *store, const struct bucket *bucket, json_int_t run,
                            struct history *history)
{
    char *name = text_format("%s/" HISTORY_NAME "/%04" JSON_INTEGER_FORMAT, bucket->name, run);
    int result = name ? history_add_file(history, store->path, name) : -ERROR_MEMORY;
    free(name);
    return result;
}

int store_read_input(const struct store *store, const struct bucket *bucket,
                     struct stored_input *input)
{
    json_int_t earlier_runs = document_number(bucket->record, "earlier_runs");
    json_int_t date = document_number(bucket->record, "clock_date");
    *input = (struct stored_input){{
        .timeout_ms = document_number(bucket->record, "timeout_ms") ?: EXAMINER_DEFAULT_TIMEOUT_MS,
        .name = bucket->input_name,
        .history = earlier_runs > 0 ? &input->history : NULL,
        .date = date > 0 && date <= TARGET_LAST_DATE ? date : TARGET_FIRST_DATE,
    }};
    char *path = text_format("%s/%s/input", store->path, bucket->name);
    int result = path ? file_read(path, CORPUS_MAX_INPUT_SIZE, &input->bytes, &input->testcase.size)
                      : -ERROR_MEMORY;
    free(path);
    input->testcase.bytes = (uint8_t *)input->bytes;
    for (json_int_t run = 0; run < earlier_runs && result == 0; run++)
        result = read_earlier_run(store, bucket, run, &input->history);
    return result;
}

void stored_input_finish(struct stored_input *input)
{
    free(input->bytes);
    history_finish(&input->history);
}

int store_write_input(const struct store *store, const struct bucket *bucket,
                      const struct testcase *input)
{
    return replace_file(store, bucket->name, "input", (struct content){.input = input});
}

int store_save(const struct store *store)
{
    json_t *index =
        json_pack("{si sO}", "version", STORE_VERSION, "unreproduced", store->unreproduced);
    int result = replace_file(store, ".", INDEX_NAME, (struct content){index});
    json_decref(index);
    return result;
}
