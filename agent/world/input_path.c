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

/* How many bytes of the program's path, and of the wanted one, name a folder. */
struct cut {
    size_t given, wanted;
};

/* Moves the cut before the folders that both paths end with. */
static struct cut skip_shared_folders(const char *given, const char *wanted, struct cut cut)
{
    for (size_t i = cut.given, j = cut.wanted; i && j > 1 && given[--i] == wanted[--j];)
        if (given[i] != '/' && (!i || given[i - 1] == '/') && wanted[j - 1] == '/')
            cut = (struct cut){i, j};
    return cut;
}

static bool stat_start(int from, uint64_t address, size_t size, char *room, struct stat *status)
{
    if (!copy_text(room, address, PATH_CAPACITY))
        return false;
    room[size] = '\0';
    return sys(newfstatat, from, room, status, AT_EMPTY_PATH) == 0;
}

static bool is_one_folder(int from, uint64_t address, struct cut cut, char *room)
{
    struct stat found, expected;
    return stat_start(from, address, cut.given, room, &found) &&
           stat_start(AT_FDCWD, (uint64_t)agent.boot->input_path, cut.wanted, room, &expected) &&
           found.st_dev == expected.st_dev && found.st_ino == expected.st_ino;
}

static bool names_input(int from, uint64_t address)
{
    char path[PATH_CAPACITY];
    char *wanted = agent.boot->input_path;
    if (!copy_text(path, address, sizeof path) || !text_is_same(last_part(path), last_part(wanted)))
        return false;
    if (text_is_same(path, wanted))
        return true;
    struct cut at_name = {last_part(path) - path, last_part(wanted) - wanted};
    /* The shared folders need not exist. */
    struct cut earlier = skip_shared_folders(path, wanted, at_name);
    return is_one_folder(from, address, earlier, path) ||
           is_one_folder(from, address, at_name, path);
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
