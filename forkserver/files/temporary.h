/* hwcov's temporary folders, which a target may fill with anything. Its keeper removes them,
 * however the supervisor ends. Those that outlive both are removed by the next hwcov. */
#pragma once

#include "base/util.h"

struct temporary_folder {
    char *path; /* canonical */
    int fd;     /* holds the lock that shows it to be in use; 0 until it is made */
};

/* Only chooses a name: until a keeper is about to start, nobody could clean up after a kill. */
int temporary_folder_init(struct temporary_folder *folder);
/* Makes it, unless it is there. */
int temporary_folder_make(struct temporary_folder *folder);
void temporary_folder_finish(struct temporary_folder *folder);

/* Removes a file, or a folder with all in it, whatever its depth and modes. Follows no symbolic
 * link. Safe in a signal handler. */
void tree_remove(int parent, const char *name);

/* Calls `visit` with each name in a folder but "." and "..". Safe in a signal handler. */
typedef void (*name_visitor)(void *context, int folder, const char *name, unsigned char type);
void tree_each_name(int folder, name_visitor visit, void *context);
/* Opens a folder for that, making it accessible if need be; or gives -1. */
int tree_open(int parent, const char *name);
