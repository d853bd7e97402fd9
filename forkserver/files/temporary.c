#include "forkserver/files/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define PREFIX "hwcov-"
/* A container's /dev/shm often has 64 MiB. */
#define SMALLEST_ROOM (256 * MIB)

enum {
    DIGITS = 14,
    DEPTH_LIMIT = 16,
    MAKE_TRIES = 8,
};

void tree_each_name(int folder, name_visitor visit, void *context)
{
    _Alignas(struct dirent64) char buffer[2048];
    for (ssize_t size; (size = getdents64(folder, buffer, sizeof buffer)) > 0;) {
        for (char *at = buffer; at < buffer + size; at += ((struct dirent64 *)at)->d_reclen) {
            const struct dirent64 *entry = (struct dirent64 *)at;
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                visit(context, folder, entry->d_name, entry->d_type);
        }
    }
}

int tree_open(int parent, const char *name)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent, name, flags);
    if (fd < 0 && errno == EACCES && fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) == 0)
        fd = openat(parent, name, flags);
    return fd;
}

struct removal {
    int top;
    unsigned depth;
    uint64_t progress; /* entries removed or lifted */
};

/* What lies too deep moves to the top, for the next pass. */
static void lift(struct removal *removal, int folder, const char *name)
{
    char fresh[32] = "lifted-", *end = fresh + strlen(fresh);
    for (uint64_t number = removal->progress; number; number /= 10)
        *end++ = (char)('0' + number % 10);
    removal->progress += renameat(folder, name, removal->top, fresh) == 0;
}

static void remove_name(void *context, int folder, const char *name, unsigned char type)
{
    struct removal *removal = context;
    if (unlinkat(folder, name, type == DT_DIR ? AT_REMOVEDIR : 0) == 0) {
        removal->progress++;
        return;
    }
    int fd = tree_open(folder, name);
    if (fd < 0)
        return;
    fchmod(fd, 0700);
    if (removal->depth++ < DEPTH_LIMIT)
        tree_each_name(fd, remove_name, removal);
    else
        lift(removal, folder, name);
    removal->depth--;
    close(fd);
    removal->progress += unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

void tree_remove(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return;
    struct removal removal = {tree_open(parent, name), .progress = 1};
    if (removal.top < 0)
        return;
    fchmod(removal.top, 0700);
    for (uint64_t before = 0;
         unlinkat(parent, name, AT_REMOVEDIR) < 0 && removal.progress != before;) {
        before = removal.progress;
        lseek(removal.top, 0, SEEK_SET);
        tree_each_name(removal.top, remove_name, &removal);
    }
    close(removal.top);
}

/* Gives a descriptor that holds the folder's lock, or -1. */
static int take(int parent, const char *name, int how)
{
    struct stat status;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    bool is_own = fstat(fd, &status) == 0 && status.st_uid == geteuid();
    /* Where there are no locks, no folder counts as abandoned. */
    if (is_own && (TEMP_FAILURE_RETRY(flock(fd, how)) == 0 || how == LOCK_SH))
        return fd;
    close(fd);
    errno = EEXIST;
    return -1;
}

static void remove_if_abandoned(UNUSED void *context, int parent, const char *name,
                                UNUSED unsigned char type)
{
    if (!text_starts_with(name, PREFIX) || strlen(name) != strlen(PREFIX) + DIGITS ||
        strspn(name + strlen(PREFIX), "0123456789") != DIGITS)
        return;
    int fd = take(parent, name, LOCK_EX | LOCK_NB);
    if (fd < 0)
        return;
    tree_remove(parent, name);
    close(fd);
}

static void remove_abandoned(const char *parent)
{
    static bool is_done;
    if (__atomic_exchange_n(&is_done, true, __ATOMIC_RELAXED))
        return;
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    tree_each_name(fd, remove_if_abandoned, NULL);
    close(fd);
}

/* A program may write another there, and start it. */
static bool is_fit(const char *parent)
{
    struct statvfs status;
    return access(parent, W_OK) == 0 && statvfs(parent, &status) == 0 &&
           !(status.f_flag & ST_NOEXEC) && status.f_bavail * status.f_frsize >= SMALLEST_ROOM;
}

static const char *choose_parent(void)
{
    const char *chosen = getenv("TMPDIR");
    if (chosen && chosen[0])
        return chosen;
    return is_fit("/dev/shm") || access("/tmp", W_OK) < 0 ? "/dev/shm" : "/tmp";
}

int temporary_folder_init(struct temporary_folder *folder)
{
    char parent[PATH_MAX];
    *folder = (struct temporary_folder){0};
    if (!realpath(choose_parent(), parent))
        return fail_errno("cannot create a folder in %s; set TMPDIR to another", choose_parent());
    if (strlen(parent) > PATH_MAX / 2)
        return fail(ERROR_LIMIT, "TMPDIR may have up to %d bytes", PATH_MAX / 2);
    remove_abandoned(parent);
    /* Digits only, unlike mkdtemp: a program that looks at the name then takes the same paths. */
    uint64_t number = (clock_now() ^ (uint64_t)arc4random() << 16) % 100000000000000;
    folder->path = text_format("%s/" PREFIX "%0*lu", parent[1] ? parent : "", DIGITS, number);
    return folder->path ? 0 : -ERROR_MEMORY;
}

static bool is_there(const struct temporary_folder *folder)
{
    struct stat held, named;
    return folder->fd > 0 && fstat(folder->fd, &held) == 0 && lstat(folder->path, &named) == 0 &&
           held.st_ino == named.st_ino && held.st_nlink;
}

/* Another hwcov may take it for abandoned before it is locked. */
int temporary_folder_make(struct temporary_folder *folder)
{
    for (unsigned tries = 0; !is_there(folder); tries++) {
        if (folder->fd > 0)
            close(folder->fd);
        folder->fd = 0;
        if (tries == MAKE_TRIES || (mkdir(folder->path, 0700) < 0 && errno != EEXIST))
            return fail_errno("cannot create a folder in %.*s; set TMPDIR to another",
                              (int)(text_base_name(folder->path) - folder->path - 1), folder->path);
        folder->fd = take(AT_FDCWD, folder->path, LOCK_SH);
    }
    return 0;
}

void temporary_folder_finish(struct temporary_folder *folder)
{
    if (folder->fd > 0) {
        tree_remove(AT_FDCWD, folder->path);
        close(folder->fd);
    }
    free(folder->path);
    *folder = (struct temporary_folder){0};
}
