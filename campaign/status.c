#include "campaign/status.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "forkserver/afl/screening.h"
#include "forkserver/afl/status.h"
#include "solver/solver.h"

enum {
    TEXT_SIZE = 4096,
    ACTIVE_SECONDS = 90, /* older versions of afl-fuzz write their figures once a minute */
};

/* What afl-fuzz says of one instance. */
struct figures {
    double runs, speed, edges, queue, stability;
    time_t written;
};

/* Reads the start of a file, or its end. Gives the time of its last change; 0 if it is missing. */
static time_t read_part(int folder, const char *name, bool from_end, char text[TEXT_SIZE])
{
    struct stat status = {0};
    ssize_t size = 0;
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && fstat(fd, &status) == 0)
        size =
            pread(fd, text, TEXT_SIZE - 1, from_end ? MAX(status.st_size - (TEXT_SIZE - 1), 0) : 0);
    text[MAX(size, 0)] = '\0';
    if (fd >= 0)
        close(fd);
    return status.st_mtime;
}

/* afl-fuzz can write "inf" or "nan" in its first moments. */
static double to_figure(const char *text)
{
    double figure = text ? strtod(text, NULL) : 0;
    return figure >= 0 && figure < 1e18 ? figure : 0;
}

/* `key` is a line feed, a name and a space. */
static double stats_value(const char *stats, const char *key)
{
    const char *line = strstr(stats, key), *colon = line ? strchr(line, ':') : NULL;
    return to_figure(colon ? colon + 1 : NULL);
}

static double plot_value(const char *header, const char *row, const char *column)
{
    const char *name = strstr(header, column);
    for (; name && row && header < name; header++)
        if (*header == ',' && (row = strchr(row, ',')))
            row++;
    return to_figure(name ? row : NULL);
}

/* In older versions of afl-fuzz, the plot is fresher, once their first minute is over. */
static void read_plot(int folder, struct figures *figures)
{
    char header[TEXT_SIZE], rows[TEXT_SIZE];
    read_part(folder, "plot_data", false, header);
    header[strcspn(header, "\n")] = '\0';
    time_t written = read_part(folder, "plot_data", true, rows);
    char *end = strrchr(rows, '\n');
    if (!end)
        return;
    *end = '\0';
    const char *row = strrchr(rows, '\n');
    if (plot_value(header, row, "total_execs") <= figures->runs)
        return;
    figures->runs = plot_value(header, row, "total_execs");
    figures->speed = plot_value(header, row, "execs_per_sec");
    figures->edges = plot_value(header, row, "edges_found");
    figures->queue = plot_value(header, row, "corpus_count");
    figures->written = written;
}

static void read_figures(int folder, struct figures *figures)
{
    char stats[TEXT_SIZE];
    figures->written = read_part(folder, "fuzzer_stats", false, stats);
    figures->runs = stats_value(stats, "\nexecs_done ");
    figures->speed =
        stats_value(stats, "\nexecs_ps_last_min ") ?: stats_value(stats, "\nexecs_per_sec ");
    figures->edges = stats_value(stats, "\nedges_found ");
    figures->queue = stats_value(stats, "\ncorpus_count ");
    figures->stability = stats_value(stats, "\nstability ");
    read_plot(folder, figures);
}

static void copy_word(char word[STATUS_WORD_SIZE], const json_t *json, bool replace)
{
    const char *text = json_string_value(json) ?: "";
    if (replace || !*word)
        snprintf(word, STATUS_WORD_SIZE, "%.*s", (int)strspn(text, "abcdefghijklmnopqrstuvwxyz-"),
                 text);
}

/* What `hwcov afl` writes each second. It counts its runs from its own start. */
static void add_own_status(int folder, bool is_main, struct figures *figures,
                           struct campaign_status *status)
{
    char text[TEXT_SIZE];
    time_t written = read_part(folder, AFL_STATUS_NAME, false, text);
    json_t *own = json_loads(text, 0, NULL);
    if (!own)
        return;
    if (written >= figures->written && json_object_get(own, "speed"))
        figures->speed = json_number_value(json_object_get(own, "speed"));
    figures->written = MAX(figures->written, written);
    figures->runs = MAX(figures->runs, json_number_value(json_object_get(own, "runs")));
    status->lost_runs += json_integer_value(json_object_get(own, "lost_runs"));
    status->checked_runs += json_integer_value(json_object_get(own, "checked_runs"));
    copy_word(status->source, json_object_get(own, "source"), is_main);
    copy_word(status->reset, json_object_get(own, "reset"), is_main);
    json_decref(own);
}

static DIR *open_child(DIR *parent, const char *name)
{
    int fd = name[0] == '.' ? -1 : openat(dirfd(parent), name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder && fd >= 0)
        close(fd);
    return folder;
}

/* Those with `mark` in their names. Also in NAME.DATE, where afl-fuzz moves them when it resumes.
 */
static uint64_t count_finds(DIR *instance, const char *name, const char *mark)
{
    uint64_t count = 0;
    rewinddir(instance);
    for (const struct dirent *entry; (entry = readdir(instance));) {
        DIR *finds =
            text_starts_with(entry->d_name, name) ? open_child(instance, entry->d_name) : NULL;
        if (!finds)
            continue;
        for (const struct dirent *find; (find = readdir(finds));)
            count += text_starts_with(find->d_name, "id") && strstr(find->d_name, mark);
        closedir(finds);
    }
    return count;
}

static void add_solver(DIR *instance, struct campaign_status *status)
{
    status->has_solver = true;
    status->solver_finds = count_finds(instance, "queue", "");
    status->solver_crashes = count_finds(instance, "crashes", "");
}

static void add_instance(DIR *instance, const char *name, void *sum)
{
    struct campaign_status *status = sum;
    status->crashes += count_finds(instance, "crashes", "");
    status->hangs += count_finds(instance, "hangs", "");
    status->checked_crashes += count_finds(instance, SCREENING_FOLDER, "");
    if (strcmp(name, SOLVER_FOLDER) == 0)
        add_solver(instance, status);
    if (strcmp(name, "main") == 0)
        status->solver_imports = count_finds(instance, "queue", "sync:" SOLVER_FOLDER);
    struct figures figures;
    read_figures(dirfd(instance), &figures);
    add_own_status(dirfd(instance), strcmp(name, "main") == 0, &figures, status);
    if (!figures.written)
        return;
    bool is_active = time(NULL) - figures.written < ACTIVE_SECONDS;
    status->instances++;
    status->active += is_active;
    status->runs += (uint64_t)figures.runs;
    status->speed += is_active ? figures.speed : 0;
    if (figures.stability > 0 && (status->stability == 0 || figures.stability < status->stability))
        status->stability = figures.stability;
    /* Compare coverage fills slots that are no edges. */
    if (!text_starts_with(name, "compcov")) {
        status->edges = MAX(status->edges, (uint64_t)figures.edges);
        status->queue = MAX(status->queue, (uint64_t)figures.queue);
    }
}

static int read_instances(const char *folder, void (*add)(DIR *, const char *, void *), void *sum)
{
    DIR *campaign = opendir(folder);
    if (!campaign)
        return fail(ERROR_INPUT, "cannot read the campaign %s: %m", folder);
    for (const struct dirent *entry; (entry = readdir(campaign));) {
        DIR *instance = open_child(campaign, entry->d_name);
        if (instance) {
            add(instance, entry->d_name, sum);
            closedir(instance);
        }
    }
    closedir(campaign);
    return 0;
}

int campaign_status_read(const char *folder, struct campaign_status *status)
{
    *status = (struct campaign_status){0};
    return read_instances(folder, add_instance, status);
}

/* afl-fuzz's own count of edges lags by up to a minute, but its names tell at once. */
static void add_progress(DIR *instance, UNUSED const char *name, void *sum)
{
    struct campaign_progress *progress = sum;
    char stats[TEXT_SIZE];
    progress->discoveries += count_finds(instance, "queue", ",+cov");
    progress->crashes += count_finds(instance, "crashes", "");
    progress->last_update += read_part(dirfd(instance), "fuzzer_stats", false, stats);
}

int campaign_progress_read(const char *folder, struct campaign_progress *progress)
{
    *progress = (struct campaign_progress){0};
    return read_instances(folder, add_progress, progress);
}
