/* --input-path: calls on that path go to the instance's own input file. Whatever lies at the path
 * is never touched, so instances do not collide. */
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/world/world.h"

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
    if (!copy_text(path, address, sizeof path) || !text_is_same(last_part(path), last_part(wanted)))
        return false;
    /* The folder need not exist. */
    if (text_is_same(path, wanted))
        return true;
    struct stat found, expected;
    return stat_folder(from, path, &found) && copy_text(path, (uint64_t)wanted, sizeof path) &&
           stat_folder(AT_FDCWD, path, &expected) && found.st_dev == expected.st_dev &&
           found.st_ino == expected.st_ino;
}

void input_path_redirect(struct syscall *call)
{
    for (unsigned i = 0; agent.boot->input_path[0] && i < SYSCALL_ARGUMENTS; i++) {
        const uint8_t *role = &call->row->roles[i];
        int from = i && role[-1] == ARG_FOLDER ? (int)call->arguments[i - 1] : AT_FDCWD;
        if (*role == ARG_PATH && names_input(from, call->arguments[i]))
            call->arguments[i] = (uint64_t)agent.boot->input_file;
    }
}
