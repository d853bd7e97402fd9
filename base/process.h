/* Looking into another process. It must be a descendant that is not stopped by another tracer. */
#pragma once

#include <sys/types.h>

#include "base/util.h"
#include "base/vec.h"

/* Says how many bytes could be read. */
size_t process_read(pid_t pid, uint64_t address, void *bytes, size_t size);
int process_write(pid_t pid, uint64_t address, const void *bytes, size_t size);
/* Writes to code too. */
int process_patch(pid_t pid, uint64_t address, const void *bytes, size_t size);
/* Opens /proc/PID/NAME, close-on-exec. Gives a descriptor, or an error. */
int process_open(pid_t pid, const char *name, int flags);
/* Reads /proc/PID/NAME, as file_read() does. */
int process_read_file(pid_t pid, const char *name, size_t limit, char **content, size_t *size);

/* False for a thread that is gone, a zombie, or on its way there. */
bool process_is_running(pid_t tid);
size_t process_thread_count(pid_t pid);
/* In bytes; 0 if the process is gone. */
uint64_t process_resident_size(pid_t pid);

struct mapping {
    struct range addresses;
    int protection; /* PROT_READ and so on */
    bool shared;
    uint64_t file_offset, inode;
    const char *path; /* "", or a name such as "[stack]", if there is no file */
};

struct mappings {
    VEC(struct mapping) list; /* sorted */
    char *text;
};

int mappings_init(struct mappings *mappings, pid_t pid);
void mappings_finish(struct mappings *mappings);
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);

/* Bits of an entry in /proc/PID/pagemap. */
#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_FILE (1ULL << 61)
#define PAGEMAP_GUARD (1ULL << 58) /* shown as swapped, too */
#define PAGEMAP_EXCLUSIVE (1ULL << 56)

/* Reads the entries of `count` pages from `address` on. */
int pagemap_read(int fd, uint64_t address, uint64_t *entries, size_t count);

/* Whether the page holds something other than its file's content, or than nothing. */
static inline bool pagemap_is_private(uint64_t entry)
{
    return (entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)) &&
           !(entry & (PAGEMAP_FILE | PAGEMAP_GUARD));
}
