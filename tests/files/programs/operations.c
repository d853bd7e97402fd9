/* Does a random sequence of file operations in the working directory, and prints each result and
 * then the whole tree. The file in argv[1] holds the seed. With argv[2], so many operations come
 * before that is read. Only what every file system answers alike is printed. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEPS = 120,
    SLOTS = 3,
    OLD_TIME = 1000000, /* any time below was set on purpose */
};

static uint64_t state = 1;
static char top[PATH_MAX];
static int held[SLOTS] = {-1, -1, -1};

static unsigned pick(unsigned count)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % count;
}

/* Never leaves the tree: links point only downwards, and ".." follows the folder that it undoes. */
static const char *pick_path(void)
{
    static const char *const names[] = {"a", "b", "d", "d", "e", "l", "m", "n", "n"};
    static char paths[2][PATH_MAX + 64];
    static unsigned turn;
    char *path = paths[turn++ % 2];
    unsigned start = pick(12);
    sprintf(path, "%s%s", start == 0 ? top : "", start == 0 ? "/" : "");
    for (unsigned depth = pick(3) ? pick(2) : 2; depth; depth--)
        strcat(strcat(path, names[2 + pick(7)]), pick(10) ? "/" : "/./");
    if (start == 1)
        strcat(path, "d/../");
    strcat(path, names[pick(9)]);
    return strcat(path, pick(16) ? "" : "/");
}

static const char *shown(const char *path)
{
    return strncmp(path, top, strlen(top)) == 0 ? path + strlen(top) : path;
}

static long say(const char *what, const char *path, long result)
{
    printf("%s %s: %s\n", what, shown(path), result < 0 ? strerror(errno) : "ok");
    return result;
}

static void describe(const struct stat *status)
{
    printf("  mode %o", status->st_mode);
    if (!S_ISDIR(status->st_mode))
        printf(" size %ld links %ld", status->st_size, (long)status->st_nlink);
    if (S_ISREG(status->st_mode))
        printf(" time %ld", status->st_mtime < OLD_TIME ? status->st_mtime : -1);
    putchar('\n');
}

static void show_content(int fd)
{
    char text[256];
    ssize_t size = pread(fd, text, sizeof text, 0);
    for (ssize_t i = 0; i < size; i++)
        putchar(text[i] ?: '0');
    printf(" (%zd)\n", size);
}

static void list(const char *path, int depth)
{
    struct dirent **entries;
    long count = say("list", path, scandir(path, &entries, NULL, alphasort));
    for (long i = 0; i < count; i++) {
        char child[PATH_MAX + 300];
        struct stat status;
        sprintf(child, "%s/%s", path, entries[i]->d_name);
        printf(" %s %d\n", entries[i]->d_name, entries[i]->d_type);
        if (!depth || entries[i]->d_name[0] == '.' || lstat(child, &status) < 0)
            continue;
        describe(&status);
        int fd = S_ISREG(status.st_mode) ? open(child, O_RDONLY) : -1;
        show_content(fd);
        close(fd);
        if (S_ISDIR(status.st_mode))
            list(child, depth - 1);
    }
}

static void open_file(const char *path, int *slot)
{
    static const int flags[] = {O_RDONLY,
                                O_RDONLY,
                                O_RDWR,
                                O_RDWR | O_CREAT,
                                O_WRONLY | O_APPEND,
                                O_RDWR | O_TRUNC,
                                O_RDONLY | O_CREAT,
                                O_RDWR | O_NOFOLLOW,
                                O_RDWR | O_CREAT | O_EXCL,
                                O_RDWR | O_CREAT | O_TRUNC,
                                O_RDWR | O_TMPFILE};
    int chosen = flags[pick(sizeof flags / sizeof *flags)];
    struct stat before, after;
    int existed = stat(path, &before) == 0;
    printf("%o ", chosen);
    int fd = (int)say("open", path, open(path, chosen, 0640));
    if (fd < 0)
        return;
    if (existed && fstat(fd, &after) == 0)
        printf("  same %d\n", before.st_ino == after.st_ino && before.st_dev == after.st_dev);
    close(*slot);
    *slot = fd;
}

static void write_by_mapping(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return;
    char *bytes = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (say("map", "", bytes == MAP_FAILED ? -1 : 0) < 0)
        return;
    *bytes = 'M';
    munmap(bytes, 1);
    futimens(fd, (struct timespec[]){{7}, {7}});
}

static void use_descriptor(const char *path, int fd)
{
    char link[64], text[8];
    struct stat status;
    sprintf(link, "/proc/self/fd/%d", fd);
    if (fstat(fd, &status) < 0)
        return;
    switch (pick(8)) {
    case 0:
    case 1:
        say("write", "", write(fd, text, sprintf(text, "%u", pick(1000))));
        break;
    case 2:
        describe(&status);
        show_content(fd);
        break;
    case 3:
        say("fchmod", "", fchmod(fd, 0700 | pick(64)));
        break;
    case 4:
        write_by_mapping(fd);
        break;
    case 5:
        say("linkat", path, linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW));
        break;
    case 6:
        say("mkdirat", "n", mkdirat(fd, "n", 0755));
        break;
    default:
        say("unlinkat", "a", unlinkat(fd, "a", 0));
    }
}

static void visit(const char *path)
{
    char name[PATH_MAX];
    if (say("chdir", path, chdir(path)) < 0)
        return;
    puts(getcwd(name, sizeof name) ? shown(name) : "no folder");
    close((int)say("creat", "b", creat("b", 0600)));
    list(".", 0);
    if (chdir(top) < 0)
        exit(1);
}

static void use_socket(const char *path)
{
    struct sockaddr_un address = {AF_UNIX}, told = {0};
    if (path[0] == '/')
        return;
    strcpy(address.sun_path, path);
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    if (say("bind", path, bind(server, (void *)&address, sizeof address)) == 0) {
        getsockname(server, (void *)&told, &(socklen_t){sizeof told});
        listen(server, 1);
        say("connect", told.sun_path, connect(client, (void *)&address, sizeof address));
    }
    close(server);
    close(client);
}

static void look(const char *path)
{
    char name[PATH_MAX] = "";
    struct stat status;
    if (say("stat", path, stat(path, &status)) == 0)
        describe(&status);
    if (say("lstat", path, lstat(path, &status)) == 0)
        describe(&status);
    say("readlink", path, readlink(path, name, sizeof name - 1));
    puts(name);
    puts(realpath(path, name) ? shown(name) : strerror(errno));
    list(path, 0);
}

static void change_entries(const char *path, const char *other)
{
    static const char *const targets[] = {"a", "d", "n", "d/e", "e/a"};
    static const unsigned rename_flags[] = {0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE};
    unsigned flags = rename_flags[pick(5)];
    switch (pick(8)) {
    case 0:
    case 1:
        printf("%u %s ", flags, shown(other));
        say("rename", path, renameat2(AT_FDCWD, other, AT_FDCWD, path, flags));
        break;
    case 2:
        printf("%s ", shown(other));
        say("link", path, link(other, path));
        break;
    case 3:
        say("symlink", path, symlink(targets[pick(5)], path));
        break;
    case 4:
        say("unlink", path, unlink(path));
        break;
    case 5:
        say("rmdir", path, rmdir(path));
        break;
    default:
        say("mkdir", path, mkdir(path, 0750));
    }
}

static void change_file(const char *path)
{
    unsigned number = pick(64);
    struct stat status;
    /* File systems differ on whether a size that stays gives a new time. */
    if (number % 3 == 0 && (stat(path, &status) < 0 || status.st_size != (off_t)(number / 4)))
        say("truncate", path, truncate(path, number / 4));
    else if (number % 3 == 1)
        say("chmod", path, chmod(path, 0700 | number));
    else
        say("touch", path, utimensat(AT_FDCWD, path, (struct timespec[]){{1}, {number}}, 0));
}

static void step(void)
{
    const char *path = pick_path(), *other = pick_path();
    int *slot = &held[pick(SLOTS)];
    unsigned choice = pick(20);
    if (choice < 4)
        open_file(path, slot);
    else if (choice < 8)
        use_descriptor(path, *slot);
    else if (choice < 14)
        change_entries(path, other);
    else if (choice < 16)
        change_file(path);
    else if (choice < 18)
        look(path);
    else if (choice < 19)
        visit(path);
    else
        use_socket(path);
}

int main(int count, char **arguments)
{
    if (!getcwd(top, sizeof top))
        return 1;
    for (long i = count > 2 ? strtol(arguments[2], NULL, 10) : 0; i > 0; i--)
        switch (pick(3)) {
        case 0:
            open_file(pick_path(), &held[pick(SLOTS)]);
            break;
        case 1:
            use_descriptor(pick_path(), held[pick(SLOTS)]);
            break;
        default:
            change_entries(pick_path(), "b");
        }
    char seed[32] = "";
    int input = open(arguments[1], O_RDONLY);
    if (read(input, seed, sizeof seed - 1) <= 0)
        return 1;
    state = strtoul(seed, NULL, 10);
    for (int i = 0; i < STEPS; i++)
        step();
    list(".", 8);
    return 0;
}
