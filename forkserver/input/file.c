#include "forkserver/input/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static int create(struct input_file *file)
{
    struct stat status;
    if (file->fd > 0)
        close(file->fd);
    file->fd = 0;
    int result = temporary_folder_make(&file->folder);
    if (result < 0)
        return result;
    tree_remove(AT_FDCWD, file->path);
    file->fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0 || fstat(file->fd, &status) < 0)
        return fail_errno("cannot create the input file %s", file->path);
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return 0;
}

int input_file_init(struct input_file *file, const char *name)
{
    *file = (struct input_file){0};
    return temporary_folder_init(&file->folder) ?: input_file_rename(file, name);
}

int input_file_rename(struct input_file *file, const char *name)
{
    if (file->path)
        unlink(file->path);
    free(file->path);
    file->path = text_format("%s/%s", file->folder.path, name);
    return file->path ? 0 : -ERROR_MEMORY;
}

static void remove_name(struct input_file *file)
{
    temporary_folder_finish(&file->folder);
    free(file->path);
    file->path = NULL;
}

int input_file_drop_name(struct input_file *file)
{
    int result = create(file);
    remove_name(file);
    return result;
}

void input_file_finish(struct input_file *file)
{
    if (file->fd > 0)
        close(file->fd);
    remove_name(file);
    *file = (struct input_file){0};
}

int input_file_write(struct input_file *file, const void *bytes, size_t size)
{
    struct stat status;
    bool is_there = (file->path ? lstat(file->path, &status) : fstat(file->fd, &status)) == 0;
    if (file->path &&
        (!is_there || status.st_ino != file->inode || (status.st_mode & 0600) != 0600)) {
        int result = create(file);
        if (result < 0)
            return result;
        status.st_size = 0;
    }
    errno = ENOSPC; /* what a short write means */
    if ((size && pwrite(file->fd, bytes, size, 0) != (ssize_t)size) ||
        (status.st_size > (off_t)size && ftruncate(file->fd, (off_t)size) < 0) ||
        (!file->path && lseek(file->fd, 0, SEEK_SET) < 0))
        return fail(ERROR_SYSTEM, "cannot write the input to %s: %m; set TMPDIR to another folder",
                    file->path ?: "standard input's file");
    return 0;
}
