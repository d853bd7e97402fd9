#include "collector/perf/sinks.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/table.h"
#include "base/text.h"

/* Funnels and replicators between a source and a sink. */
#define MAX_DEPTH 16

struct search {
    const struct pmu *pmu;
    char *name;
    int rank; /* of that sink; 0 if there is none yet */
};

static bool is_per_cpu(const char *sink)
{
    return text_starts_with(sink, "trbe");
}

static bool is_sink(const struct pmu *pmu, const char *name)
{
    return pmu_read_number(pmu, 16, &(uint64_t){0}, "sinks/%s", name);
}

/* The kernel prefers an ETR to a sink with a buffer of its own, and then the nearest. */
static void consider(struct search *search, const char *name, int depth)
{
    int rank = (text_starts_with(name, "tmc_etr") ? 2 : 1) * (MAX_DEPTH + 1) - depth;
    if (rank <= search->rank || is_per_cpu(name) || !is_sink(search->pmu, name))
        return;
    search->rank = rank;
    snprintf(search->name, NAME_MAX + 1, "%s", name);
}

/* Considers the devices that match, and all that their outputs lead to. */
// NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH
static void visit(struct search *search, const char *folder, const char *pattern, int depth)
{
    char *whole = text_format("%s/%s", folder, pattern);
    glob_t found = {0};
    if (whole && depth <= MAX_DEPTH)
        glob(whole, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *device = realpath(found.gl_pathv[i], NULL);
        if (device) {
            consider(search, text_base_name(device), depth);
            visit(search, device, "connections/out:*", depth + 1);
        }
        free(device);
    }
    globfree(&found);
    free(whole);
}

bool sinks_find_shared(const struct pmu *pmu, const char *wanted, int cpu, char name[NAME_MAX + 1])
{
    if (wanted) {
        snprintf(name, NAME_MAX + 1, "%s", wanted);
        return !is_per_cpu(wanted);
    }
    snprintf(name, NAME_MAX + 1, "trbe%d", cpu);
    if (is_sink(pmu, name))
        return false;
    char source[sizeof "cpu-2147483648"];
    snprintf(source, sizeof source, "cpu%d", cpu);
    struct search search = {pmu, name};
    visit(&search, pmu->folder, source, 0);
    if (!search.rank)
        visit(&search, pmu->folder, "sinks/*", 0);
    return search.rank;
}

static bool may_trace(const struct pmu *pmu, const struct pmu_request *request, int cpu)
{
    return CPU_ISSET(cpu, &request->cpus) && pmu_has_etm(pmu, cpu);
}

/* The kernel tells of a rival only when both trace at the same moment, and then fails either. So
 * the users of hwcov agree by a lock on the sink's file, which all can open. */
static bool lock_sink(const struct pmu *pmu, const char *name, int cpu, struct source_seat *seat)
{
    char *path = text_format("%s/sinks/%s", pmu->folder, name);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    free(path);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    *seat = (struct source_seat){.is_held = true, .fd = fd, .cpu = cpu};
    return true;
}

bool sinks_take_seat(const struct pmu_request *request, struct source_seat *seat)
{
    struct pmu pmu;
    if (pmu_discover_etm(request, &pmu) < 0)
        return true;
    for (int i = 0; i < CPU_SETSIZE; i++) {
        int cpu = (pmu.cpu + i) % CPU_SETSIZE;
        char name[NAME_MAX + 1];
        if (may_trace(&pmu, request, cpu) && (!sinks_find_shared(&pmu, request->sink, cpu, name) ||
                                              lock_sink(&pmu, name, cpu, seat)))
            return true;
    }
    return false;
}

size_t sinks_count_seats(const struct pmu_request *request)
{
    struct pmu pmu;
    if (pmu_discover_etm(request, &pmu) < 0)
        return SIZE_MAX;
    struct table sinks = {0};
    bool is_shared = true;
    for (int cpu = 0; cpu < CPU_SETSIZE && is_shared; cpu++) {
        char name[NAME_MAX + 1];
        if (may_trace(&pmu, request, cpu) &&
            (is_shared = sinks_find_shared(&pmu, request->sink, cpu, name)))
            table_insert(&sinks, XXH3_64bits(name, strlen(name)), 0);
    }
    size_t count = is_shared ? MAX(sinks.count, 1) : SIZE_MAX;
    table_finish(&sinks);
    return count;
}
