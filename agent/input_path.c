/* --input-path: calls on that path go to the instance's own input file. Whatever lies at the path
 * is never touched, so instances do not collide. */
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/agent.h"

enum {
    NO_FOLDER = -1
};

/* Which arguments are a path, and the descriptor of the folder that it starts from. */
static const struct path_argument {
    short number;
    int8_t folder, path;
} path_arguments[] = {
    {SYS_open, NO_FOLDER, 0},
    {SYS_creat, NO_FOLDER, 0},
    {SYS_stat, NO_FOLDER, 0},
    {SYS_lstat, NO_FOLDER, 0},
    {SYS_access, NO_FOLDER, 0},
    {SYS_readlink, NO_FOLDER, 0},
    {SYS_unlink, NO_FOLDER, 0},
    {SYS_truncate, NO_FOLDER, 0},
    {SYS_chmod, NO_FOLDER, 0},
    {SYS_chown, NO_FOLDER, 0},
    {SYS_lchown, NO_FOLDER, 0},
    {SYS_utime, NO_FOLDER, 0},
    {SYS_utimes, NO_FOLDER, 0},
    {SYS_statfs, NO_FOLDER, 0},
    {SYS_getxattr, NO_FOLDER, 0},
    {SYS_lgetxattr, NO_FOLDER, 0},
    {SYS_listxattr, NO_FOLDER, 0},
    {SYS_llistxattr, NO_FOLDER, 0},
    {SYS_rename, NO_FOLDER, 0},
    {SYS_rename, NO_FOLDER, 1},
    {SYS_link, NO_FOLDER, 0},
    {SYS_openat, 0, 1},
    {SYS_openat2, 0, 1},
    {SYS_newfstatat, 0, 1},
    {SYS_statx, 0, 1},
    {SYS_faccessat, 0, 1},
    {SYS_faccessat2, 0, 1},
    {SYS_readlinkat, 0, 1},
    {SYS_unlinkat, 0, 1},
    {SYS_fchmodat, 0, 1},
    {SYS_fchownat, 0, 1},
    {SYS_utimensat, 0, 1},
    {SYS_linkat, 0, 1},
    {SYS_renameat, 0, 1},
    {SYS_renameat, 2, 3},
    {SYS_renameat2, 0, 1},
    {SYS_renameat2, 2, 3},
};

static bool is_same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static bool copy_path(char *path, const char *from)
{
    for (size_t i = 0; i < PATH_CAPACITY && machine_copy(path + i, from + i, 1); i++)
        if (!path[i])
            return true;
    return false;
}

static char *last_part(char *path)
{
    char *part = path;
    for (; *path; path++)
        if (*path == '/')
            part = path + 1;
    return part;
}

/* Cuts `path` down to its folder. */
static bool stat_folder(int from, char *path, struct stat *status)
{
    *last_part(path) = '\0';
    return sys(newfstatat, from, path, status, AT_EMPTY_PATH) == 0;
}

static bool names_input(int from, uint64_t address)
{
    char path[PATH_CAPACITY];
    char *wanted = agent.boot->input_path;
    if (!copy_path(path, (const char *)address) || !is_same(last_part(path), last_part(wanted)))
        return false;
    /* The folder need not exist. */
    if (is_same(path, wanted))
        return true;
    struct stat found, expected;
    return stat_folder(from, path, &found) && copy_path(path, wanted) &&
           stat_folder(AT_FDCWD, path, &expected) && found.st_dev == expected.st_dev &&
           found.st_ino == expected.st_ino;
}

void input_path_redirect(struct syscall *call)
{
    for (size_t i = 0; agent.boot->input_path[0] && i < COUNT_OF(path_arguments); i++) {
        const struct path_argument *argument = &path_arguments[i];
        if (argument->number != call->number)
            continue;
        int from =
            argument->folder == NO_FOLDER ? AT_FDCWD : (int)call->arguments[argument->folder];
        if (names_input(from, call->arguments[argument->path]))
            call->arguments[argument->path] = (uint64_t)agent.boot->input_file;
    }
}
