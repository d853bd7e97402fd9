/* A program may vary from run to run, or only from start to start, as with the addresses that it
 * gets, or with its number of CPUs. So the hardware is blamed only if every run under `soft` agrees
 * through many starts, and every start under the hardware has a run that does not. */
#include "forkserver/contest/dispute.h"

#include "base/file.h"
#include "base/text.h"

/* With these, a program that varies at any rate gets the hardware blamed in under 0.2% of tries. */
enum {
    SOFT_STARTS = 6,
    HARDWARE_STARTS = 3,
    RUNS_A_START = 4,
};

/* Gives 1 at the first run that does not have the map. */
static int find_other_map(struct side *side, const struct bout *bout, uint64_t map_hash)
{
    int result = 0;
    for (int i = 0; i < RUNS_A_START && result == 0; i++)
        result = side_run(side, bout) ?: side->map_hash != map_hash;
    return result;
}

static int try_start(const struct side *model, bool is_pinned, const struct bout *bout,
                     uint64_t map_hash)
{
    struct side side = side_copy(model);
    side.is_pinned = is_pinned;
    int result = find_other_map(&side, bout, map_hash);
    side_finish(&side);
    return result;
}

enum blame dispute_settle(const struct side *soft, const struct side *hardware,
                          const struct bout *bout)
{
    for (int i = 0; i < SOFT_STARTS; i++)
        if (try_start(soft, i % 2 == 0, bout, soft->map_hash) != 0)
            return BLAME_PROGRAM;
    for (int i = 0; i < HARDWARE_STARTS; i++)
        if (try_start(hardware, false, bout, soft->map_hash) != 1)
            return BLAME_NOBODY;
    return BLAME_HARDWARE;
}

static int save(const char *folder, const char *name, const void *bytes, size_t size)
{
    char *path = text_format("%s/%s", folder, name);
    int result = path ? file_write(path, bytes, size) : -ERROR_MEMORY;
    free(path);
    return result;
}

static int save_map(const char *folder, const char *name, const struct side *side)
{
    return save(folder, name, side->result.map, runner_map_size(side->runner));
}

int dispute_record(const struct side *soft, const struct side *hardware, const struct bout *bout,
                   char folder[PATH_MAX])
{
    const char *parent = getenv("TMPDIR");
    snprintf(folder, PATH_MAX, "%s/hwcov-difference-XXXXXX", parent && *parent ? parent : P_tmpdir);
    if (!mkdtemp(folder))
        return fail_errno("cannot create %s", folder);
    /* A recorded run starts at the entry point. */
    struct side reference = side_copy(soft), recorded = side_copy(hardware);
    reference.target.start = recorded.target.start = START_KIND_ENTRY;
    recorded.options.record_folder = folder;
    int result = side_run(&reference, bout) ?: find_other_map(&recorded, bout, reference.map_hash);
    result = MIN(result, 0) ?: runner_save_recording(recorded.runner);
    result = result ?: save(folder, "input", bout->input, bout->size);
    result = result ?: save_map(folder, "soft.map", &reference);
    result = result ?: save_map(folder, "hardware.map", &recorded);
    side_finish(&reference);
    side_finish(&recorded);
    return result;
}
