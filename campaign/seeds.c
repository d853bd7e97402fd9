#include "campaign/seeds.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "forkserver/input/name.h"

#define HASH_LABEL ",hash:"
#define MADE_UP_SEED "Any bytes will do for a start: 0123456789"

enum shelf {
    SHELF_QUEUE,
    SHELF_CRASHES,
    SHELF_HANGS,
    SHELF_COUNT,
};

static const char *const shelf_names[] = {"queue", "crashes", "hangs"};

struct importer {
    const struct seeds_options *options;
    char *shelves[SHELF_COUNT];
    size_t filed[SHELF_COUNT], failed, passed;
    struct table hashes; /* of what is filed, with its shelf */
    const char *name;    /* of the seed at hand, or NULL */
    uint64_t empty_map;  /* the hash of the map for no input */
    bool has_edges, reads_input, heeds_input;
    int last_status;
    uint64_t slowest_ms; /* of the seeds that passed */
};

/* What a kill has left of a copy. Only the content tells it from a seed with such a name. */
static bool is_torn(const char *shelf, const char *name, uint64_t hash)
{
    char *path = strstr(name, FILE_PARTIAL_MARK) ? text_format("%s/%s", shelf, name) : NULL;
    struct file_view file = {0};
    bool differs =
        path && file_view_init(&file, path) == 0 && XXH3_64bits(file.bytes, file.size) != hash;
    file_view_finish(&file);
    free(path);
    return differs;
}

static int open_shelf(struct importer *importer, enum shelf shelf)
{
    char *path =
        text_format("%s/" SEEDS_FOLDER "/%s", importer->options->folder, shelf_names[shelf]);
    importer->shelves[shelf] = path;
    int result = path ? file_make_folder(path) : -ERROR_MEMORY;
    DIR *folder = result < 0 ? NULL : opendir(path);
    if (!folder)
        return result ?: fail_errno("cannot read %s", path);
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        const char *label = strstr(entry->d_name, HASH_LABEL);
        if (!label)
            continue;
        uint64_t hash = strtoull(label + strlen(HASH_LABEL), NULL, 16);
        if (is_torn(path, entry->d_name, hash)) {
            unlinkat(dirfd(folder), entry->d_name, 0);
            continue;
        }
        importer->filed[shelf]++;
        result = table_set(&importer->hashes, hash, shelf, 1);
    }
    closedir(folder);
    return result;
}

static int file_seed(struct importer *importer, enum shelf shelf, const char *bytes, size_t size)
{
    uint64_t hash = XXH3_64bits(bytes, size);
    if (table_find(&importer->hashes, hash, shelf))
        return 0;
    /* afl-fuzz takes up only names that start with the next id, and then keeps them. */
    const char *name = importer->name;
    char *path =
        text_format("%s/id:%06zu,time:0" HASH_LABEL "%016" PRIx64 "%s%s", importer->shelves[shelf],
                    importer->filed[shelf]++, hash, name ? ",orig:" : "", name ?: "");
    int result = path ? file_write(path, bytes, size) : -ERROR_MEMORY;
    free(path);
    return result ?: table_set(&importer->hashes, hash, shelf, 1);
}

static int run(struct importer *importer, const char *bytes, size_t size, struct run_result *result,
               uint64_t *map_hash)
{
    const struct seeds_options *options = importer->options;
    int status = runner_run(options->runner, bytes, size, options->timeout_ms, result);
    if (options->cancelled && *options->cancelled)
        return fail(ERROR_TARGET, "interrupted before fuzzing began");
    if (status < 0)
        return status;
    size_t map_size = numbering_layout(runner_numbering(options->runner))->size;
    *map_hash = XXH3_64bits(result->map, map_size);
    for (size_t slot = NUMBERING_RESERVED; slot < map_size && !importer->has_edges; slot++)
        importer->has_edges = result->map[slot];
    return 0;
}

static int check_steadiness(struct importer *importer, const char *bytes, size_t size,
                            uint64_t first_map)
{
    struct run_result again;
    uint64_t map;
    int result = run(importer, bytes, size, &again, &map);
    if (result == 0 && map != first_map)
        log_warning("one seed gave two different maps, so stability will be low; threads, or state "
                    "kept in files, can cause that, and --exclude leaves such code out");
    return result;
}

static int import_bytes(struct importer *importer, const char *bytes, size_t size)
{
    struct run_result result;
    uint64_t map;
    uint64_t start = clock_now();
    int status = run(importer, bytes, size, &result, &map);
    uint64_t elapsed_ms = (clock_now() - start) / MILLISECOND;
    if (status < 0)
        return status;
    importer->last_status = result.status;
    importer->reads_input |= result.read_input;
    importer->heeds_input |= map != importer->empty_map;
    if (result.timed_out || WIFSIGNALED(result.status) ||
        target_exit_is_crash(importer->options->target, result.status)) {
        importer->failed++;
        return file_seed(importer, result.timed_out ? SHELF_HANGS : SHELF_CRASHES, bytes, size);
    }
    importer->slowest_ms = MAX(importer->slowest_ms, elapsed_ms);
    if (!importer->passed++)
        status = check_steadiness(importer, bytes, size, map);
    return status ?: file_seed(importer, SHELF_QUEUE, bytes, size);
}

static int import_file(struct importer *importer, const char *path)
{
    char *bytes;
    size_t size;
    int result = file_read(path, CORPUS_MAX_INPUT_SIZE, &bytes, &size);
    if (result < 0)
        return result;
    importer->name = input_own_name(path);
    result = size ? import_bytes(importer, bytes, size) : 0;
    free(bytes);
    return result;
}

static int judge_seeds(const struct importer *importer)
{
    const struct seeds_options *options = importer->options;
    const char *advice = importer->reads_input ? NULL : runner_socket_advice(options->runner);
    if (advice && !importer->filed[SHELF_QUEUE])
        return fail(ERROR_INPUT, "no seed is read: %s", advice);
    if (!importer->filed[SHELF_QUEUE] && importer->failed)
        return fail(ERROR_INPUT,
                    "every seed crashes or runs past %" PRIu64 " ms; add one that the "
                    "program handles, or raise --timeout. `hwcov triage -i %s` tells how they fail",
                    options->timeout_ms, options->folder);
    if (!importer->filed[SHELF_QUEUE])
        return fail(ERROR_INPUT,
                    "there are no seeds; give -i a folder with a file that is not empty");
    if (!importer->has_edges && runner_source(options->runner) != SOURCE_NONE)
        return fail(ERROR_TARGET, "the program takes no edge in scope; check --module, --range and "
                                  "--exclude with `hwcov doctor`");
    if (importer->failed)
        log_warning("seeds that crash or hang: %zu; they are set aside for `hwcov triage`",
                    importer->failed);
    if (advice)
        log_warning("no seed is read: %s", advice);
    else if (importer->passed && !importer->reads_input)
        runner_warn_of_unread_input(options->target);
    else if (importer->passed && !importer->heeds_input)
        log_warning("every seed takes the same edges as no input at all (exit code %d); check the "
                    "program's arguments, and --module",
                    WEXITSTATUS(importer->last_status));
    return 0;
}

int seeds_import(const struct seeds_options *options, const struct corpus *corpus,
                 uint64_t *slowest_ms)
{
    struct corpus filed = {0};
    struct importer importer = {options};
    struct run_result empty;
    int result = run(&importer, "", 0, &empty, &importer.empty_map);
    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        result = result ?: open_shelf(&importer, shelf);
    if (result == 0 && !corpus->inputs.count) {
        result = corpus_add(&filed, importer.shelves[SHELF_QUEUE], 0);
        corpus = &filed;
    }
    vec_each (input, &corpus->inputs)
        result = result ?: import_file(&importer, input->path);
    if (result == 0 && !corpus->inputs.count && options->target->call) {
        log_info("starting from a made-up seed; samples given with -i get much further");
        result = import_bytes(&importer, MADE_UP_SEED, strlen(MADE_UP_SEED));
    }
    result = result ?: judge_seeds(&importer);
    for (enum shelf shelf = 0; shelf < SHELF_COUNT; shelf++)
        free(importer.shelves[shelf]);
    table_finish(&importer.hashes);
    corpus_finish(&filed);
    *slowest_ms = importer.slowest_ms;
    return result;
}
