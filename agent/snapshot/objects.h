/* What objects.c and streams.c know of a descriptor from the start point. */
#pragma once

#include <sys/time.h>

#include "agent/snapshot/snapshot.h"

/* A message that waits to be read, a part of a file, or the value of a socket option. */
struct chunk {
    struct chunk *next;
    uint64_t position; /* in the file; or the option's index */
    size_t size;
    uint8_t bytes[];
};

struct object {
    int fd;
    enum object_type type; /* OBJECT_OTHER if it is not made anew */
    const struct described_object *described;
    bool is_inherited;
    long flags;
    uint64_t inode;
    struct object *original; /* the first descriptor of the same open file, or NULL */
    struct object *peer;     /* the other end, or NULL */
    struct chunk *content;
    union {
        long pipe_size;
        bool is_semaphore;
        struct itimerspec timer;
        struct {
            int domain, type, protocol;
            bool is_connected, has_ended; /* nothing more can arrive */
            struct chunk *options;
        } socket;
        struct {
            long size, seals;
        } file;
    };
};

struct objects {
    struct object items[DESCRIBED_FILES];
    size_t count;
};

#define objects_each(item, list) \
    for (struct object *item = (list)->items; item < (list)->items + (list)->count; item++)

/* Zeroed memory that is never freed. */
void *objects_allocate(struct thread *thread, size_t size);
/* Gives the end of the list. */
struct chunk **objects_append(struct thread *thread, struct chunk **end, uint64_t position,
                              const void *bytes, size_t size);
/* Puts a new descriptor in the place of the object's, and closes it. */
void objects_install(struct thread *thread, const struct object *object, long fd);
/* Moves a new descriptor to a number that no object has. */
long objects_set_aside(long fd);

/* ---- streams.c: pipes and sockets ---- */

/* Finds their other ends, and takes what waits in them. Those that lead outside the process become
 * OBJECT_OTHER. */
void streams_prepare(struct thread *thread, struct objects *objects);
/* Both ends at once. */
void streams_renew(struct thread *thread, const struct object *object);
