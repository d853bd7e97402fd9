/* The program may write up to 4 GiB before runs start. If it holds a new folder open there, or
 * works in it, and a run removes that folder, the program is started afresh for the next run. */
#include "forkserver/files/start_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "forkserver/files/temporary.h"

/* Their content is kept in memory. */
#define CONTENT_LIMIT (4 * GIB)

struct scan {
    struct start_files *files;
    const char *folder;
    uint64_t device, size;
    int result;
};

struct link_name {
    char text[32];
};

static struct link_name link_name(const struct start_file *file)
{
    struct link_name name;
    snprintf(name.text, sizeof name.text, "%s%u", &STORE_LINKS[1], file->link);
    return name;
}

static struct start_file *find_inode(const struct start_files *files, uint64_t inode)
{
    vec_each (file, &files->list)
        if (file->status.st_ino == inode)
            return file;
    return NULL;
}

/* Whatever its mode. */
static int open_content(int folder, const char *name, mode_t mode)
{
    int fd = openat(folder, name, O_RDWR | O_CLOEXEC);
    if (fd < 0 && errno == EACCES && fchmodat(folder, name, 0600, 0) == 0) {
        fd = openat(folder, name, O_RDWR | O_CLOEXEC);
        fchmodat(folder, name, mode & 07777, 0);
    }
    return fd;
}

static int read_content(struct scan *scan, struct start_file *file, int fd)
{
    size_t size = file->status.st_size;
    if ((scan->size += size) > CONTENT_LIMIT)
        return fail(ERROR_LIMIT,
                    "the program writes more than %zu GiB of files before runs start; give --start "
                    "entry or --files real",
                    CONTENT_LIMIT / GIB);
    if (!(file->content = malloc(size + 1)))
        return fail_memory();
    for (ssize_t done = 0, count; (size_t)done < size; done += count)
        if ((count = pread(fd, (char *)file->content + done, size - done, done)) <= 0)
            return fail_errno("cannot read the program's private file %s", file->path);
    return 0;
}

/* Takes `path`. */
static int add(struct scan *scan, char *path, const struct stat *status, int folder,
               const char *name)
{
    struct start_files *files = scan->files;
    const struct start_file *twin = status->st_nlink > 1 && !S_ISDIR(status->st_mode)
                                        ? find_inode(files, status->st_ino)
                                        : NULL;
    struct start_file added = {path, *status, twin ? twin->link : files->list.count};
    if (!path || vec_push(&files->list, added) < 0) {
        free(path);
        return -ERROR_MEMORY;
    }
    struct start_file *file = &files->list.items[files->list.count - 1];
    if (twin || S_ISDIR(status->st_mode))
        return 0;
    if (path[0] && linkat(folder, name, files->store, link_name(file).text, 0) < 0)
        return fail_errno("cannot keep the program's private file %s; set TMPDIR to another folder",
                          path);
    if (!S_ISREG(status->st_mode))
        return 0;
    int fd = open_content(folder, name, status->st_mode);
    int result = read_content(scan, file, fd);
    close(fd);
    return result;
}

static void add_name(void *context, int folder, const char *name, UNUSED unsigned char type)
{
    struct scan *scan = context;
    struct stat status;
    if (scan->result < 0 || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    const char *outer = scan->folder;
    char *path = text_format("%s/%s", outer, name);
    scan->result = add(scan, path, &status, folder, name);
    int fd = scan->result == 0 && S_ISDIR(status.st_mode) ? tree_open(folder, name) : -1;
    if (fd < 0)
        return;
    scan->folder = path;
    tree_each_name(fd, add_name, scan);
    scan->folder = outer;
    close(fd);
}

/* `name` is a link in /proc. */
static void note_held(void *context, int folder, const char *name, UNUSED unsigned char type)
{
    struct scan *scan = context;
    struct stat status;
    if (scan->result < 0 || fstatat(folder, name, &status, 0) < 0 || status.st_dev != scan->device)
        return;
    char target[PATH_MAX] = "";
    bool is_nameless = (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) && !status.st_nlink;
    if (!find_inode(scan->files, status.st_ino) && is_nameless &&
        readlinkat(folder, name, target, sizeof target - 1) > 0 && strstr(target, STORE_UPPER "/"))
        scan->result = add(scan, strdup(""), &status, folder, name);
    struct start_file *file = find_inode(scan->files, status.st_ino);
    if (!file || file->is_held)
        return;
    file->is_held = true;
    if (S_ISREG(status.st_mode))
        file->fd = open_content(folder, name, status.st_mode);
    else if (is_nameless)
        file->fd = openat(folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void find_held(struct scan *scan, pid_t server)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/cwd", server);
    note_held(scan, AT_FDCWD, path, 0);
    int folder = process_open(server, "fd", O_RDONLY | O_DIRECTORY);
    if (folder >= 0) {
        tree_each_name(folder, note_held, scan);
        close(folder);
    }
    struct mappings mappings = {0};
    mappings_init(&mappings, server);
    vec_each (mapping, &mappings.list)
        if (mapping->shared && mapping->path[0] == '/')
            note_held(scan, AT_FDCWD, mapping->path, 0);
    mappings_finish(&mappings);
}

static void hide_link(struct private_files *shared, const struct stat *status)
{
    uint32_t count = MIN(shared->counts.identities, IDENTITY_CAPACITY), index = 0;
    while (index < count && shared->identities[index].inode != status->st_ino)
        index++;
    if (index == IDENTITY_CAPACITY)
        return;
    if (index == count) {
        shared->identities[index] =
            (struct file_identity){status->st_ino, status->st_dev, status->st_ino};
        shared->counts.identities = count + 1;
    }
    shared->identities[index].hidden_links = 1;
}

/* A write is known by the time that it leaves, and files get theirs from the kernel's tick. */
static void await_tick(void)
{
    struct timespec tick;
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    tick.tv_nsec *= 2;
    while (nanosleep(&tick, &tick) < 0 && errno == EINTR)
        continue;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct start_file *)a)->path, ((const struct start_file *)b)->path);
}

int start_files_init(struct start_files *files, int store, int upper, pid_t server,
                     struct private_files *shared)
{
    *files = (struct start_files){.store = store, .upper = upper};
    struct stat status;
    if (fstat(upper, &status) < 0)
        return fail_errno("cannot read the program's private files");
    struct scan scan = {files, "", status.st_dev};
    lseek(upper, 0, SEEK_SET);
    tree_each_name(upper, add_name, &scan);
    find_held(&scan, server);
    vec_sort(&files->list, compare_paths);
    vec_each (file, &files->list)
        if (file->path[0] && !S_ISDIR(file->status.st_mode))
            hide_link(shared, &file->status);
    await_tick();
    return scan.result;
}

void start_files_finish(struct start_files *files)
{
    vec_each (file, &files->list) {
        free(file->path);
        free(file->content);
        if (file->fd > 0)
            close(file->fd);
    }
    vec_finish(&files->list);
}

const struct start_file *start_files_find(const struct start_files *files, const char *path)
{
    struct start_file key = {(char *)path};
    return files->list.count
               ? bsearch(&key, files->list.items, files->list.count, sizeof key, compare_paths)
               : NULL;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool write_content(const struct start_file *file, int fd, const struct stat *found)
{
    ssize_t size = file->status.st_size;
    if (found->st_size != size && ftruncate(fd, size) < 0)
        return false;
    for (ssize_t done = 0, count; done < size; done += count)
        if ((count = pwrite(fd, (char *)file->content + done, size - done, done)) <= 0)
            return false;
    return true;
}

/* Of a regular file or a folder. */
static bool restore_open(const struct start_file *file, int fd, bool hides_write)
{
    const struct stat *wanted = &file->status;
    struct stat found;
    if (fstat(fd, &found) < 0)
        return false;
    if (found.st_uid != wanted->st_uid || found.st_gid != wanted->st_gid)
        if (fchown(fd, wanted->st_uid, wanted->st_gid) < 0)
            return false;
    if (found.st_mode != wanted->st_mode)
        fchmod(fd, wanted->st_mode & 07777);
    if (!hides_write && is_same_time(found.st_mtim, wanted->st_mtim) &&
        (!file->content || found.st_size == wanted->st_size))
        return true;
    return (!file->content || write_content(file, fd, &found)) &&
           futimens(fd, (struct timespec[]){wanted->st_atim, wanted->st_mtim}) == 0;
}

/* Folders come before what they hold, so no part of the path can be a symbolic link. */
static bool restore_name(const struct start_files *files, struct start_file *file)
{
    const char *path = file->path + 1;
    struct stat status;
    if (fstatat(files->upper, path, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return status.st_ino == file->status.st_ino;
    if (!S_ISDIR(file->status.st_mode))
        return linkat(files->store, link_name(file).text, files->upper, path, 0) == 0;
    if (file->is_held)
        log_warning_once("a run has removed %s, which the program holds where runs start, so the "
                         "program is started afresh after each such run; --start entry avoids that",
                         file->path);
    if (file->is_held || mkdirat(files->upper, path, 0700) < 0 ||
        fstatat(files->upper, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    file->status.st_ino = status.st_ino;
    return true;
}

static bool restore_state(const struct start_files *files, const struct start_file *file,
                          bool hides_write)
{
    if (file->fd > 0)
        return restore_open(file, file->fd, hides_write);
    if (!file->content && !S_ISDIR(file->status.st_mode))
        return true;
    int fd = file->content ? open_content(files->upper, file->path + 1, file->status.st_mode)
                           : tree_open(files->upper, file->path + 1);
    bool is_restored = fd >= 0 && restore_open(file, fd, hides_write);
    close(fd);
    return is_restored;
}

bool start_files_restore(struct start_files *files, bool is_changed, bool hides_write)
{
    vec_each (file, &files->list)
        if (is_changed && file->path[0] && !restore_name(files, file))
            return false;
    vec_each (file, &files->list)
        if ((is_changed || file->fd > 0) && !restore_state(files, file, hides_write))
            return false;
    return true;
}
