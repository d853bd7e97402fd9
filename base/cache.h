/* Files under $XDG_CACHE_HOME/hwcov that spare work at the next start. Any of them may be missing,
 * damaged or unwritable, and several processes may use them at once. */
#pragma once

#include <sys/uio.h>

#include "base/file.h"

#define CACHE_MAX_SIZE (512 * MIB) /* past it, the files that were used longest ago go */

/* An entry is whole, and was written by this very build of hwcov, or it is not found. */
struct cache_key {
    const char *name; /* for people who look into the folder, such as a build id */
    const char *kind;
    uint64_t hash; /* of all that the content depends on */
};

struct cache_entry {
    const uint8_t *bytes;
    size_t size;
    struct file_view view;
};

/* False if there is none. Otherwise finish the entry's view. */
bool cache_read(struct cache_key key, struct cache_entry *entry);
/* Joins the parts. A failure costs only time, and is not reported. */
void cache_write(struct cache_key key, const struct iovec *parts, size_t count);

/* A descriptor that reads and appends, for a file that all builds share. The file stays while that
 * is open. The caller frees `path`, which is NULL after a failure. */
int cache_open_log(struct cache_key key, char **path);
