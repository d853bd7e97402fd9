#include "decoders/containers/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

bool pipe_is_at(const char *path)
{
    struct stat status;
    return is_standard_input(path) || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

static int open_nameless(const char *folder)
{
    char *path = text_format("%s/hwcov-XXXXXX", folder);
    int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}

static int copy(int from, int to, const char *path, const char *folder)
{
    uint8_t bytes[64 * KIB];
    for (ssize_t size; (size = read(from, bytes, sizeof(bytes))) != 0;) {
        if (size < 0 && errno != EINTR)
            return fail_errno("cannot read %s", path);
        if (size > 0 && !file_write_all(to, bytes, size))
            return fail_errno("cannot keep the piped trace in %s; point TMPDIR elsewhere", folder);
    }
    return 0;
}

int pipe_map(const char *path, struct file_view *view)
{
    const char *folder = getenv("TMPDIR") ?: "/tmp";
    int from = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return fail_errno("cannot open %s", path);
    int to = open_nameless(folder);
    int result = to < 0 ? fail_errno("cannot create a file in %s; point TMPDIR elsewhere", folder)
                        : copy(from, to, path, folder);
    result = result ?: file_view_init_fd(view, to, path);
    close(from);
    if (to >= 0)
        close(to);
    return result;
}
