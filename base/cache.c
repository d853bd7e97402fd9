/* The cache's files are named BUILD-ID-HASH.sweep, .dictionary and .comparisons. Each belongs to
 * one build of hwcov and has a checksum, so a damaged one is made again. map-HASH.slots is the
 * log of image/slots.c. Past 512 MiB, the files that were used longest ago go first, except logs
 * in use. A file of over 128 MiB, or a folder of another user's, is not used. */
#include "base/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"
#include "config.h"

#define TRIM_PERIOD (CACHE_MAX_SIZE / 4) /* bytes written; also the largest entry */
#define STAT_BLOCK 512                   /* of st_blocks */

struct cached_file {
    char name[NAME_MAX + 1];
    struct timespec used;
    uint64_t size;
};

/* The linker's name for the header of the program or library that holds this code. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

/* The notes hold the build id. */
static uint64_t hash_with_own_build(uint64_t hash)
{
    const uint8_t *base = (const uint8_t *)(uintptr_t)&own_header;
    __asm__("" : "+r"(base)); /* the compiler takes the header for the whole object */
    const ElfW(Phdr) *headers = (const void *)(base + own_header.e_phoff);
    for (size_t i = 0; i < own_header.e_phnum; i++)
        if (headers[i].p_type == PT_NOTE)
            hash = XXH3_64bits_withSeed(base + headers[i].p_offset, headers[i].p_filesz, hash);
    return XXH3_64bits_withSeed(HWCOV_VERSION, sizeof HWCOV_VERSION, hash);
}

/* Makes it if need be. Another user's entries could put breakpoints anywhere. */
static char *find_folder(void)
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    char *folder = NULL;
    struct stat status;
    if (cache && cache[0] == '/')
        folder = text_format("%s/hwcov", cache);
    else if (home && home[0] == '/')
        folder = text_format("%s/.cache/hwcov", home);
    else
        error_set("neither XDG_CACHE_HOME nor HOME names a folder");
    if (folder && (stat(folder, &status) == 0 ||
                   (file_make_folder(folder) == 0 && stat(folder, &status) == 0))) {
        if (status.st_uid == geteuid())
            return folder;
        error_set("%s is another user's", folder);
    }
    free(folder);
    return NULL;
}

static char *path_of(struct cache_key key)
{
    char *folder = find_folder();
    char *path =
        folder ? text_format("%s/%.40s-%016" PRIx64 ".%s", folder, key.name, key.hash, key.kind)
               : NULL;
    free(folder);
    return path;
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct cached_file *a = left, *b = right;
    return COMPARE(b->used.tv_sec, a->used.tv_sec) ?: COMPARE(b->used.tv_nsec, a->used.tv_nsec);
}

static void remove_unless_open(int folder, const char *name)
{
    int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
        unlinkat(folder, name, 0);
    if (fd >= 0)
        close(fd);
}

/* Leaves room for what may be written before the next time. */
static void trim(void)
{
    char *path = find_folder();
    DIR *folder = path ? opendir(path) : NULL;
    free(path);
    if (!folder)
        return;
    VEC(struct cached_file) files = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        struct cached_file file = {"", status.st_mtim,
                                   MAX(status.st_size, status.st_blocks * STAT_BLOCK)};
        snprintf(file.name, sizeof file.name, "%s", entry->d_name);
        if (vec_push(&files, file) < 0)
            break;
    }
    vec_sort(&files, compare_newest_first);
    uint64_t total = 0;
    vec_each (file, &files)
        if ((total += file->size) > CACHE_MAX_SIZE - TRIM_PERIOD)
            remove_unless_open(dirfd(folder), file->name);
    vec_finish(&files);
    closedir(folder);
}

/* Listing the folder for each of a program's 200 libraries would cost more than it saves. */
static void make_room(size_t size)
{
    static size_t written = TRIM_PERIOD;
    if (__atomic_add_fetch(&written, size, __ATOMIC_RELAXED) > TRIM_PERIOD) {
        __atomic_store_n(&written, size, __ATOMIC_RELAXED);
        trim();
    }
}

/* A file is its content, and then a checksum that starts from the key. */
bool cache_read(struct cache_key key, struct cache_entry *entry)
{
    key.hash = hash_with_own_build(key.hash);
    char *path = path_of(key);
    uint64_t sum;
    *entry = (struct cache_entry){0};
    bool is_whole = path && file_view_init(&entry->view, path) == 0 &&
                    entry->view.size >= sizeof sum && entry->view.size <= TRIM_PERIOD;
    if (is_whole) {
        entry->bytes = entry->view.bytes;
        entry->size = entry->view.size - sizeof sum;
        memcpy(&sum, entry->bytes + entry->size, sizeof sum);
        is_whole = sum == XXH3_64bits_withSeed(entry->bytes, entry->size, key.hash);
    }
    if (is_whole)
        utimensat(AT_FDCWD, path, NULL, 0);
    else
        file_view_finish(&entry->view);
    free(path);
    return is_whole;
}

void cache_write(struct cache_key key, const struct iovec *parts, size_t count)
{
    key.hash = hash_with_own_build(key.hash);
    size_t size = 0;
    uint64_t sum;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    /* Past its limit on the size of files, the library's host would be killed. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || size + sizeof sum > MIN(limit.rlim_cur, TRIM_PERIOD))
        return;
    char *path = path_of(key);
    uint8_t *bytes = path ? malloc(size + sizeof sum) : NULL, *end = bytes;
    if (bytes) {
        for (size_t i = 0; i < count; i++)
            if (parts[i].iov_len)
                end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
        sum = XXH3_64bits_withSeed(bytes, size, key.hash);
        memcpy(end, &sum, sizeof sum);
        make_room(size + sizeof sum);
        unlink(path); /* a link or a pipe of that name would be written through */
        if (file_write(path, bytes, size + sizeof sum) < 0)
            log_debug("%s", error_message());
    }
    free(bytes);
    free(path);
}

int cache_open_log(struct cache_key key, char **path)
{
    if (!(*path = path_of(key)))
        return -ERROR_SYSTEM;
    int fd = open(*path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0) {
        int result = file_fail_to_write(*path);
        free(*path);
        *path = NULL;
        return result;
    }
    flock(fd, LOCK_SH | LOCK_NB);
    futimens(fd, NULL);
    make_room(1);
    return fd;
}
