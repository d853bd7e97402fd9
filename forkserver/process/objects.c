#include "forkserver/process/objects.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define LARGEST_FDINFO MIB

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_NOESCAPE) == 0;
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
        if (strncmp(target, prefixes[type], strlen(prefixes[type])) == 0)
            return type;
    bool is_nameless = stat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_nlink;
    return is_nameless ? OBJECT_NAMELESS_FILE : OBJECT_OTHER;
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
    return matches("/dev/zero *", path) || matches("/memfd:*", path) || matches("/dev/shm/*", path)
               ? CONTENT_IN_MEMORY
               : CONTENT_IN_FILE;
}
