#include "cli/doctor_hardware.h"

#include <inttypes.h>
#include <unistd.h>

#include "collector/perf/selftest.h"
#include "collector/perf/trial.h"

#define RECORDING "hwcov-selftest"

static const char *caveat(const struct trial *trial)
{
    uint64_t has_regions;
    if (trial->filters_refused)
        return "; this kernel refuses the filters, so all code is traced: Linux 5.18 takes them";
    if (trial->pmu.filter_count == 0)
        return "; without filters all code is traced, which is slower to decode";
    if (pmu_read_number(&trial->pmu, 16, &has_regions, "caps/topa_multiple_entries") &&
        !has_regions)
        return "; this processor may lose trace each time an eighth of the buffer fills";
    return "";
}

const char *doctor_describe_hardware(enum source_kind kind)
{
    static char text[256];
    struct trial trial;
    if ((kind != SOURCE_PT && kind != SOURCE_ETM) ||
        trial_run(kind == SOURCE_PT ? pmu_discover_pt : pmu_discover_etm, &trial) < 0)
        return NULL;
    snprintf(text, sizeof text, "%s on CPU %d, %zu address filters, a buffer of %zu KiB%s",
             trial.pmu.name, trial.pmu.cpu, trial.pmu.filter_count, trial.buffer_size / KIB,
             caveat(&trial));
    return text;
}

static void print_case(void *stream, const struct selftest_case *outcome)
{
    fprintf(stream, "ok  %s: %" PRIu64 " decisions", outcome->name, outcome->decisions);
    if (outcome->gaps)
        fprintf(stream, ", and %" PRIu64 " gaps that the sink reported", outcome->gaps);
    fputc('\n', stream);
    fflush(stream);
}

int doctor_selftest(enum source_kind kind, FILE *stream)
{
    /* An earlier recording may be the only one of a rare fault. */
    char folder[64] = RECORDING;
    for (unsigned number = 2; access(folder, F_OK) == 0; number++)
        snprintf(folder, sizeof folder, RECORDING "-%u", number);
    int result = selftest_run(kind, folder, print_case, stream);
    if (result == 0)
        fprintf(stream, "The self-test passed. Its recording is in %s.\n", folder);
    return result;
}
