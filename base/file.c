#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/vec.h"

#define LEAST_ROOM (256 * KIB)

int file_view_init_fd(struct file_view *view, int fd, const char *path)
{
    *view = (struct file_view){0};
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno("cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return fail(ERROR_INPUT, "%s is not a regular file", path);
    if (status.st_size == 0)
        return 0;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return fail_errno("cannot map %s", path);
    *view = (struct file_view){bytes, status.st_size};
    return 0;
}

int file_view_init(struct file_view *view, const char *path)
{
    *view = (struct file_view){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
    int result = file_view_init_fd(view, fd, path);
    close(fd);
    return result;
}

void file_view_finish(struct file_view *view)
{
    if (view->bytes)
        munmap((void *)view->bytes, view->size);
    *view = (struct file_view){0};
}

int file_read(const char *path, size_t limit, char **content, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
    int result = file_read_fd(fd, path, limit, content, size);
    close(fd);
    return result;
}

int file_read_fd(int fd, const char *path, size_t limit, char **content, size_t *size)
{
    VEC(char) text = {0};
    int result;
    while ((result = vec_reserve(&text, text.count + 4 * KIB)) == 0) {
        ssize_t got =
            TEMP_FAILURE_RETRY(read(fd, text.items + text.count, text.capacity - text.count - 1));
        if (got < 0)
            result = fail_errno("cannot read %s", path);
        else if ((text.count += got) > limit)
            result = fail(ERROR_LIMIT, "%s is larger than the limit of %zu bytes", path, limit);
        if (result < 0 || got == 0)
            break;
    }
    if (result < 0) {
        vec_finish(&text);
        return result;
    }
    text.items[text.count] = '\0';
    *content = text.items;
    if (size)
        *size = text.count;
    return 0;
}

int file_fail_to_write(const char *name)
{
    if (errno == ENOSPC || errno == EDQUOT)
        return fail(ERROR_SYSTEM, "cannot write %s: %m; the disk is full, so free some space",
                    name);
    return fail_errno("cannot write %s", name);
}

/* What a link leads to is replaced, and the link stays. But /dev/stdout and its like stand for a
 * file that is open already. */
static char *follow_link(const char *path)
{
    struct stat status;
    bool is_followed = lstat(path, &status) == 0 && S_ISLNK(status.st_mode) &&
                       stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                       !text_starts_with(path, "/dev/std") && !strstr(path, "/fd/");
    char *followed = is_followed ? realpath(path, NULL) : NULL;
    return followed ?: strdup(path);
}

static int open_output(struct file_output *output, mode_t mode)
{
    struct stat status;
    if (strcmp(output->path, "-") == 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    /* Renaming would replace a device or a pipe. */
    if (lstat(output->path, &status) == 0 && !S_ISREG(status.st_mode))
        return open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    /* Not mkstemp(), whose files take no account of the umask. */
    unsigned long long tag;
    if (getrandom(&tag, sizeof tag, GRND_INSECURE) < 0)
        return -1;
    char *temporary = text_format("%s" FILE_PARTIAL_MARK "%012llx", output->path, tag >> 16);
    int fd = temporary ? open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;
    if (fd >= 0)
        output->temporary = temporary;
    else
        free(temporary);
    return fd;
}

static int init_output(struct file_output *output, const char *path, mode_t mode)
{
    *output = (struct file_output){.path = follow_link(path)};
    if (!output->path)
        return fail_memory();
    int fd = open_output(output, mode);
    output->stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (output->stream)
        return 0;
    int result = file_fail_to_write(path);
    if (fd >= 0)
        close(fd);
    file_output_finish(output);
    return result;
}

int file_output_init(struct file_output *output, const char *path)
{
    return init_output(output, path, 0600);
}

int file_output_init_shared(struct file_output *output, const char *path)
{
    return init_output(output, path, 0666);
}

bool file_flush(FILE *stream)
{
    if (fflush(stream) != 0)
        return false;
    if (!ferror(stream))
        return true;
    /* The stream forgets why an earlier write failed, so another is made to fail. */
    if (fputc('\n', stream) != EOF && fflush(stream) == 0)
        errno = EIO;
    return false;
}

int file_output_commit(struct file_output *output)
{
    bool whole = file_flush(output->stream);
    whole = fclose(output->stream) == 0 && whole;
    output->stream = NULL;
    if (whole && output->temporary) {
        whole = rename(output->temporary, output->path) == 0;
        if (whole) {
            free(output->temporary);
            output->temporary = NULL;
        }
    }
    int result = whole ? 0 : file_fail_to_write(output->path);
    file_output_finish(output);
    return result;
}

void file_output_finish(struct file_output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (struct file_output){0};
}

int file_output_check(const char *path)
{
    struct stat status;
    struct file_output output;
    /* Opening a pipe and closing it again would end its reader. */
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return 0;
    int result = file_output_init(&output, path);
    file_output_finish(&output);
    return result;
}

int file_check_room(const char *folder)
{
    char *path = text_format("%s/.room-XXXXXX", folder);
    if (!path)
        return -ERROR_MEMORY;
    int fd = mkostemp(path, O_CLOEXEC), cause = errno;
    if (fd >= 0) {
        unlink(path);
        cause = posix_fallocate(fd, 0, LEAST_ROOM);
        close(fd);
    }
    free(path);
    errno = cause;
    return cause == ENOSPC || cause == EDQUOT ? file_fail_to_write(folder) : 0;
}

int file_write(const char *path, const void *bytes, size_t size)
{
    struct file_output output;
    int result = file_output_init(&output, path);
    if (result < 0)
        return result;
    if (size)
        fwrite(bytes, 1, size, output.stream);
    return file_output_commit(&output);
}

static int make_folder(const char *path, mode_t mode)
{
    char *prefix = strdup(path);
    if (!prefix)
        return fail_memory();
    int parent_error = 0;
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(prefix, mode) < 0 && errno != EEXIST)
            parent_error = parent_error ?: errno;
        *slash = '/';
    }
    free(prefix);
    struct stat status;
    if (mkdir(path, mode) < 0 && errno != EEXIST) {
        errno = parent_error ?: errno;
        return fail_errno("cannot create the folder %s", path);
    }
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return fail(ERROR_INPUT, "%s exists and is not a folder; choose another name", path);
    return 0;
}

int file_make_folder(const char *path)
{
    return make_folder(path, 0700);
}

int file_make_shared_folder(const char *path)
{
    return make_folder(path, 0777);
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (written < 0)
            return false;
        done += written;
    }
    return true;
}

int file_is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}
