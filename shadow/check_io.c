/* The read and write families. */
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <wchar.h>

#include "shadow/checks.h"
#include "shadow/system.h"

struct landing landing_begin(void *buffer, size_t size)
{
    struct landing landing = {buffer, buffer, bounds_room(buffer), size};
    if (LIKELY(size <= landing.room))
        return landing;
    landing.place = system_map(size, PROT_READ | PROT_WRITE);
    if (!landing.place)
        report_range(buffer, size, ACCESS_WRITE);
    bytes_copy(landing.place, buffer, landing.room);
    return landing;
}

void landing_end(const struct landing *landing, ssize_t arrived)
{
    if (LIKELY(landing->place == landing->buffer))
        return;
    /* A truncated datagram counts bytes that were not stored. */
    check_write(landing->buffer, MIN((size_t)MAX(arrived, 0), landing->size));
    bytes_copy(landing->buffer, landing->place, landing->room);
    system_unmap(landing->place, landing->size);
}

/* A _chk form aborts if the size asked for is above `known`, whatever arrives. */
static void check_known(void *buffer, size_t size, size_t known)
{
    if (size > known)
        check_write(buffer, size);
}

/* `parameters` and `arguments` are what follows the size. */
#define READ(name, known, parameters, arguments)                              \
    REPLACE(ssize_t, name, int fd, void *buffer, size_t size LIST parameters) \
    {                                                                         \
        check_known(buffer, size, known);                                     \
        struct landing landing = landing_begin(buffer, size);                 \
        ssize_t arrived = REAL(name)(fd, landing.place, size LIST arguments); \
        landing_end(&landing, arrived);                                       \
        return arrived;                                                       \
    }

READ(read, NO_LIMIT, (), ())
READ(__read_chk, known, (, size_t known), (, known))
READ(pread, NO_LIMIT, (, off_t offset), (, offset))
READ(pread64, NO_LIMIT, (, off64_t offset), (, offset))
READ(__pread_chk, known, (, off_t offset, size_t known), (, offset, known))
READ(__pread64_chk, known, (, off64_t offset, size_t known), (, offset, known))
READ(getdents64, NO_LIMIT, (), ())
READ(recv, NO_LIMIT, (, int flags), (, flags))
READ(__recv_chk, known, (, size_t known, int flags), (, known, flags))
READ(recvfrom, NO_LIMIT, (, int flags, void *from, socklen_t *length), (, flags, from, length))
READ(__recvfrom_chk, known, (, size_t known, int flags, void *from, socklen_t *length),
     (, known, flags, from, length))

/* Here they are what follows the buffer. */
#define READ_ITEMS(name, known, parameters, arguments)                                           \
    REPLACE(size_t, name, void *buffer LIST parameters, size_t size, size_t count, FILE *stream) \
    {                                                                                            \
        check_known(buffer, times(count, size), known);                                          \
        struct landing landing = landing_begin(buffer, times(count, size));                      \
        if (LIKELY(landing.place == buffer))                                                     \
            return REAL(name)(buffer LIST arguments, size, count, stream);                       \
        /* By bytes, as part of an item is stored too. */                                        \
        size_t arrived = REAL(name)(landing.place LIST arguments, 1, landing.size, stream);      \
        landing_end(&landing, arrived);                                                          \
        return arrived / size;                                                                   \
    }

READ_ITEMS(fread, NO_LIMIT, (), ())
READ_ITEMS(fread_unlocked, NO_LIMIT, (), ())
READ_ITEMS(__fread_chk, known, (, size_t known), (, known))
READ_ITEMS(__fread_unlocked_chk, known, (, size_t known), (, known))

/* A line may hold NULs, so its end is the last character that is not the landing's own zero. */
static size_t line_size(const struct landing *landing, size_t unit)
{
    const char *line = landing->place;
    size_t size = landing->size;
    while (size > landing->room && !line[size - 1])
        size--;
    if (size > landing->room)
        return ALIGN_UP(size, unit) + unit;
    return (check_length(line, landing->size / unit, unit) + 1) * unit;
}

/* The _chk forms abort only once the line is too long, so they are told of the landing's size. */
#define READ_LINE(name, unit, parameters, arguments)                                    \
    REPLACE(void *, name, void *buffer LIST parameters, int count, FILE *stream)        \
    {                                                                                   \
        struct landing landing = landing_begin(buffer, (size_t)MAX(count, 0) * (unit)); \
        UNUSED bool moved = landing.place != buffer;                                    \
        bool got = REAL(name)(landing.place LIST arguments, count, stream);             \
        landing_end(&landing, got &&moved ? line_size(&landing, unit) : 0);             \
        return got ? buffer : NULL;                                                     \
    }

#define READ_LINES(name, unit)    \
    READ_LINE(name, unit, (), ()) \
    READ_LINE(__##name##_chk, unit, (, size_t known), (, moved ? (size_t)count : known))

READ_LINES(fgets, 1)
READ_LINES(fgets_unlocked, 1)
READ_LINES(fgetws, WIDE)
READ_LINES(fgetws_unlocked, WIDE)

#define READ_LINK(name, known, parameters, arguments)                                   \
    REPLACE(ssize_t, name, const char *path, void *buffer, size_t size LIST parameters) \
    {                                                                                   \
        check_string(path, NO_LIMIT, 1);                                                \
        check_known(buffer, size, known);                                               \
        struct landing landing = landing_begin(buffer, size);                           \
        ssize_t length = REAL(name)(path, landing.place, size LIST arguments);          \
        landing_end(&landing, length);                                                  \
        return length;                                                                  \
    }

READ_LINK(readlink, NO_LIMIT, (), ())
READ_LINK(__readlink_chk, known, (, size_t known), (, known))

/* Of several buffers, only the first that is too short needs a landing: data that reaches a later
 * one has overflowed it. The caller's list is left as it is. */
struct scatter {
    const struct iovec *parts;
    size_t count, before; /* bytes ahead of the landing */
    struct landing landing;
    struct iovec *copy;
};

static struct scatter scatter_begin(const struct iovec *parts, size_t count)
{
    struct scatter scatter = {.parts = parts, .count = parts && count <= IOV_MAX ? count : 0};
    size_t size = scatter.count * sizeof(*parts), i = 0;
    check_read(parts, size);
    for (; i < scatter.count && parts[i].iov_len <= bounds_room(parts[i].iov_base); i++)
        scatter.before += parts[i].iov_len;
    if (i < scatter.count && (scatter.copy = system_map(size, PROT_READ | PROT_WRITE))) {
        scatter.landing = landing_begin(parts[i].iov_base, parts[i].iov_len);
        bytes_copy(scatter.copy, parts, size);
        scatter.parts = scatter.copy;
        scatter.copy[i].iov_base = scatter.landing.place;
    }
    return scatter;
}

static void scatter_end(const struct scatter *scatter, ssize_t arrived)
{
    if (!scatter->copy)
        return;
    landing_end(&scatter->landing, arrived - scatter->before);
    system_unmap(scatter->copy, scatter->count * sizeof(*scatter->copy));
}

/* The plain form ignores the arguments that it does not have, here and below. */
#define READ_PARTS(name)                                                                 \
    REPLACE(ssize_t, name, int fd, const struct iovec *parts, int count, off64_t offset, \
            int flags)                                                                   \
    {                                                                                    \
        struct scatter scatter = scatter_begin(parts, count);                            \
        ssize_t arrived = REAL(name)(fd, scatter.parts, count, offset, flags);           \
        scatter_end(&scatter, arrived);                                                  \
        return arrived;                                                                  \
    }

READ_PARTS(readv)
READ_PARTS(preadv)
READ_PARTS(preadv64)
READ_PARTS(preadv2)
READ_PARTS(preadv64v2)

REPLACE(ssize_t, recvmsg, int fd, struct msghdr *message, int flags)
{
    check_write(message, sizeof(*message));
    struct iovec *parts = message->msg_iov;
    struct scatter scatter = scatter_begin(parts, message->msg_iovlen);
    message->msg_iov = (struct iovec *)scatter.parts;
    ssize_t arrived = REAL(recvmsg)(fd, message, flags);
    message->msg_iov = parts;
    scatter_end(&scatter, arrived);
    return arrived;
}

#define WRITE(name)                                                                       \
    REPLACE(ssize_t, name, int fd, const void *buffer, size_t size, long offset_or_flags, \
            const void *to, socklen_t length)                                             \
    {                                                                                     \
        check_read(buffer, size);                                                         \
        return REAL(name)(fd, buffer, size, offset_or_flags, to, length);                 \
    }

WRITE(write)
WRITE(pwrite)
WRITE(pwrite64)
WRITE(send)
WRITE(sendto)

static void check_parts(const struct iovec *parts, size_t count)
{
    if (!parts || count > IOV_MAX)
        return;
    check_read(parts, count * sizeof(*parts));
    for (size_t i = 0; i < count; i++)
        check_read(parts[i].iov_base, parts[i].iov_len);
}

#define WRITE_PARTS(name)                                                                \
    REPLACE(ssize_t, name, int fd, const struct iovec *parts, int count, off64_t offset, \
            int flags)                                                                   \
    {                                                                                    \
        check_parts(parts, count);                                                       \
        return REAL(name)(fd, parts, count, offset, flags);                              \
    }

WRITE_PARTS(writev)
WRITE_PARTS(pwritev)
WRITE_PARTS(pwritev64)
WRITE_PARTS(pwritev2)
WRITE_PARTS(pwritev64v2)

REPLACE(ssize_t, sendmsg, int fd, const struct msghdr *message, int flags)
{
    check_read(message, sizeof(*message));
    check_parts(message->msg_iov, message->msg_iovlen);
    return REAL(sendmsg)(fd, message, flags);
}

#define WRITE_ITEMS(name)                                                              \
    REPLACE(size_t, name, const void *buffer, size_t size, size_t count, FILE *stream) \
    {                                                                                  \
        check_read(buffer, times(count, size));                                        \
        return REAL(name)(buffer, size, count, stream);                                \
    }

WRITE_ITEMS(fwrite)
WRITE_ITEMS(fwrite_unlocked)

/* Functions that read the whole of their first argument. */
#define TAKE_STRING(type, name, unit)                     \
    REPLACE(type, name, const void *string, void *second) \
    {                                                     \
        check_string(string, NO_LIMIT, unit);             \
        return REAL(name)(string, second);                \
    }

TAKE_STRING(int, perror, 1)
TAKE_STRING(int, puts, 1)
TAKE_STRING(int, fputs, 1)
TAKE_STRING(int, fputs_unlocked, 1)
TAKE_STRING(int, fputws, WIDE)
TAKE_STRING(int, fputws_unlocked, WIDE)
