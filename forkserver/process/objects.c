#include "forkserver/process/objects.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define LARGEST_FDINFO MIB
#define LARGEST_SMAPS (256 * MIB)
/* Of a file with no name, whose content is copied. */
#define LARGEST_NAMELESS GIB

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_NOESCAPE) == 0;
}

static bool may_copy(uint64_t size)
{
    if (size > LARGEST_NAMELESS)
        log_warning_once("the program has a file of over 1 GiB with no name where runs start, so "
                         "runs see each other's writes to it; an earlier --entry avoids that");
    return size <= LARGEST_NAMELESS;
}

static enum object_type find_type(pid_t server, int fd)
{
    static const char *const prefixes[] = {
        [OBJECT_PIPE] = "pipe:[",
        [OBJECT_SOCKET] = "socket:[",
        [OBJECT_EVENT] = "anon_inode:[eventfd]",
        [OBJECT_TIMER] = "anon_inode:[timerfd]",
        [OBJECT_SIGNALS] = "anon_inode:[signalfd]",
        [OBJECT_INOTIFY] = "anon_inode:inotify",
        [OBJECT_EPOLL] = "anon_inode:[eventpoll]",
    };
    char path[64], target[64] = "";
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", server, fd);
    if (readlink(path, target, sizeof target - 1) < 0)
        return OBJECT_OTHER;
    for (enum object_type type = OBJECT_PIPE; type < COUNT_OF(prefixes); type++)
        if (text_starts_with(target, prefixes[type]))
            return type;
    bool is_nameless = stat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_nlink;
    return is_nameless && may_copy(status.st_blocks * S_BLKSIZE) ? OBJECT_NAMELESS_FILE
                                                                 : OBJECT_OTHER;
}

static uint64_t field(const char *text, const char *name, int base)
{
    const char *found = strstr(text, name);
    return found ? strtoull(found + strlen(name), NULL, base) : 0;
}

/* False if they do not fit. */
static bool add_watches(int epoll, const char *info, struct process_description *description)
{
    for (const char *line = info; (line = strstr(line, "\ntfd:")); line++) {
        if (description->watch_count == DESCRIBED_WATCHES)
            return false;
        description->watches[description->watch_count++] =
            (struct described_watch){epoll, (int32_t)field(line, "tfd:", 10),
                                     field(line, "events:", 16), field(line, "data:", 16)};
    }
    return true;
}

void objects_describe(pid_t server, int fd, struct process_description *description)
{
    struct described_object *object = &description->objects[description->file_count];
    char path[64], *info = NULL;
    snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", server, fd);
    if (file_read(path, LARGEST_FDINFO, &info, NULL) < 0)
        return;
    object->type = find_type(server, fd);
    object->is_locked = strstr(info, "\nlock:") != NULL;
    object->clock = (int32_t)field(info, "\nclockid:", 10);
    /* A descriptor has at most one of them. */
    object->value = field(info, "\neventfd-count:", 16) | field(info, "\nticks:", 10) |
                    field(info, "\nsigmask:", 16);
    if (strstr(info, "\ninotify wd:") || !add_watches(fd, info, description))
        object->type = OBJECT_OTHER;
    free(info);
}

/* System V memory always shows as deleted, and may be another program's. */
static bool is_own_segment(pid_t server, const struct mapping *mapping)
{
    struct shmid_ds segment;
    return shmctl((int)mapping->inode, IPC_STAT, &segment) == 0 && segment.shm_cpid == server;
}

enum shared_content objects_judge_mapping(pid_t server, const struct mapping *mapping)
{
    const char *path = mapping->path;
    if (mapping->shared && matches("[[]anon_shmem:*", path))
        return CONTENT_IN_MEMORY;
    /* The rings of asynchronous I/O are the kernel's, and the input is not the program's. */
    if (!mapping->shared || !matches("/* (deleted)", path) || matches("/[[]*", path) ||
        matches("/memfd:hwcov*", path))
        return CONTENT_LEFT_ALONE;
    if (matches("/SYSV*", path))
        return is_own_segment(server, mapping) ? CONTENT_IN_MEMORY : CONTENT_LEFT_ALONE;
    if (matches("/dev/zero *", path) || matches("/memfd:*", path) || matches("/dev/shm/*", path))
        return CONTENT_IN_MEMORY;
    bool is_copied = (mapping->protection & PROT_WRITE) &&
                     may_copy(mapping->addresses.end - mapping->addresses.start);
    return is_copied ? CONTENT_IN_FILE : CONTENT_LEFT_ALONE;
}

static void mark_advice(struct range addresses, const char *flags,
                        struct process_description *description)
{
    bool is_left_out = strstr(flags, " dc"), is_wiped = strstr(flags, " wf");
    for (size_t i = 0; (is_left_out || is_wiped) && i < description->mapping_count; i++) {
        struct described_mapping *mapping = &description->mappings[i];
        if (range_overlaps(mapping->addresses, addresses)) {
            mapping->is_left_out = is_left_out;
            mapping->is_wiped = is_wiped;
        }
    }
}

int objects_find_advice(pid_t server, struct process_description *description)
{
    char path[64], *text = NULL;
    snprintf(path, sizeof path, "/proc/%d/smaps", server);
    /* It comes and goes with the page map, whose lack is reported. */
    if (access(path, F_OK) < 0)
        return 0;
    int result = file_read(path, LARGEST_SMAPS, &text, NULL);
    struct range addresses = {0};
    for (char *cursor = text, *line; result == 0 && (line = text_next_line(&cursor));) {
        char *end;
        uint64_t start = strtoull(line, &end, 16);
        if (*end == '-')
            addresses = (struct range){start, strtoull(end + 1, NULL, 16)};
        else if (text_starts_with(line, "VmFlags:"))
            mark_advice(addresses, line, description);
    }
    free(text);
    return result;
}
