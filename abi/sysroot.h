/* Where a program of --sysroot finds an absolute path. The tracer asks while the loader runs, and
 * the agent from the entry point on.
 *
 * - /proc, /sys, /dev and /tmp are the machine's.
 * - Libraries and the loader's settings are the sysroot's, so that no two C libraries are mixed.
 * - Any other file is the sysroot's if that has it, and else the machine's. A new one goes to the
 *   side that has more of its folders.
 *
 * Symbolic links lead where they would after chroot(). A path that starts with the sysroot's own is
 * within it. Needs no C library. */
#pragma once

#include <errno.h>

#include "base/util.h"

/* The start of a path that is the machine's, whatever follows. */
#define SYSROOT_ESCAPE "/proc/self/root"

enum {
    SYSROOT_PATH_SIZE = 4096,
    SYSROOT_LINK_LIMIT = 40,
};

struct sysroot_view {
    char folder[SYSROOT_PATH_SIZE]; /* canonical; empty if the program is not the sysroot's */
    /* What /proc/self/exe stands for, if the kernel has started the loader instead; or empty. */
    char program[SYSROOT_PATH_SIZE];
};

struct sysroot_search {
    const struct sysroot_view *view;
    /* As the system call, with a negative error number. */
    long (*read_link)(const char *path, char *text, size_t room);
    bool follows_last; /* if that is a symbolic link */
    char *found;       /* of SYSROOT_PATH_SIZE bytes */
    /* Of the walk under way. */
    size_t root_length, length;
    char *rest; /* at the end of `text`, with room before it for what links add */
    char text[2 * SYSROOT_PATH_SIZE];
};

static inline size_t sysroot_span(const char *text, char stop)
{
    /* Volatile, or the compiler would call the C library for this. */
    const volatile char *end = text;
    while (*end && *end != stop)
        end++;
    return end - text;
}

/* Whether `path` starts with one of the strings of a list that ends with an empty one. A slash at
 * the end of such a string also matches the path's end. */
static inline bool sysroot_is_among(const char *path, const char *starts)
{
    for (; *starts; starts += sysroot_span(starts, 0) + 1) {
        size_t same = 0;
        while (starts[same] && starts[same] == path[same])
            same++;
        if (!starts[same] || (starts[same] == '/' && !starts[same + 1] && !path[same]))
            return true;
    }
    return false;
}

/* What follows the sysroot's own path, or NULL. */
static inline const char *sysroot_within(const char *folder, const char *path)
{
    for (; *folder; folder++)
        if (*path++ != *folder)
            return NULL;
    return !*path || *path == '/' ? path : NULL;
}

static inline bool sysroot_names_program(const struct sysroot_view *view, const char *path)
{
    const char *rest = sysroot_within("/proc/self/exe", path);
    return view->program[0] && rest && !*rest;
}

static inline bool sysroot_append(struct sysroot_search *search, const char *text, size_t size)
{
    if (search->length + size >= SYSROOT_PATH_SIZE)
        return false;
    __builtin_memcpy(search->found + search->length, text, size);
    search->found[search->length += size] = '\0';
    return true;
}

static inline size_t sysroot_parent_length(const char *path, size_t length, size_t least)
{
    while (length > least && path[--length] != '/')
        continue;
    return length;
}

/* Puts the link's text, which starts `search->text`, before the rest of the path. */
static inline void sysroot_follow(struct sysroot_search *search, size_t size)
{
    search->text[size] = '\0';
    const char *text = sysroot_within(search->view->folder, search->text) ?: search->text;
    size -= text - search->text;
    search->length = search->text[0] == '/' ? search->root_length
                                            : sysroot_parent_length(search->found, search->length,
                                                                    search->root_length);
    search->rest = __builtin_memmove(search->rest - size, text, size);
}

/* Ends a walk with the rest of the path as it is. Gives the number of names in that. */
static inline long sysroot_keep_rest(struct sysroot_search *search)
{
    long names = 0;
    for (const char *at = search->rest; *at; at++)
        names += at[0] == '/' && at[1] && at[1] != '/';
    return sysroot_append(search, search->rest, sysroot_span(search->rest, 0)) ? names
                                                                               : -ENAMETOOLONG;
}

/* Follows `search->rest`. Gives how many of its names do not exist, or an error. */
static inline long sysroot_walk(struct sysroot_search *search)
{
    char *found = search->found;
    for (unsigned links = 0; search->rest[search->rest[0] == '/'];) {
        const char *name = search->rest + (search->rest[0] == '/');
        size_t size = sysroot_span(name, '/');
        search->rest += name + size - search->rest;
        if (size == 2 && name[0] == '.' && name[1] == '.')
            search->length = sysroot_parent_length(found, search->length, search->root_length);
        if (!size || (size <= 2 && name[0] == '.' && name[size - 1] == '.'))
            continue;
        if (!sysroot_append(search, "/", 1) || !sysroot_append(search, name, size))
            return -ENAMETOOLONG;
        if (sysroot_is_among(found + search->root_length, "/proc/\0/sys/\0/dev/\0/tmp/\0")) {
            search->length -= search->root_length;
            __builtin_memmove(found, found + search->root_length, search->length);
            return MIN(sysroot_keep_rest(search), 0);
        }
        long room = search->rest - search->text - 1;
        long length = search->read_link(found, search->text, room);
        if (length < 0 && length != -EINVAL)
            return (length = sysroot_keep_rest(search)) < 0 ? length : length + 1;
        if (length < 0 || (!search->rest[0] && !search->follows_last))
            continue;
        if (length == room || ++links > SYSROOT_LINK_LIMIT)
            return length == room ? -ENAMETOOLONG : -ELOOP;
        sysroot_follow(search, length);
    }
    return sysroot_keep_rest(search);
}

static inline long sysroot_walk_from(struct sysroot_search *search, const char *start,
                                     const char *path)
{
    size_t size = sysroot_span(path, 0) + 1, start_size = sysroot_span(start, 0);
    search->rest = __builtin_memcpy(search->text + sizeof search->text - size, path, size);
    search->rest = __builtin_memcpy(search->rest - start_size, start, start_size);
    search->length = 0;
    search->root_length = sysroot_span(search->view->folder, 0);
    sysroot_append(search, search->view->folder, search->root_length);
    return sysroot_walk(search);
}

/* Packages that are only unpacked lack the links from /lib and /bin into /usr. */
static inline long sysroot_walk_merged(struct sysroot_search *search, const char *path)
{
    long missing = sysroot_walk_from(search, "", path);
    if (missing <= 0 || !sysroot_is_among(path, "/lib\0/bin/\0/sbin/\0"))
        return missing;
    return sysroot_walk_from(search, "/usr", path) == 0 ? 0 : sysroot_walk_from(search, "", path);
}

static inline long sysroot_count_missing_outside(struct sysroot_search *search, const char *path)
{
    size_t length = sysroot_span(path, 0);
    char *copy = __builtin_memcpy(search->text, path, length + 1), ignored;
    long missing = 0;
    for (; length && search->read_link(copy, &ignored, 1) == -ENOENT; missing++)
        copy[length = sysroot_parent_length(copy, length, 0)] = '\0';
    return missing;
}

/* Gives 1 with the real path in `search->found`, 0 if `path` stays as it is, or an error number.
 * `path` has less than SYSROOT_PATH_SIZE bytes, and lies elsewhere than `found`. */
static inline long sysroot_locate(struct sysroot_search *search, const char *path)
{
    static const char libraries[] = "/lib/\0/lib32/\0/lib64/\0/usr/lib/\0/usr/lib32/\0/usr/lib64/\0"
                                    "/usr/local/lib/\0/etc/ld.so.\0/etc/ld-musl-\0";
    const struct sysroot_view *view = search->view;
    if (!view->folder[0] || path[0] != '/')
        return 0;
    if (search->follows_last && sysroot_names_program(view, path)) {
        search->length = 0;
        return sysroot_append(search, view->program, sysroot_span(view->program, 0));
    }
    const char *within = sysroot_within(view->folder, path);
    long missing = sysroot_walk_merged(search, within ?: path);
    if (missing <= 0 || within || sysroot_is_among(path, libraries))
        return missing < 0 ? missing : 1;
    long outside = sysroot_count_missing_outside(search, path);
    return outside > missing || (outside == missing && !sysroot_is_among(path, "/home/\0/root/\0"));
}
