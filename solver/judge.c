#include "solver/judge.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define MEMORY_LIMIT (2 * GIB)
#define NAME_START "id:"

enum {
    CHECKED_SLOWDOWN = 4
};

static int open_shelf(struct shelf *shelf, const char *folder)
{
    *shelf = (struct shelf){folder};
    if (!folder)
        return 0;
    DIR *files = opendir(folder);
    if (!files)
        return fail_errno("cannot read %s", folder);
    for (const struct dirent *file; (file = readdir(files));)
        if (text_starts_with(file->d_name, NAME_START))
            shelf->next =
                MAX(shelf->next, strtoull(file->d_name + strlen(NAME_START), NULL, 10) + 1);
    closedir(files);
    return 0;
}

int judge_init(struct judge *judge, const struct target *target,
               const struct solver_options *options)
{
    *judge = (struct judge){target};
    struct runner_options plain = {target, .exact = true, .memory_limit = MEMORY_LIMIT};
    int result = open_shelf(&judge->finds, options->find_folder);
    result = result ?: open_shelf(&judge->faults, options->fault_folder);
    return result ?: runner_create(&plain, &judge->runner);
}

void judge_finish(struct judge *judge)
{
    runner_destroy(judge->runner);
    runner_destroy(judge->checker);
    table_finish(&judge->reached);
    table_finish(&judge->reached_by_faults);
}

static uint64_t count_range(uint64_t count)
{
    static const uint64_t least[] = {2, 3, 4, 8, 16, 32, 128};
    unsigned range = 0;
    while (range < COUNT_OF(least) && count >= least[range])
        range++;
    return UINT64_C(1) << range;
}

static int note_edges(struct table *reached, struct judgement *judgement)
{
    vec_each (edge, &judgement->run.edges->edges) {
        uint64_t way = edge->kind == EDGE_INDIRECT ? site_key(edge->to) : edge->kind;
        uint64_t *ranges = table_insert(reached, site_key(edge->from), way);
        if (!ranges)
            return -ERROR_MEMORY;
        if (!(*ranges & count_range(edge->count)))
            judgement->novelty = MAX(judgement->novelty, *ranges ? NOVELTY_COUNT : NOVELTY_EDGE);
        *ranges |= count_range(edge->count);
    }
    return 0;
}

static int run_in(const struct judge *judge, struct runner *runner, const void *input, size_t size,
                  uint64_t timeout_ms, struct judgement *judgement)
{
    *judgement = (struct judgement){0};
    uint64_t start = clock_now();
    int result = runner_run(runner, input, size, timeout_ms, &judgement->run);
    if (result < 0)
        return result;
    int status = judgement->run.status;
    judgement->nanoseconds = clock_now() - start;
    judgement->timed_out = judgement->run.timed_out;
    judgement->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    judgement->has_failed =
        run_has_failed(judge->target, &judgement->run) && !judgement->run.was_crowded;
    return 0;
}

int judge_peek(struct judge *judge, const void *input, size_t size, uint64_t timeout_ms,
               struct judgement *judgement)
{
    int result = run_in(judge, judge->runner, input, size, timeout_ms, judgement);
    if (result < 0)
        return result;
    vec_each (edge, &judgement->run.edges->edges)
        judgement->length += edge->count;
    return 0;
}

int judge_run(struct judge *judge, const void *input, size_t size, uint64_t timeout_ms,
              struct judgement *judgement)
{
    int result = judge_peek(judge, input, size, timeout_ms, judgement);
    if (result < 0 || judgement->timed_out)
        return result;
    return note_edges(judgement->has_failed ? &judge->reached_by_faults : &judge->reached,
                      judgement);
}

static void start_checker(struct judge *judge)
{
    judge->checked_target = target_with_checks(judge->target);
    struct runner_options checked = {&judge->checked_target, .memory_limit = MEMORY_LIMIT};
    judge->lacks_checker = runner_create(&checked, &judge->checker) < 0;
    if (judge->lacks_checker) {
        judge->checker = NULL;
        log_info("only faults that crash are found: %s", error_message());
    }
}

int judge_check(struct judge *judge, const void *input, size_t size, uint64_t timeout_ms,
                struct judgement *judgement)
{
    if (!judge->checker && !judge->lacks_checker)
        start_checker(judge);
    return run_in(judge, judge->checker ?: judge->runner, input, size,
                  timeout_ms * (judge->checker ? CHECKED_SLOWDOWN : 1), judgement);
}

bool judge_has_seen(const struct judge *judge, struct edge_end site, bool is_taken)
{
    enum edge_kind way = is_taken ? EDGE_TAKEN : EDGE_NOT_TAKEN;
    return table_find(&judge->reached, site_key(site), way) ||
           table_find(&judge->reached_by_faults, site_key(site), way);
}

uint64_t judge_count(const struct edge_set *edges, struct edge_end site, bool is_taken)
{
    uint64_t count = 0;
    vec_each (edge, &edges->edges)
        if (edge->from.offset == site.offset && site_key(edge->from) == site_key(site) &&
            edge->kind == (is_taken ? EDGE_TAKEN : EDGE_NOT_TAKEN))
            count += edge->count;
    return count;
}

static char *name_file(const struct judge *judge, const struct shelf *shelf, struct edge_end site,
                       const struct judgement *judgement)
{
    char signal[sizeof ",sig:-2147483648"] = "";
    if (judgement->has_failed)
        snprintf(signal, sizeof signal, ",sig:%02d", judgement->signal);
    const char *extension = strchr(judge->target->input_name ?: "", '.');
    return text_format("%s/" NAME_START "%06" PRIu64 "%s,at:0x%" PRIx64 "%.32s", shelf->folder,
                       shelf->next, signal, site.offset, extension ?: "");
}

int judge_save(struct judge *judge, const void *input, size_t size, struct edge_end site,
               const struct judgement *judgement, char **path)
{
    bool is_apart = judgement->has_failed && judge->faults.folder != judge->finds.folder;
    struct shelf *shelf = is_apart ? &judge->faults : &judge->finds;
    if (!shelf->folder)
        return 0;
    /* Under a hidden name, as afl-fuzz may look at any moment. */
    char *hidden = text_format("%s/.new", shelf->folder);
    char *name = name_file(judge, shelf, site, judgement);
    int result = hidden && name ? file_write(hidden, input, size) : -ERROR_MEMORY;
    if (result == 0 && rename(hidden, name) < 0)
        result = file_fail_to_write(name);
    shelf->next += result == 0;
    free(hidden);
    if (path && result == 0)
        *path = name;
    else
        free(name);
    return result;
}
