/* Reading files whole, and writing them so that a failure leaves the old content. */
#pragma once

#include <dirent.h>
#include <stdio.h>

#include "base/util.h"

struct file_view {
    const uint8_t *bytes; /* NULL for an empty file */
    size_t size;
};

/* Maps a regular file read-only. */
int file_view_init(struct file_view *view, const char *path);
int file_view_init_fd(struct file_view *view, int fd, const char *path);
void file_view_finish(struct file_view *view);

/* Reads up to `limit` bytes into new memory, followed by a NUL. `size` may be NULL. */
int file_read(const char *path, size_t limit, char **content, size_t *size);
int file_read_fd(int fd, const char *path, size_t limit, char **content, size_t *size);

/* In the name of a file that is still being written. */
#define FILE_PARTIAL_MARK ".partial-"

/* A file that is private to the user, and takes its name only once it is whole. "-" is standard
 * output; devices and pipes are written in place. */
struct file_output {
    FILE *stream;
    char *path, *temporary;
};

int file_output_init(struct file_output *output, const char *path);
/* The same for a report, which others may read as far as the umask lets them. */
int file_output_init_shared(struct file_output *output, const char *path);
/* Gives the file its name, and finishes `output` whatever the result. */
int file_output_commit(struct file_output *output);
/* Discards what was not committed. */
void file_output_finish(struct file_output *output);

/* Fails as file_output_init() would, but leaves nothing behind. */
int file_output_check(const char *path);
int file_write(const char *path, const void *bytes, size_t size);
/* Creates a folder and its parents, private to the user. */
int file_make_folder(const char *path);
/* The same for reports. */
int file_make_shared_folder(const char *path);
/* Repeats write(2) until all is out. False, with errno set, otherwise. */
bool file_write_all(int fd, const void *bytes, size_t size);
/* Whether all that was ever written to the stream is out. False, with errno set, otherwise. */
bool file_flush(FILE *stream);
/* The error for a write that has set errno. */
int file_fail_to_write(const char *name);
/* Fails if the folder's disk, or the user's quota there, is full or nearly so. */
int file_check_room(const char *folder);
/* A filter for scandir: names that start with no dot. */
int file_is_visible(const struct dirent *entry);
