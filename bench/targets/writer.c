/* Usage: writer FILE. Leaves files behind, in the working folder and beside its input, under names
 * that depend on the input. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FAILURE = 3 /* the benchmark has afl-fuzz count this code as a crash */
};

static void append(const char *path, const char *bytes, size_t size)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (fd < 0 || write(fd, bytes, size) < 0 || close(fd) < 0)
        err(FAILURE, "%s", path);
}

int main(int argc, char **argv)
{
    char bytes[4096], folder[16], draft[PATH_MAX], path[PATH_MAX];
    FILE *input = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!input)
        errx(FAILURE, "usage: writer FILE");
    size_t size = fread(bytes, 1, sizeof bytes, input);
    unsigned hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = hash * 31 + (unsigned char)bytes[i];

    append("log", bytes, size);
    snprintf(path, sizeof path, "%s.%x", argv[1], hash);
    append(path, bytes, size);
    snprintf(folder, sizeof folder, "%x", hash);
    snprintf(draft, sizeof draft, "%s/draft", folder);
    snprintf(path, sizeof path, "%s/copy", folder);
    if (mkdir(folder, 0700) < 0)
        err(FAILURE, "%s", folder);
    append(draft, bytes, size);
    if (rename(draft, path) < 0)
        err(FAILURE, "%s", path);
    return 0;
}
