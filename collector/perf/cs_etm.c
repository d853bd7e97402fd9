/* Discovery of CoreSight: the ETM or ETE of a CPU, and a sink for it. */
#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "collector/perf/sinks.h"

/* TRCAUTHSTATUS.NSNID, for non-invasive debug of the non-secure state. */
#define AUTHENTICATION_MASK 0xc
#define AUTHENTICATION_DISABLED 0x8

bool pmu_has_etm(const struct pmu *pmu, int cpu)
{
    char *path = text_format("%s/cpu%d", pmu->folder, cpu);
    bool found = path && access(path, F_OK) == 0;
    free(path);
    return found;
}

/* Writes as many names as fit, and gives their number. */
static int list_sinks(const struct pmu *pmu, char *names, size_t size)
{
    char *path = text_format("%s/sinks", pmu->folder);
    struct dirent **entries = NULL;
    int count = path ? scandir(path, &entries, file_is_visible, versionsort) : 0;
    names[0] = '\0';
    for (int i = 0; i < count; i++) {
        size_t used = strlen(names);
        if (used + strlen(entries[i]->d_name) + sizeof ", " <= size)
            stpcpy(stpcpy(names + used, i ? ", " : ""), entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    free(path);
    return count;
}

static int choose_sink(struct pmu *pmu, const char *sink)
{
    char names[256];
    if (list_sinks(pmu, names, sizeof names) <= 0)
        return fail(ERROR_SYSTEM,
                    "CoreSight has no sink; load coresight-trbe, or coresight-tmc with "
                    "coresight-funnel and coresight-replicator (TRBE also needs kpti=off; Debian's "
                    "6.1 has no TMC driver, its 6.12 has)");
    if (!sink)
        return 0;
    /* The kernel would take an unknown id for the default. */
    uint64_t id;
    if (strchr(sink, '/') || !pmu_read_number(pmu, 16, &id, "sinks/%s", sink))
        return fail(ERROR_USAGE, "HWCOV_SINK is '%s', which is no sink; choose from: %s", sink,
                    names);
    if (!pmu_set_field(pmu, "sinkid", id))
        return fail(ERROR_USAGE, "this kernel cannot choose a CoreSight sink; unset HWCOV_SINK");
    return 0;
}

static uint32_t read_register(const struct pmu *pmu, const char *name)
{
    uint64_t value = 0;
    pmu_read_number(pmu, 16, &value, "cpu%d/%s", pmu->cpu, name);
    return value;
}

int pmu_check_etm_allowed(const struct pmu *pmu)
{
    if ((read_register(pmu, "mgmt/trcauthstatus") & AUTHENTICATION_MASK) != AUTHENTICATION_DISABLED)
        return 0;
    return fail(ERROR_SYSTEM,
                "trace authentication is off for CPU %d, so its ETM writes nothing; enable "
                "non-invasive debug (NIDEN) in the firmware or the board's fuses",
                pmu->cpu);
}

int pmu_discover_etm(const struct pmu_request *request, struct pmu *pmu)
{
    if (!pmu_init(pmu, request, "cs_etm"))
        return fail(ERROR_UNSUPPORTED,
                    "no cs_etm PMU: it needs an Arm machine with CoreSight (virtual machines have "
                    "none); there, run 'sudo modprobe coresight-etm4x'");
    pmu->cpu = pmu_pick_cpu(pmu, request, pmu_has_etm);
    if (pmu->cpu < 0)
        return fail(ERROR_UNSUPPORTED,
                    "CoreSight has no trace unit for any CPU that hwcov may use; load "
                    "coresight-etm4x, and check that the firmware describes the ETMs (virtual "
                    "machines have none)");
    /* TRCCONFIGR stays 0, as the event asks for no option. */
    pmu->format.protocol = TRACE_ETM;
    pmu->format.etm = (struct etm_format){
        /* Kernels that number the sources in another way announce it in the ring. */
        .trctraceidr = 0x10 + 2 * pmu->cpu,
        .trcidr0 = read_register(pmu, "trcidr/trcidr0"),
        .trcidr1 = read_register(pmu, "trcidr/trcidr1"),
        .trcidr2 = read_register(pmu, "trcidr/trcidr2"),
        .trcidr8 = read_register(pmu, "trcidr/trcidr8"),
        .trcdevarch = read_register(pmu, "mgmt/trcdevarch"),
    };
    if (!pmu->format.etm.trcidr0)
        return fail(ERROR_UNSUPPORTED,
                    "the trace unit of CPU %d is older than ETMv4, which hwcov needs", pmu->cpu);
    /* The PMU advertises 8 filters whatever the unit has, and fails only when tracing starts. */
    uint64_t comparators;
    if (pmu_read_number(pmu, 16, &comparators, "cpu%d/nr_addr_cmp", pmu->cpu))
        pmu->filter_count = MIN(pmu->filter_count, comparators);
    char sink[NAME_MAX + 1];
    pmu->shares_sink = sinks_find_shared(pmu, request->sink, pmu->cpu, sink);
    return pmu_check_etm_allowed(pmu) ?: choose_sink(pmu, request->sink);
}
