/* What sysfs says about a trace unit, and what perf_event must be told to use it. */
#pragma once

#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>

#include "decoders/pipeline.h"

/* The most address ranges that any trace unit filters by. */
enum {
    PMU_MAX_FILTERS = 8
};

struct pmu_request {
    const char *root;   /* the folder that holds sys/ and proc/; NULL for the real ones */
    const char *sink;   /* a name in cs_etm/sinks, or NULL for the kernel's choice */
    size_t buffer_size; /* or 0 for a fair share of locked memory */
    cpu_set_t cpus;     /* where the target may run */
    int first_cpu;      /* where the search among them starts */
};

struct pmu {
    const char *name;
    const char *root;
    char folder[PATH_MAX];
    struct perf_event_attr attr; /* the type and the config words */
    int cpu;                     /* the one that is traced */
    size_t filter_count;
    bool shares_sink;  /* it serves one tracer at a time */
    bool is_traceless; /* a software event, which has records alone */
    struct trace_format format;
};

/* Each fails with ERROR_UNSUPPORTED where there is no such unit, and says what would bring it. */
typedef int (*pmu_discover)(const struct pmu_request *request, struct pmu *pmu);
int pmu_discover_pt(const struct pmu_request *request, struct pmu *pmu);
int pmu_discover_etm(const struct pmu_request *request, struct pmu *pmu);

/* Fails if the firmware's authentication signals forbid the CPU's ETM to trace. */
int pmu_check_etm_allowed(const struct pmu *pmu);
bool pmu_has_etm(const struct pmu *pmu, int cpu);
/* A software event in a trace unit's place: it shows what the perf core does, on any machine. */
int pmu_discover_software(const struct pmu_request *request, struct pmu *pmu);

/* A request for this machine, the calling thread's CPUs, HWCOV_SINK and HWCOV_TRACE_BUFFER. */
int pmu_request_init(struct pmu_request *request);
/* Starts at the CPU after that of the last such request, so that the sources of one process
 * spread out. */
void pmu_request_take_turn(struct pmu_request *request);

/* Opens a disabled event for user-mode code of `task` on the PMU's CPU. `attr` has the caller's
 * wishes. Gives the descriptor, or an error that explains the refusal. */
int pmu_open(const struct pmu *pmu, struct perf_event_attr attr, pid_t task);
/* Sets the message for the errno of a failed perf_event_open, and gives the error. */
int pmu_explain_refusal(const struct pmu *pmu, int error);

/* For the discoverers. */

/* Reads the type and the number of filters. False if there is no such PMU. */
bool pmu_init(struct pmu *pmu, const struct pmu_request *request, const char *name);
/* The number in a file of the PMU's folder; false if there is none. */
bool pmu_read_number(const struct pmu *pmu, int base, uint64_t *number, const char *pattern, ...)
    __attribute__((format(printf, 4, 5)));
/* Puts `value` in the bits of `attr` that format/FIELD names. False if it has no place there. */
bool pmu_set_field(struct pmu *pmu, const char *field, uint64_t value);
/* The first of the request's CPUs that `usable` accepts (NULL: any), or -1. */
int pmu_pick_cpu(const struct pmu *pmu, const struct pmu_request *request,
                 bool (*usable)(const struct pmu *pmu, int cpu));
/* A number in /proc/sys/kernel, or `fallback`. */
long pmu_kernel_setting(const struct pmu *pmu, const char *name, long fallback);
