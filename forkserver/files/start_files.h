/* What the upper layer holds where runs start. The forkserver may have these files open or mapped,
 * so each is put back in its own inode, which a second link keeps alive. */
#pragma once

#include <sys/stat.h>

#include "abi/files.h"
#include "base/vec.h"

struct start_file {
    char *path; /* as the program knows it; empty for a file with no name */
    struct stat status;
    unsigned link; /* its number in the store */
    int fd;        /* of a regular file that the forkserver has open; or 0 */
    void *content;
    bool is_held; /* by the forkserver: open, mapped, or its working directory */
};

struct start_files {
    VEC(struct start_file) list; /* sorted by path */
    int store, upper;            /* borrowed */
};

int start_files_init(struct start_files *files, int store, int upper, pid_t server,
                     struct private_files *shared);
void start_files_finish(struct start_files *files);
const struct start_file *start_files_find(const struct start_files *files, const char *path);
/* All else must be gone from the upper layer. Unless it `is_changed`, only descriptors have been
 * used. False if the state cannot be had again. */
bool start_files_restore(struct start_files *files, bool is_changed, bool hides_write);
