/* The file through which a target gets each input, by name or as its standard input. It is
 * rewritten in place, which costs a fraction of making it anew. */
#pragma once

#include <sys/types.h>

#include "forkserver/files/temporary.h"

struct input_file {
    char *path; /* NULL if the target has only the descriptor */
    struct temporary_folder folder;
    int fd;
    dev_t device;
    ino_t inode;
};

/* A private file, in memory if possible. The first write makes it. */
int input_file_init(struct input_file *file, const char *name);
int input_file_rename(struct input_file *file, const char *name);
/* For standard input: only the descriptor counts from here on, and its offset is rewound. */
int input_file_drop_name(struct input_file *file);
void input_file_finish(struct input_file *file);

/* Makes the file anew if the target has removed or replaced it. */
int input_file_write(struct input_file *file, const void *bytes, size_t size);
