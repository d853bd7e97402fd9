#include "collector/perf/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/shared_memory.h"

/* Room for a thousand context switches; the reader is woken at half of it. */
#define RECORDS_SIZE (64 * KIB)
#define LARGEST_RECORD 128
#define DEFAULT_MLOCK_KB 516

static size_t page_size(void)
{
    return sysconf(_SC_PAGESIZE);
}

static size_t records_mapping_size(void)
{
    return page_size() + MAX(RECORDS_SIZE, page_size());
}

/* TRBE needs two pages. */
static size_t smallest_size(void)
{
    return MAX(RING_MIN_SIZE, 2 * page_size());
}

size_t ring_fair_size(uint64_t user_limit, uint64_t process_limit, size_t cpus)
{
    uint64_t budget = user_limit + MIN(process_limit / cpus, RING_MAX_SIZE);
    size_t size = RING_DEFAULT_SIZE;
    while (size > smallest_size() && size + records_mapping_size() > budget)
        size /= 2;
    return size;
}

static uint64_t user_limit(const struct pmu *pmu)
{
    return pmu_kernel_setting(pmu, "perf_event_mlock_kb", DEFAULT_MLOCK_KB) * KIB;
}

static size_t watermark(const struct pmu *pmu, size_t size)
{
    /* TRBE stops, and loses trace, to raise its interrupt; the other CoreSight sinks have none. */
    if (pmu->format.protocol == TRACE_ETM)
        return size;
    /* PT fills only whole regions of this size, and wakes the reader after each. */
    return MAX(size / 8, page_size());
}

static int open_holder(struct ring *ring, const struct pmu *pmu, size_t trace_size)
{
    struct perf_event_attr attr = pmu->attr;
    attr.aux_watermark = watermark(pmu, trace_size);
    *ring = (struct ring){.fd = pmu_open(pmu, attr, 0), .trace_size = trace_size};
    return MIN(ring->fd, 0);
}

/* A writable mapping makes the kernel respect the tail. NULL, with errno set, if it refuses. */
static void *map(const struct ring *ring, size_t size, size_t offset)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, (off_t)offset);
    if (bytes == MAP_FAILED)
        return NULL;
    /* A copy in a forked child would keep the memory locked. */
    madvise(bytes, size, MADV_DONTFORK);
    return bytes;
}

/* Gives 0, or errno after finishing the ring. */
static int map_rings(struct ring *ring)
{
    ring->mapped = records_mapping_size();
    ring->header = map(ring, ring->mapped, 0);
    if (ring->header && ring->trace_size) {
        ring->header->aux_offset = ring->mapped;
        ring->header->aux_size = ring->trace_size;
        ring->trace = map(ring, ring->trace_size, ring->mapped);
    }
    if (ring->header && (ring->trace || !ring->trace_size))
        return 0;
    int error = errno;
    ring_finish(ring);
    return error;
}

static int explain_mapping(const struct pmu *pmu, size_t size, int error)
{
    if (error == EPERM)
        return fail(ERROR_SYSTEM,
                    "the trace buffer needs %zu KiB of locked memory, more than is left of "
                    "kernel.perf_event_mlock_kb (%zu KiB for each CPU, shared by all of this "
                    "user's processes) and 'ulimit -l' (%zu KiB); raise either, run fewer "
                    "instances, or set a smaller HWCOV_TRACE_BUFFER",
                    (size + records_mapping_size()) / KIB, (size_t)user_limit(pmu) / KIB,
                    (size_t)shared_memory_limit(RLIMIT_MEMLOCK) / KIB);
    if (error == ENOMEM && pmu->format.protocol == TRACE_ETM)
        return fail(ERROR_SYSTEM,
                    "no CoreSight sink gave CPU %d a buffer of %zu KiB; load the drivers of the "
                    "path to it (coresight-funnel, coresight-replicator), or name another in "
                    "HWCOV_SINK",
                    pmu->cpu, size / KIB);
    return fail(ERROR_SYSTEM,
                "cannot map a trace buffer of %zu KiB: %s; set a smaller HWCOV_TRACE_BUFFER",
                size / KIB, strerror(error));
}

static int init_records(struct ring *ring, const struct pmu *pmu)
{
    int result = open_holder(ring, pmu, 0);
    if (result < 0)
        return result;
    int error = map_rings(ring);
    return error ? explain_mapping(pmu, 0, error) : 0;
}

int ring_init(struct ring *ring, const struct pmu *pmu, const struct pmu_request *request)
{
    *ring = (struct ring){0};
    if (pmu->is_traceless)
        return init_records(ring, pmu);
    size_t size = request->buffer_size, cpus = CPU_COUNT(&request->cpus);
    if (size && (size < smallest_size() || size > RING_MAX_SIZE || (size & (size - 1))))
        return fail(ERROR_USAGE, "HWCOV_TRACE_BUFFER must be a power of two from %zu to %zu bytes",
                    smallest_size(), RING_MAX_SIZE);
    size_t least = size ?: smallest_size();
    if (!size)
        size = ring_fair_size(user_limit(pmu),
                              geteuid() ? shared_memory_limit(RLIMIT_MEMLOCK) : UINT64_MAX, cpus);
    for (;; size /= 2) {
        int result = open_holder(ring, pmu, size);
        if (result < 0)
            return result;
        int error = map_rings(ring);
        if (error == 0)
            return 0;
        if (size <= least || (error != EPERM && error != ENOMEM))
            return explain_mapping(pmu, size, error);
    }
}

void ring_finish(struct ring *ring)
{
    if (ring->trace)
        munmap(ring->trace, ring->trace_size);
    if (ring->header)
        munmap(ring->header, ring->mapped);
    if (ring->mapped)
        close(ring->fd);
    *ring = (struct ring){0};
}

static void copy_wrapped(const uint8_t *ring, size_t ring_size, uint64_t position, size_t size,
                         void *bytes)
{
    size_t start = position & (ring_size - 1), first = MIN(size, ring_size - start);
    memcpy(bytes, ring + start, first);
    memcpy((uint8_t *)bytes + first, ring, size - first);
}

/* Acquires what the kernel wrote before it moved the head. */
static uint64_t records_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->header->data_head, __ATOMIC_ACQUIRE);
}

bool ring_next(struct ring *ring, struct ring_record *record)
{
    struct perf_event_mmap_page *header = ring->header;
    uint64_t tail = header->data_tail, unread = records_head(ring) - tail;
    if (unread == 0)
        return false;
    *record = (struct ring_record){0};
    copy_wrapped((uint8_t *)header + header->data_offset, header->data_size, tail,
                 MIN(unread, sizeof *record), record);
    /* Released, so that the kernel reuses the space only after the copy. */
    __atomic_store_n(&header->data_tail, tail + MAX(record->header.size, sizeof record->header),
                     __ATOMIC_RELEASE);
    return true;
}

bool ring_is_full(const struct ring *ring)
{
    return records_head(ring) - ring->header->data_tail + LARGEST_RECORD >
               ring->header->data_size ||
           (ring->trace && ring_trace_head(ring) - ring_trace_tail(ring) + 1 >= ring->trace_size);
}

uint64_t ring_trace_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->header->aux_head, __ATOMIC_ACQUIRE);
}

uint64_t ring_trace_tail(const struct ring *ring)
{
    return ring->header->aux_tail;
}

uint8_t ring_trace_byte(const struct ring *ring, uint64_t position)
{
    return ring->trace[position & (ring->trace_size - 1)];
}

void ring_copy_trace(const struct ring *ring, uint64_t position, size_t size, uint8_t *bytes)
{
    copy_wrapped(ring->trace, ring->trace_size, position, size, bytes);
}

void ring_release_trace(struct ring *ring, uint64_t position)
{
    __atomic_store_n(&ring->header->aux_tail, position, __ATOMIC_RELEASE);
}
