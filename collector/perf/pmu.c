#include "collector/perf/pmu.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    ATTRIBUTE_LIMIT = 4096
};

/* New memory, or NULL. */
static char *read_attribute(const char *folder, const char *middle, const char *name)
{
    char *path = text_format("%s/%s%s", folder, middle, name), *content = NULL;
    if (path && file_read(path, ATTRIBUTE_LIMIT, &content, NULL) < 0)
        content = NULL;
    free(path);
    return content;
}

bool pmu_read_number(const struct pmu *pmu, int base, uint64_t *number, const char *pattern, ...)
{
    char name[PATH_MAX];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(name, sizeof name, pattern, arguments);
    va_end(arguments);

    char *text = read_attribute(pmu->folder, "", name), *end;
    if (!text)
        return false;
    uint64_t value = strtoull(text, &end, base);
    bool valid = end != text && *text_trim(end) == '\0';
    if (valid)
        *number = value;
    free(text);
    return valid;
}

long pmu_kernel_setting(const struct pmu *pmu, const char *name, long fallback)
{
    char *text = read_attribute(pmu->root, "proc/sys/kernel/", name);
    long value = text ? strtol(text, NULL, 10) : fallback;
    free(text);
    return value;
}

bool pmu_init(struct pmu *pmu, const struct pmu_request *request, const char *name)
{
    *pmu = (struct pmu){.name = name, .root = request->root ?: ""};
    snprintf(pmu->folder, sizeof pmu->folder, "%s/sys/bus/event_source/devices/%s", pmu->root,
             name);
    uint64_t type, filters = 0;
    if (!pmu_read_number(pmu, 10, &type, "type"))
        return false;
    pmu_read_number(pmu, 10, &filters, "nr_addr_filters");
    pmu->attr.type = type;
    pmu->filter_count = MIN(filters, PMU_MAX_FILTERS);
    return true;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    if (strcmp(name, "config") == 0)
        return &attr->config;
    if (strcmp(name, "config1") == 0)
        return &attr->config1;
    return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* Spreads `value`, low bits first, over a list such as "3,8-11". */
static bool deposit(char *list, uint64_t value, __u64 *word)
{
    __u64 bits = 0;
    for (char *part; (part = strsep(&list, ","));) {
        char *end;
        unsigned long first = strtoul(part, &end, 10), last = first;
        if (*end == '-')
            last = strtoul(end + 1, &end, 10);
        if (end == part || *end || last > 63)
            return false;
        for (unsigned long bit = first; bit <= last; bit++, value >>= 1)
            bits |= (value & 1) << bit;
    }
    if (value == 0)
        *word |= bits;
    return value == 0;
}

bool pmu_set_field(struct pmu *pmu, const char *field, uint64_t value)
{
    char *text = read_attribute(pmu->folder, "format/", field);
    if (!text)
        return false;
    char *list = text_trim(text);
    __u64 *word = config_word(&pmu->attr, strsep(&list, ":"));
    bool placed = word && list && deposit(list, value, word);
    free(text);
    return placed;
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int pmu_request_init(struct pmu_request *request)
{
    const char *text = setting("HWCOV_TRACE_BUFFER");
    uint64_t size = 0;
    if (text && !text_to_number(text, &size))
        return fail(ERROR_USAGE, "HWCOV_TRACE_BUFFER is '%s', not a number of bytes", text);
    *request = (struct pmu_request){
        .sink = setting("HWCOV_SINK"), .buffer_size = size, .first_cpu = sched_getcpu()};
    request->first_cpu = MAX(request->first_cpu, 0);
    if (sched_getaffinity(0, sizeof request->cpus, &request->cpus) < 0)
        return fail_errno("cannot tell which CPUs hwcov may use (the limit is %d)", CPU_SETSIZE);
    return 0;
}

void pmu_request_take_turn(struct pmu_request *request)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int next_cpu;
    pthread_mutex_lock(&lock);
    request->first_cpu = next_cpu ?: request->first_cpu;
    next_cpu = pmu_pick_cpu(NULL, request, NULL) + 1;
    pthread_mutex_unlock(&lock);
}

int pmu_pick_cpu(const struct pmu *pmu, const struct pmu_request *request,
                 bool (*usable)(const struct pmu *pmu, int cpu))
{
    for (int i = 0; i < CPU_SETSIZE; i++) {
        int cpu = (request->first_cpu + i) % CPU_SETSIZE;
        if (CPU_ISSET(cpu, &request->cpus) && (!usable || usable(pmu, cpu)))
            return cpu;
    }
    return -1;
}

int pmu_discover_software(const struct pmu_request *request, struct pmu *pmu)
{
    *pmu = (struct pmu){.name = "the software PMU",
                        .root = "",
                        .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY},
                        .cpu = pmu_pick_cpu(NULL, request, NULL),
                        .is_traceless = true};
    return 0;
}

int pmu_explain_refusal(const struct pmu *pmu, int error)
{
    long paranoid = pmu_kernel_setting(pmu, "perf_event_paranoid", 2);
    if ((error == EACCES || error == EPERM) && paranoid > 2)
        return fail(ERROR_SYSTEM,
                    "kernel.perf_event_paranoid is %ld, which forbids all tracing without "
                    "CAP_SYS_ADMIN; run 'sudo sysctl kernel.perf_event_paranoid=2'",
                    paranoid);
    if (error == EACCES || error == EPERM || error == ENOSYS)
        return fail(ERROR_SYSTEM,
                    "perf_event_open is forbidden (%s); in a container, allow that call in its "
                    "seccomp profile or add CAP_PERFMON; a setuid or undumpable target needs "
                    "CAP_SYS_PTRACE",
                    strerror(error));
    if (error == EBUSY)
        return fail(ERROR_SYSTEM,
                    "%s is busy: another tracer has it on CPU %d, or has the whole machine, or "
                    "last-branch recording is on; stop that program (often 'perf record')",
                    pmu->name, pmu->cpu);
    return fail(ERROR_SYSTEM, "the kernel refused an event of %s on CPU %d: %s", pmu->name,
                pmu->cpu, strerror(error));
}

int pmu_open(const struct pmu *pmu, struct perf_event_attr attr, pid_t task)
{
    attr.size = sizeof attr;
    attr.disabled = attr.exclude_kernel = attr.exclude_hv = true;
    long fd = syscall(SYS_perf_event_open, &attr, task, pmu->cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? pmu_explain_refusal(pmu, errno) : (int)fd;
}
