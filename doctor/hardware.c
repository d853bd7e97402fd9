#include "doctor/hardware.h"

#include "collector/perf/trial.h"

static const char *caveat(const struct trial *trial)
{
    uint64_t has_regions;
    if (trial->outcome.filters_refused)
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
