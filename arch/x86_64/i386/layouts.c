/* The structs that i386 lays out differently. */
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "arch/x86_64/i386/calls.h"

/* ---- Structs with the same fields in the same order ---- */

/* A letter for each field, perhaps after a count. On i386 none is aligned to more than 4 bytes. */
enum field {
    FIELD_SHORT = 'h',
    FIELD_INT = 'i',
    FIELD_LONG = 'l',
    FIELD_POINTER = 'p', /* or an unsigned long */
    FIELD_64_BITS = 'q',
    FIELD_LIMIT = 'r',     /* the largest value stands for all that are larger */
    FIELD_OLD_LIMIT = 'R', /* the same, with 31 bits */
    FIELD_NARROW_PADDING = 'x',
    FIELD_WIDE_PADDING = 'X',
};

static struct layout_sizes size_of(char field)
{
    switch (field) {
    case FIELD_SHORT:
        return (struct layout_sizes){2, 2};
    case FIELD_INT:
        return (struct layout_sizes){4, 4};
    case FIELD_64_BITS:
        return (struct layout_sizes){8, 8};
    case FIELD_NARROW_PADDING:
        return (struct layout_sizes){4, 0};
    case FIELD_WIDE_PADDING:
        return (struct layout_sizes){0, 4};
    default:
        return (struct layout_sizes){4, 8};
    }
}

struct field_walk {
    const char *rest;
    unsigned repeats;
    char field;
    struct layout_sizes at, size;
};

/* False at the end, where `at` is the size of the whole. */
static bool next_field(struct field_walk *walk)
{
    walk->at.narrow += walk->size.narrow;
    walk->at.wide += walk->size.wide;
    if (walk->repeats > 1) {
        walk->repeats--;
        return true;
    }
    for (walk->repeats = 0; *walk->rest >= '0' && *walk->rest <= '9'; walk->rest++)
        walk->repeats = walk->repeats * 10 + (*walk->rest - '0');
    walk->field = *walk->rest++;
    walk->size = size_of(walk->field);
    walk->at.narrow = ALIGN_UP(walk->at.narrow, walk->size.narrow == 2 ? 2 : 4);
    walk->at.wide = ALIGN_UP(walk->at.wide, MAX(walk->size.wide, 1));
    return walk->field;
}

static uint64_t load(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | at[size];
    return value;
}

static void store(uint8_t *at, size_t size, uint64_t value)
{
    for (; size--; value >>= 8)
        *at++ = (uint8_t)value;
}

static void widen_fields(const char *fields, uint8_t *wide, const uint8_t *narrow)
{
    for (struct field_walk walk = {fields}; next_field(&walk);) {
        uint64_t value = load(narrow + walk.at.narrow, walk.size.narrow);
        if (walk.field == FIELD_LONG || (walk.field == FIELD_LIMIT && value == UINT32_MAX))
            value = (int64_t)(int32_t)value;
        store(wide + walk.at.wide, walk.size.wide, value);
    }
}

static void narrow_fields(const char *fields, uint8_t *narrow, const uint8_t *wide)
{
    for (struct field_walk walk = {fields}; next_field(&walk);) {
        uint64_t value = load(wide + walk.at.wide, walk.size.wide);
        if (walk.field == FIELD_LIMIT || walk.field == FIELD_OLD_LIMIT)
            value = MIN(value, walk.field == FIELD_LIMIT ? UINT32_MAX : INT32_MAX);
        store(narrow + walk.at.narrow, walk.size.narrow, value);
    }
}

/* ---- The others ---- */

struct narrow_time {
    uint32_t seconds, nanoseconds;
};

struct narrow_stat {
    uint32_t device, inode;
    uint16_t mode, links, user, group;
    uint32_t special_device, size, block_size, blocks;
    struct narrow_time times[3];
    uint32_t unused[2];
};

struct __attribute__((packed)) narrow_stat64 {
    uint64_t device;
    uint32_t unused, low_inode, mode, links, user, group;
    uint64_t special_device;
    uint32_t unused_too;
    uint64_t size;
    uint32_t block_size;
    uint64_t blocks;
    struct narrow_time times[3];
    uint64_t inode;
};

struct old_action {
    uint32_t handler, mask, flags, restorer;
};

static struct narrow_time time_of(struct timespec time)
{
    return (struct narrow_time){time.tv_sec, time.tv_nsec};
}

static uint16_t short_id(uint32_t id)
{
    const uint16_t nobody = 65534;
    return id > UINT16_MAX ? nobody : id;
}

static bool narrow_stat(void *narrow, const void *wide)
{
    const struct stat *status = wide;
    *(struct narrow_stat *)narrow = (struct narrow_stat){
        .device = status->st_dev,
        .inode = status->st_ino,
        .mode = status->st_mode,
        .links = status->st_nlink,
        .user = short_id(status->st_uid),
        .group = short_id(status->st_gid),
        .special_device = status->st_rdev,
        .size = status->st_size,
        .block_size = status->st_blksize,
        .blocks = status->st_blocks,
        .times = {time_of(status->st_atim), time_of(status->st_mtim), time_of(status->st_ctim)},
    };
    return status->st_ino <= UINT32_MAX && status->st_nlink <= UINT16_MAX &&
           status->st_size <= INT32_MAX;
}

static bool narrow_stat64(void *narrow, const void *wide)
{
    const struct stat *status = wide;
    *(struct narrow_stat64 *)narrow = (struct narrow_stat64){
        .device = status->st_dev,
        .low_inode = status->st_ino,
        .mode = status->st_mode,
        .links = status->st_nlink,
        .user = status->st_uid,
        .group = status->st_gid,
        .special_device = status->st_rdev,
        .size = status->st_size,
        .block_size = status->st_blksize,
        .blocks = status->st_blocks,
        .times = {time_of(status->st_atim), time_of(status->st_mtim), time_of(status->st_ctim)},
        .inode = status->st_ino,
    };
    return true;
}

static void widen_old_action(void *wide, const void *narrow)
{
    const struct old_action *action = narrow;
    *(struct kernel_sigaction *)wide =
        (struct kernel_sigaction){action->handler, action->flags, action->restorer, action->mask};
}

static bool narrow_old_action(void *narrow, const void *wide)
{
    const struct kernel_sigaction *action = wide;
    *(struct old_action *)narrow =
        (struct old_action){action->handler, action->mask, action->flags, action->restorer};
    return true;
}

/* Memory that does not fit as bytes is counted in pages. */
static bool narrow_sysinfo(void *narrow, const void *wide)
{
    const unsigned page_size = 4096;
    struct sysinfo info = *(const struct sysinfo *)wide;
    __kernel_ulong_t *sizes[] = {&info.totalram,  &info.freeram,  &info.sharedram, &info.bufferram,
                                 &info.totalswap, &info.freeswap, &info.totalhigh, &info.freehigh};
    if ((info.totalram | info.totalswap) >> 32)
        for (; info.mem_unit < page_size; info.mem_unit *= 2)
            for (size_t i = 0; i < COUNT_OF(sizes); i++)
                *sizes[i] /= 2;
    narrow_fields("l9p2h2pi2x", narrow, (const uint8_t *)&info);
    return true;
}

/* Which member of the union is in use follows from the code, and for the kernel's own from the
 * signal. */
static const char *siginfo_fields(const siginfo_t *info)
{
    const char *const sent = "3iX2ip", *const fault = "3i4p", *const ready = "3ili";
    if (info->si_code <= 0 || info->si_code == SI_KERNEL)
        return info->si_code == SI_SIGIO ? ready : sent;
    switch (info->si_signo) {
    case SIGILL:
    case SIGTRAP:
    case SIGBUS:
    case SIGFPE:
    case SIGSEGV:
        return fault;
    case SIGCHLD:
        return "3iX3i2l";
    case SIGSYS:
        return "3ip2i";
    default:
        return ready;
    }
}

static bool narrow_siginfo(void *narrow, const void *wide)
{
    memset(narrow, 0, sizeof(siginfo_t));
    narrow_fields(siginfo_fields(wide), narrow, wide);
    return true;
}

static const struct {
    const char *fields; /* or else: */
    struct layout_sizes sizes;
    bool (*narrow)(void *narrow, const void *wide);
    void (*widen)(void *wide, const void *narrow);
} layouts[LAYOUTS] = {
    [LAYOUT_LONG] = {"l"},
    [LAYOUT_TIME] = {"2l"},
    [LAYOUT_TIME64] = {"qpx"},
    [LAYOUT_TWO_TIMES] = {"4l"},
    [LAYOUT_TWO_TIMES64] = {"qpxqpx"},
    [LAYOUT_TIMEX] = {"i4li8li5l12i"},
    [LAYOUT_USAGE] = {"18l"},
    [LAYOUT_LIMIT] = {"2r"},
    [LAYOUT_OLD_LIMIT] = {"2R"},
    [LAYOUT_LOCK] = {"2h2li"},
    [LAYOUT_LOCK64] = {"2h2qi"},
    [LAYOUT_FILTER] = {"hp"},
    [LAYOUT_ACTION] = {"3pq"},
    [LAYOUT_OLD_MASK] = {"p"},
    [LAYOUT_MASK_HOLDER] = {"2p"},
    [LAYOUT_STACK] = {"pip"},
    [LAYOUT_EVENT] = {"p14i"},
    [LAYOUT_CHILD_INFO] = {"3iX3i26X"},
    [LAYOUT_SYSINFO] = {NULL, {64, sizeof(struct sysinfo)}, narrow_sysinfo},
    [LAYOUT_STAT] = {NULL, {sizeof(struct narrow_stat), sizeof(struct stat)}, narrow_stat},
    [LAYOUT_STAT64] = {NULL, {sizeof(struct narrow_stat64), sizeof(struct stat)}, narrow_stat64},
    [LAYOUT_SIGINFO] = {NULL, {sizeof(siginfo_t), sizeof(siginfo_t)}, narrow_siginfo},
    [LAYOUT_OLD_ACTION] = {NULL,
                           {sizeof(struct old_action), sizeof(struct kernel_sigaction)},
                           narrow_old_action,
                           widen_old_action},
};

struct layout_sizes layout_measure(enum layout layout)
{
    struct field_walk walk = {layouts[layout].fields};
    if (!walk.rest)
        return layouts[layout].sizes;
    while (next_field(&walk))
        continue;
    return walk.at;
}

void layout_widen(enum layout layout, void *wide, const void *narrow)
{
    if (layouts[layout].fields)
        widen_fields(layouts[layout].fields, wide, narrow);
    else
        layouts[layout].widen(wide, narrow);
}

bool layout_narrow(enum layout layout, void *narrow, const void *wide)
{
    if (!layouts[layout].fields)
        return layouts[layout].narrow(narrow, wide);
    narrow_fields(layouts[layout].fields, narrow, wide);
    return true;
}

/* A file's size is the only field that can follow from the input. */
void layout_note_given(enum layout layout, uint64_t address, const void *wide)
{
    uint64_t size = (uint64_t)wide + offsetof(struct stat, st_size);
    if (layout == LAYOUT_STAT)
        agent_note_copy(address + offsetof(struct narrow_stat, size), size, sizeof(uint32_t));
    else if (layout == LAYOUT_STAT64)
        agent_note_copy(address + offsetof(struct narrow_stat64, size), size, sizeof(uint64_t));
}
