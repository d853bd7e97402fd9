#include "forkserver/files/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/process.h"

int file_store_init(struct file_store *store)
{
    *store = (struct file_store){0};
    return temporary_folder_init(&store->folder);
}

static void forget_start(struct file_store *store)
{
    start_files_finish(&store->files);
    vec_finish(&store->marks);
    store->counts = (struct file_counts){0};
    store->hides_write = false;
    if (store->upper > 0)
        close(store->upper);
    store->upper = 0;
}

void file_store_finish(struct file_store *store)
{
    forget_start(store);
    temporary_folder_finish(&store->folder);
}

int file_store_start(struct file_store *store, struct private_files *shared)
{
    if (!store->folder.path)
        return 0;
    forget_start(store);
    if (store->shared) {
        tree_remove(AT_FDCWD, store->folder.path);
        memset(shared, 0, sizeof *shared);
    }
    store->shared = shared;
    int result = temporary_folder_make(&store->folder);
    struct stat status;
    const char *name = &STORE_UPPER[1];
    if (result < 0)
        return result;
    if (mkdirat(store->folder.fd, name, 0700) < 0 ||
        (store->upper = tree_open(store->folder.fd, name)) < 0 || fstat(store->upper, &status) < 0)
        return fail_errno("cannot create a folder in %s; set TMPDIR to another",
                          store->folder.path);
    store->device = status.st_dev;
    return 0;
}

struct early_search {
    pid_t pid;
    int fd;
    bool is_inherited;
    struct agent_boot *boot;
};

static void add_early_file(struct agent_boot *boot, struct early_file file)
{
    if (boot->early_file_count < EARLY_FILE_CAPACITY)
        boot->early_files[boot->early_file_count++] = file;
    else
        log_warning_once("library constructors have opened more than %d files for writing; the "
                         "others stay real",
                         EARLY_FILE_CAPACITY);
}

/* Where the kernel cannot compare open files, their inodes have to do. */
static void compare_with_own(void *context, int folder, const char *name, UNUSED unsigned char type)
{
    struct early_search *search = context;
    char path[64];
    struct stat own, other;
    long order =
        syscall(SYS_kcmp, getpid(), search->pid, KCMP_FILE, strtol(name, NULL, 10), search->fd);
    snprintf(path, sizeof path, "/proc/%d/fd/%d", search->pid, search->fd);
    search->is_inherited |= order == 0 || (order < 0 && fstatat(folder, name, &own, 0) == 0 &&
                                           stat(path, &other) == 0 && own.st_ino == other.st_ino &&
                                           own.st_dev == other.st_dev);
}

static void note_if_early(void *context, int folder, const char *name, UNUSED unsigned char type)
{
    struct early_search *search = context;
    struct stat link, file;
    if (fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) < 0 || !(link.st_mode & S_IWUSR) ||
        fstatat(folder, name, &file, 0) < 0 || !S_ISREG(file.st_mode) || !file.st_nlink)
        return;
    search->fd = (int)strtol(name, NULL, 10);
    search->is_inherited = false;
    int own = tree_open(AT_FDCWD, "/proc/self/fd");
    tree_each_name(own, compare_with_own, search);
    close(own);
    if (!search->is_inherited)
        add_early_file(search->boot, (struct early_file){search->fd});
}

static void find_early_files(pid_t pid, struct agent_boot *boot)
{
    int folder = process_open(pid, "fd", O_RDONLY | O_DIRECTORY);
    if (folder >= 0) {
        tree_each_name(folder, note_if_early, &(struct early_search){pid, .boot = boot});
        close(folder);
    }
    struct mappings mappings = {0};
    mappings_init(&mappings, pid);
    vec_each (mapping, &mappings.list)
        if (mapping->shared && (mapping->protection & PROT_WRITE) && mapping->path[0] == '/' &&
            access(mapping->path, F_OK) == 0)
            add_early_file(boot, (struct early_file){-1, mapping->protection, mapping->addresses,
                                                     mapping->file_offset});
    mappings_finish(&mappings);
}

void file_store_describe(const struct file_store *store, pid_t pid, struct agent_boot *boot)
{
    boot->has_private_files = store->shared != NULL;
    if (!boot->has_private_files)
        return;
    snprintf(boot->file_store, sizeof boot->file_store, "%s", store->folder.path);
    boot->file_store_device = store->device;
    find_early_files(pid, boot);
}

int file_store_keep(struct file_store *store, pid_t server)
{
    struct private_files *shared = store->shared;
    if (!shared || !shared->counts.is_used)
        return 0;
    int result = start_files_init(&store->files, store->folder.fd, store->upper, server, shared);
    for (size_t slot = 0; result == 0 && slot < MARK_SLOTS; slot++)
        if (shared->marks[slot])
            result = vec_push(&store->marks, (struct start_mark){slot, shared->marks[slot]});
    store->counts = shared->counts;
    store->hides_write = shared->hides_write;
    shared->is_changed = shared->written_count = 0;
    return result;
}

struct pruning {
    const struct file_store *store;
    char path[PATH_MAX];
    size_t length, kept;
};

static void prune_name(void *context, int folder, const char *name, unsigned char type);

/* Gives the number of entries that are left. */
static size_t prune_folder(struct pruning *pruning, int fd)
{
    size_t kept_outside = pruning->kept;
    pruning->kept = 0;
    tree_each_name(fd, prune_name, pruning);
    size_t kept = pruning->kept;
    pruning->kept = kept_outside;
    return kept;
}

/* The next run will most likely need the stand-ins that this one did. */
static bool prune_entry(struct pruning *pruning, int folder, const char *name, unsigned char type)
{
    const struct start_file *file = start_files_find(&pruning->store->files, pruning->path);
    struct stat status;
    if (file && (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
                 status.st_ino != file->status.st_ino ||
                 (status.st_mode & S_IFMT) != (file->status.st_mode & S_IFMT)))
        file = NULL;
    if (file && !S_ISDIR(file->status.st_mode))
        return true;
    unsigned marks = path_marks(pruning->store->shared, pruning->path, pruning->length);
    if (!file &&
        ((marks & (MARK_PRIVATE | MARK_ATTRIBUTES)) || (type != DT_DIR && type != DT_UNKNOWN)))
        return false;
    int fd = tree_open(folder, name);
    if (fd < 0)
        return false;
    if (file && (status.st_mode & S_IRWXU) != S_IRWXU)
        fchmod(fd, 0700);
    size_t kept = prune_folder(pruning, fd);
    close(fd);
    return file || kept || (marks & MARK_HAS_STAND_IN);
}

static void prune_name(void *context, int folder, const char *name, unsigned char type)
{
    struct pruning *pruning = context;
    size_t length = pruning->length, room = sizeof pruning->path - length;
    size_t added = snprintf(pruning->path + length, room, "/%s", name);
    pruning->length += added;
    if (added < room && prune_entry(pruning, folder, name, type))
        pruning->kept++;
    else
        tree_remove(folder, name);
    pruning->length = length;
}

static void reset_marks(const struct file_store *store)
{
    struct private_files *shared = store->shared;
    uint32_t count = shared->written_count;
    if (count > MARK_SLOTS)
        memset(shared->marks, 0, sizeof shared->marks);
    for (uint32_t i = 0; i < MIN(count, MARK_SLOTS); i++)
        shared->marks[shared->written[i]] = 0;
    vec_each (mark, &store->marks)
        shared->marks[mark->slot] = mark->value;
    shared->written_count = 0;
}

bool file_store_reset(struct file_store *store)
{
    struct private_files *shared = store->shared;
    if (!shared || (!shared->counts.is_used && !shared->written_count && !store->counts.is_used &&
                    !shared->counts.listings))
        return true;
    bool is_changed = shared->is_changed;
    if (is_changed) {
        struct pruning pruning = {store};
        if (path_marks(shared, "", 0) & MARK_ATTRIBUTES)
            fchmod(store->upper, 0700);
        lseek(store->upper, 0, SEEK_SET);
        prune_folder(&pruning, store->upper);
    }
    bool is_restored = start_files_restore(&store->files, is_changed, shared->hides_write);
    reset_marks(store);
    shared->counts = store->counts;
    shared->is_changed = false;
    shared->hides_write = store->hides_write;
    return is_restored;
}

bool file_store_is_used(const struct file_store *store)
{
    return store->shared && store->shared->counts.is_used;
}
