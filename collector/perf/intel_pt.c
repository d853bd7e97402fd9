/* Discovery of Intel PT. */
#include <string.h>

#include "base/text.h"
#include "collector/perf/pmu.h"

struct processor {
    bool is_intel, is_guest, has_pt;
    struct pt_format identity;
};

static void read_field(struct processor *processor, const char *key, char *value)
{
    unsigned long number = strtoul(value, NULL, 10);
    if (strcmp(key, "vendor_id") == 0)
        processor->is_intel = strcmp(value, "GenuineIntel") == 0;
    else if (strcmp(key, "cpu family") == 0)
        processor->identity.family = number;
    else if (strcmp(key, "model") == 0)
        processor->identity.model = number;
    else if (strcmp(key, "stepping") == 0)
        processor->identity.stepping = number;
    else if (strcmp(key, "flags") == 0)
        for (const char *flag; (flag = strsep(&value, " "));) {
            processor->is_guest |= strcmp(flag, "hypervisor") == 0;
            processor->has_pt |= strcmp(flag, "intel_pt") == 0;
        }
}

/* The first processor stands for all: the kernel does the same for PT's capabilities. */
static struct processor read_processor(const char *root)
{
    struct processor processor = {0};
    char *path = text_format("%s/proc/cpuinfo", root), *line = NULL;
    FILE *stream = path ? fopen(path, "re") : NULL;
    size_t capacity = 0;
    while (stream && getline(&line, &capacity, stream) > 1) {
        char *value = line, *key = strsep(&value, ":");
        if (value)
            read_field(&processor, text_trim(key), text_trim(value));
    }
    if (stream)
        fclose(stream);
    free(line);
    free(path);
    return processor;
}

static const char *why_absent(const struct processor *processor)
{
    if (processor->has_pt)
        return "the processor has Intel PT but the kernel does not drive it; boot one with "
               "CONFIG_PERF_EVENTS and CONFIG_CPU_SUP_INTEL, and mount /sys";
    if (!processor->is_intel)
        return "this is not an Intel processor; PT needs a Broadwell or later";
    if (processor->is_guest)
        return "this is a virtual machine, and hypervisors do not pass Intel PT on; run on the "
               "host, or on a bare-metal instance";
    return "this processor lacks Intel PT; it needs a Broadwell or later, with processor trace "
           "enabled in the firmware";
}

int pmu_discover_pt(const struct pmu_request *request, struct pmu *pmu)
{
    bool present = pmu_init(pmu, request, "intel_pt");
    struct processor processor = read_processor(pmu->root);
    if (!present)
        return fail(ERROR_UNSUPPORTED, "no intel_pt PMU: %s", why_absent(&processor));
    pmu->cpu = pmu_pick_cpu(pmu, request, NULL);
    pmu->format.protocol = TRACE_PT;
    if (processor.is_intel)
        pmu->format.pt = processor.identity;
    /* With the "pt" bit clear the driver turns branch tracing on by itself. */
    pmu->format.pt.no_return_compression = pmu_set_field(pmu, "noretcomp", 1);
    uint64_t can_filter;
    if (pmu_read_number(pmu, 16, &can_filter, "caps/ip_filtering") && !can_filter)
        pmu->filter_count = 0;
    return 0;
}
