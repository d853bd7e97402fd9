/* A search for written pages takes a step for each page of the process. From Linux 6.7,
 * PAGEMAP_SCAN skips the holes in large reservations and takes a huge page in one step, so the
 * forkserver turns the full parts of large mappings, up to 2 GiB, into huge pages. When old hot
 * pages cost more than a fork would, the worker is replaced. */
#include "forkserver/process/pages.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/channel.h"
#include "abi/snapshot.h"
#include "base/error.h"
#include "base/process.h"
#include "base/shared_memory.h"
#include "forkserver/process/objects.h"

/* Above this size, a range is searched for its present pages first. */
#define SPARSE_SIZE (4 * MIB)
/* Without that search, reading the page map of more than this costs more than a fork. */
#define LARGEST_SCAN (2 * GIB)
#define LARGEST_STACK (256 * MIB)
#define ATTIC_SIZE (64 * GIB)
#define SMALL_ATTIC_SIZE (512 * MIB)

enum {
    BATCH = 1024,
    /* Reading this many entries costs as much as another system call. */
    BRIDGED_PAGES = 96,
    /* Of a limited address space. What the copies take, the program lacks. */
    HOT_SHARE = 32,
};

/* PAGEMAP_SCAN, from Linux 6.7. */
struct scan_arguments {
    uint64_t size, flags, start, end, walk_end, vec, vec_len, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};
struct scan_region {
    struct range addresses;
    uint64_t categories;
};
#define SCAN_REQUEST _IOWR('f', 16, struct scan_arguments)
enum {
    SCAN_PRESENT = 1 << 3,
    SCAN_SWAPPED = 1 << 4,
    SCAN_HUGE = 1 << 6,
};

typedef int (*page_visitor)(void *context, uint64_t address, uint64_t entry);

static int visit_dense(int pagemap, struct range range, page_visitor visit, void *context)
{
    size_t page = getpagesize();
    uint64_t entries[BATCH];
    int result = 0;
    for (uint64_t at = range.start; result == 0 && at < range.end;) {
        size_t count = MIN(BATCH, (range.end - at) / page);
        result = pagemap_read(pagemap, at, entries, count);
        for (size_t i = 0; result == 0 && i < count; i++, at += page)
            if (pagemap_is_private(entries[i]))
                result = visit(context, at, entries[i]);
    }
    return result;
}

/* A write splits a huge page or copies it whole, so the first page speaks for a shared one. */
static int visit_huge(int pagemap, struct range range, page_visitor visit, void *context)
{
    int result = 0;
    for (uint64_t at = range.start, end; result == 0 && at < range.end; at = end) {
        uint64_t entry;
        end = MIN(ALIGN_UP(at + 1, HUGE_PAGE_SIZE), range.end);
        result = pagemap_read(pagemap, at, &entry, 1);
        if (result == 0 && (entry & (PAGEMAP_EXCLUSIVE | PAGEMAP_SWAPPED)))
            result = visit_dense(pagemap, (struct range){at, end}, visit, context);
        else if (result == 0 && pagemap_is_private(entry))
            result = visit(context, at, entry);
    }
    return result;
}

/* Visits the pages that are neither absent nor a file's, until `visit` gives other than 0. */
static int visit_private_pages(int pagemap, struct range range, page_visitor visit, void *context)
{
    int result = 0;
    while (result == 0 && range.end - range.start > SPARSE_SIZE) {
        struct scan_region regions[256];
        struct scan_arguments arguments = {sizeof arguments,
                                           0,
                                           range.start,
                                           range.end,
                                           .vec = (uint64_t)regions,
                                           .vec_len = COUNT_OF(regions),
                                           .category_anyof_mask = SCAN_PRESENT | SCAN_SWAPPED,
                                           .return_mask = SCAN_HUGE};
        int count = ioctl(pagemap, SCAN_REQUEST, &arguments);
        if (count < 0)
            break;
        for (int i = 0; result == 0 && i < count; i++)
            result = regions[i].categories & SCAN_HUGE
                         ? visit_huge(pagemap, regions[i].addresses, visit, context)
                         : visit_dense(pagemap, regions[i].addresses, visit, context);
        range.start = arguments.walk_end;
    }
    if (result == 0 && range.end - range.start > LARGEST_SCAN)
        return fail(ERROR_LIMIT, "too much memory to search");
    return result ?: visit_dense(pagemap, range, visit, context);
}

static int stop_at_first(UNUSED void *context, UNUSED uint64_t address, UNUSED uint64_t entry)
{
    return 1;
}

struct study {
    struct page_tracker *tracker;
    const struct range *agent_memory;
    size_t agent_range_count;
    int pagemap;
    struct process_description *description;
};

static int describe_piece(struct study *study, const struct mapping *mapping, struct range piece)
{
    struct process_description *description = study->description;
    if (description->mapping_count == DESCRIBED_MAPPINGS) {
        study->tracker->obstacle =
            "it has over 16,384 mappings where runs start. An earlier --entry may help";
        return 0;
    }
    bool is_private = !mapping->shared;
    int content = is_private && !mapping->path[0]
                      ? visit_private_pages(study->pagemap, piece, stop_at_first, NULL)
                      : 1;
    description->mappings[description->mapping_count++] = (struct described_mapping){
        piece,
        mapping->protection,
        objects_judge_mapping(study->tracker->server, mapping),
        .is_shared = mapping->shared,
        .is_anonymous = is_private && !mapping->inode,
        .is_blank = content == 0 || (content < 0 && !mapping->protection)};
    if (!is_private || !(mapping->protection & PROT_WRITE))
        return 0;
    if (content < 0)
        study->tracker->obstacle =
            "it reserves more memory than this kernel can search quickly. Linux 6.7 can";
    return vec_push(&study->tracker->writable, piece);
}

/* The kernel merges the agent's anonymous memory with the target's. */
static int describe_mapping(struct study *study, const struct mapping *mapping, struct range rest)
{
    if (rest.start >= rest.end)
        return 0;
    for (size_t i = 0; i < study->agent_range_count; i++) {
        struct range taken = study->agent_memory[i];
        if (range_overlaps(taken, rest))
            return describe_mapping(study, mapping, (struct range){rest.start, taken.start})
                       ?: describe_mapping(study, mapping, (struct range){taken.end, rest.end});
    }
    return describe_piece(study, mapping, rest);
}

/* A 32-bit program may need all of its widest gap. The kernel comes to the lowest last. */
static struct range place_small_attic(const struct mappings *mappings)
{
    uint64_t previous_end = 0;
    vec_each (mapping, &mappings->list) {
        uint64_t width = mapping->addresses.start - previous_end;
        if (width >= SMALL_ATTIC_SIZE + SMALL_ATTIC_SIZE / 4) {
            uint64_t start = ALIGN_UP(previous_end + (width - SMALL_ATTIC_SIZE) / 3, 2 * MIB);
            return (struct range){start, start + SMALL_ATTIC_SIZE};
        }
        previous_end = mapping->addresses.end;
    }
    return (struct range){0};
}

/* The heap grows into a gap from below, and mappings mostly from above. */
static struct range place_attic(const struct mappings *mappings)
{
    size_t count = mappings->list.count;
    if (count && mappings->list.items[count - 1].addresses.end <= UINT32_MAX)
        return place_small_attic(mappings);
    struct range widest = {0};
    uint64_t previous_end = 0;
    vec_each (mapping, &mappings->list) {
        uint64_t start = mapping->addresses.start;
        if ((int64_t)start > 0 && start - previous_end > widest.end - widest.start)
            widest = (struct range){previous_end, start};
        previous_end = mapping->addresses.end;
    }
    uint64_t width = widest.end - widest.start;
    uint64_t start = ALIGN_UP(widest.start + width / 4, GIB);
    return (struct range){start, start + ALIGN_DOWN(MIN(width / 4, ATTIC_SIZE), GIB)};
}

static int find_heap_start(pid_t pid, uint64_t *start)
{
    enum {
        START_BRK_FIELD = 47
    };
    char *text = NULL;
    int result = process_read_file(pid, "stat", 4 * KIB, &text, NULL);
    /* The second field is the program's name, which may hold anything. */
    const char *field = result == 0 ? strrchr(text, ')') : NULL;
    for (int number = 2; field && number < START_BRK_FIELD; number++)
        field = strchr(field + 1, ' ');
    *start = field ? strtoull(field, NULL, 10) : 0;
    free(text);
    return result;
}

static int describe_memory(struct study *study)
{
    struct mappings mappings;
    int result = mappings_init(&mappings, study->tracker->server);
    uint64_t previous_end = 0;
    vec_each (mapping, &mappings.list) {
        struct range addresses = mapping->addresses;
        struct rlimit limit;
        if (strcmp(mapping->path, "[stack]") == 0 &&
            prlimit(study->tracker->server, RLIMIT_STACK, NULL, &limit) == 0) {
            uint64_t depth = ALIGN_DOWN(MIN(limit.rlim_cur, LARGEST_STACK), getpagesize());
            addresses.start = MIN(addresses.start, MAX(previous_end, addresses.end - depth));
        }
        result = result ?: describe_mapping(study, mapping, addresses);
        previous_end = addresses.end;
    }
    if (result == 0)
        result = objects_find_advice(study->tracker->server, study->description);
    study->description->attic = place_attic(&mappings);
    mappings_finish(&mappings);
    return result ?: find_heap_start(study->tracker->server, &study->description->heap_start);
}

/* The program's own files have offsets that runs must not pass on to each other. */
static bool is_inherited(pid_t server, int fd)
{
    if (fd <= STDERR_FILENO)
        return true;
    int flags = fcntl(fd, F_GETFD);
    return flags >= 0 && !(flags & FD_CLOEXEC) &&
           syscall(SYS_kcmp, getpid(), server, KCMP_FILE, fd, fd) <= 0;
}

static int describe_files(struct study *study)
{
    struct process_description *description = study->description;
    int fd = process_open(study->tracker->server, "fd", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return fail_errno("cannot list the target's files");
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        if (description->file_count == DESCRIBED_FILES) {
            study->tracker->obstacle =
                "it has over 256 open files where runs start. An earlier --entry may help";
            break;
        }
        int number = (int)strtol(entry->d_name, NULL, 10);
        description->is_inherited[description->file_count] =
            is_inherited(study->tracker->server, number);
        objects_describe(study->tracker->server, number, description);
        description->files[description->file_count++] = number;
    }
    closedir(folder);
    return 0;
}

int pages_describe(struct page_tracker *tracker, pid_t server, const struct range *agent_memory,
                   size_t agent_range_count, uint64_t address)
{
    pages_finish(tracker);
    tracker->server = server;
    tracker->hot_bytes =
        ALIGN_DOWN(MIN(HOT_PAGE_BYTES, shared_memory_limit(RLIMIT_AS) / HOT_SHARE), CHANNEL_UNIT);
    struct study study = {tracker, agent_memory, agent_range_count,
                          process_open(server, "pagemap", O_RDONLY),
                          calloc(1, sizeof *study.description)};
    if (study.pagemap < 0)
        tracker->obstacle = "this kernel lacks CONFIG_PROC_PAGE_MONITOR";
    int result = study.description ? describe_memory(&study) : fail_memory();
    result = result ?: describe_files(&study);
    if (result == 0) {
        study.description->complete = !tracker->obstacle;
        study.description->hot_bytes = tracker->hot_bytes;
        size_t size = offsetof(struct process_description, mappings) +
                      study.description->mapping_count * sizeof(struct described_mapping);
        result = process_write(server, address, study.description, size);
    }
    if (study.pagemap >= 0)
        close(study.pagemap);
    free(study.description);
    return result;
}

struct scan {
    struct page_tracker *tracker;
    const struct range *ranges, *end; /* what counts, within what is read */
};

/* A page that is still shared with the forkserver has not been written. */
static int note_if_written(void *context, uint64_t address, uint64_t entry)
{
    struct scan *scan = context;
    while (scan->ranges < scan->end && scan->ranges->end <= address)
        scan->ranges++;
    if (!(entry & (PAGEMAP_EXCLUSIVE | PAGEMAP_SWAPPED)) || scan->ranges == scan->end ||
        address < scan->ranges->start || table_find(&scan->tracker->hot, address, 0))
        return 0;
    if (scan->tracker->hot.count >= scan->tracker->hot_bytes / getpagesize())
        return fail(ERROR_LIMIT, "a run writes too much memory");
    return table_set(&scan->tracker->hot, address, 0, true)
               ?: vec_push(&scan->tracker->found, address);
}

static int find_written(struct page_tracker *tracker, const struct range *ranges, size_t count)
{
    int result = 0;
    for (size_t first = 0, last = 0; result == 0 && first < count; first = ++last) {
        while (last + 1 < count &&
               ranges[last + 1].start - ranges[last].end <= BRIDGED_PAGES * (size_t)getpagesize())
            last++;
        struct scan scan = {tracker, ranges + first, ranges + last + 1};
        result = visit_private_pages(tracker->pagemap,
                                     (struct range){ranges[first].start, ranges[last].end},
                                     note_if_written, &scan);
    }
    return result;
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* What the forkserver does not have, a grown stack or heap, was zero. */
static int send_originals(struct page_tracker *tracker, uint64_t hot_pages)
{
    size_t page = getpagesize();
    uint64_t contents = hot_pages + ALIGN_UP(sizeof(struct hot_pages), CHANNEL_UNIT);
    uint64_t count = tracker->hot.count - tracker->found.count;
    int result = 0;
    vec_each (address, &tracker->found) {
        uint8_t bytes[CHANNEL_UNIT];
        struct hot_page entry = {*address, 0};
        if (process_read(tracker->server, *address, bytes, page) == page && !is_zero(bytes, page)) {
            entry.content = contents + tracker->copies++ * page;
            result = result ?: process_write(tracker->worker, entry.content, bytes, page);
        }
        uint64_t place = hot_pages + offsetof(struct hot_pages, pages) + count++ * sizeof entry;
        result = result ?: process_write(tracker->worker, place, &entry, sizeof entry);
    }
    if (result == 0 && !process_is_running(tracker->server))
        return fail(ERROR_TARGET, "the forkserver is gone");
    return result ?: process_write(tracker->worker, hot_pages, &count, sizeof count);
}

int pages_scan(struct page_tracker *tracker, pid_t worker, uint64_t hot_pages, struct range heap)
{
    if (!tracker->worker) {
        tracker->pagemap = process_open(worker, "pagemap", O_RDONLY);
        if (tracker->pagemap < 0)
            return tracker->pagemap;
        tracker->worker = worker;
    }
    tracker->found.count = 0;
    int result = find_written(tracker, tracker->writable.items, tracker->writable.count);
    if (result == 0 && heap.start < heap.end && (heap.start | heap.end) % getpagesize() == 0)
        result = find_written(tracker, &heap, 1);
    return result < 0 || !tracker->found.count ? result : send_originals(tracker, hot_pages);
}

void pages_forget_worker(struct page_tracker *tracker)
{
    if (tracker->worker)
        close(tracker->pagemap);
    tracker->worker = 0;
    tracker->copies = 0;
    table_clear(&tracker->hot);
}

void pages_finish(struct page_tracker *tracker)
{
    pages_forget_worker(tracker);
    vec_finish(&tracker->writable);
    vec_finish(&tracker->found);
    table_finish(&tracker->hot);
    *tracker = (struct page_tracker){0};
}
