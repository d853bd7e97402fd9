/* Private files. The user's files are the lower layer, which no run changes. What a run writes goes
 * to the upper layer: a folder of hwcov's, in which a file has its whole path again.
 *
 * Marks on paths say which layer holds what. Within a run they are only ever added, so its threads
 * and processes need no lock, and a kill leaves nothing half done. */
#pragma once

#include "base/util.h"

enum path_mark {
    /* The upper layer alone says what is at this path and below it, be that nothing. */
    MARK_PRIVATE = 1,
    /* The rest are for folders of the lower layer. Those with one of the next four have a stand-in
     * in the upper layer. */
    MARK_HAS_STAND_IN = 2,
    MARK_MERGED = 4,      /* one of its entries is private */
    MARK_MODIFIED = 8,    /* entries came or went, so the stand-in has its time */
    MARK_ATTRIBUTES = 16, /* the stand-in has its mode, owner and times */
    MARK_FOLDER = 32,     /* it is known to be one */
    MARK_BITS = 0xff,
};

enum {
    MARK_SLOTS = 1 << 16,
    MARK_PROBES = 256,
    IDENTITY_CAPACITY = 1024,
    SOCKET_NAME_CAPACITY = 16,
    SOCKET_PATH_SIZE = 108,
    EARLY_FILE_CAPACITY = 64,
};

/* In the store, beside the upper layer: snapshots of listings, and second links to start files. */
#define STORE_UPPER "/root"
#define STORE_LISTINGS "/listing-"
#define STORE_LINKS "/link-"

/* What stat is to say of a file of the upper layer. */
struct file_identity {
    uint64_t inode;
    uint64_t shown_device, shown_inode;
    uint32_t hidden_links;
};

struct socket_alias {
    char real[SOCKET_PATH_SIZE], shown[SOCKET_PATH_SIZE];
};

/* How much of each table is in use. Runs start with that which the forkserver left. */
struct file_counts {
    uint32_t is_used; /* the view differs from the real files */
    uint32_t identities, socket_names, listings;
};

struct private_files {
    struct file_counts counts;
    uint32_t is_changed;  /* the run has changed the upper layer by a path */
    uint32_t hides_write; /* it may have written a file, and left no new time on it */
    uint32_t notices;     /* a bit for each that has been given */
    uint32_t written_count;
    uint16_t written[MARK_SLOTS]; /* the slots that the run has written */
    uint64_t marks[MARK_SLOTS];   /* a path's hash, with its marks in the low bits */
    struct file_identity identities[IDENTITY_CAPACITY];
    struct socket_alias socket_names[SOCKET_NAME_CAPACITY];
};

/* A file that the program opened for writing before it had an agent. */
struct early_file {
    int32_t fd;         /* or -1 for a shared mapping */
    int32_t protection; /* the rest are for that */
    struct range addresses;
    uint64_t offset;
};

/* Paths are absolute and canonical, and that of the root is empty. */
static inline uint64_t path_key(const char *path, size_t length)
{
    uint64_t hash = length + 1;
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ (uint8_t)path[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    return hash & ~(uint64_t)MARK_BITS;
}

static inline uint16_t path_slot(uint64_t key, unsigned probe)
{
    return (uint16_t)((key >> 32) + probe);
}

static inline unsigned path_marks(const struct private_files *files, const char *path,
                                  size_t length)
{
    uint64_t key = path_key(path, length);
    for (unsigned probe = 0; probe < MARK_PROBES; probe++) {
        uint64_t slot = __atomic_load_n(&files->marks[path_slot(key, probe)], __ATOMIC_ACQUIRE);
        if (!slot || (slot & ~(uint64_t)MARK_BITS) == key)
            return slot & MARK_BITS;
    }
    return 0;
}
