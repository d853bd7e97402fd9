/* Lists folders that have entries in both layers.
 *
 * A read from the start writes the whole listing to a file in the store. From then on, the
 * descriptor's offset says which listing it is at, and where. So dup, fork and seekdir need no
 * care, and entries that come or go meanwhile move no others. */
#include <dirent.h>
#include <unistd.h>

#include "agent/files/layer.h"

/* An offset is this mark, the listing's number, and the offset in that. Every file system takes one
 * of this size, and none is likely to give it. */
#define OFFSET_MARK (5ULL << (NUMBER_BITS + POSITION_BITS))

enum {
    POSITION_BITS = 28,
    NUMBER_BITS = 12,
    /* A 32-bit program has a long for an offset. It gets a negative one, which no file system
     * gives, and in which the position counts in the units that entries are aligned to. */
    NARROW_POSITION_BITS = 31 - NUMBER_BITS,
    ENTRY_UNIT = 8,
    LARGEST_LISTING = AGENT_I386 ? ENTRY_UNIT << NARROW_POSITION_BITS : 1 << POSITION_BITS,
    BATCH_SIZE = 1024,
    NAME_OFFSET = offsetof(struct folder_entry, name),
    LARGEST_ENTRY = ALIGN_UP(NAME_OFFSET + 256, 8),
};

bool entry_is_dots(const struct folder_entry *entry)
{
    return text_is_same(entry->name, ".") || text_is_same(entry->name, "..");
}

long folder_visit_real(const char *path, entry_visitor visit, void *context)
{
    _Alignas(8) char batch[BATCH_SIZE];
    long fd = sys(openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), result = MIN(fd, 0);
    for (long size; result == 0 && (size = sys(getdents64, fd, batch, sizeof batch)) > 0;)
        for (char *at = batch; result == 0 && at < batch + size;
             at += ((struct folder_entry *)at)->size)
            result = visit(context, (struct folder_entry *)at);
    sys(close, fd);
    return result;
}

struct merging {
    struct place *folder;
    bool wants_private;
    entry_visitor visit;
    void *context;
};

static long visit_if_shown(void *context, const struct folder_entry *entry)
{
    const struct merging *merging = context;
    struct place *place = merging->folder;
    size_t length = place->length;
    bool fits = place_push(place, entry->name, text_length(entry->name)) == 0;
    bool is_private = fits && (place_marks(place) & MARK_PRIVATE);
    bool is_replaced = fits && place->is_input && !is_private && entry->size;
    place_cut(place, length);
    return is_private == merging->wants_private && !is_replaced
               ? merging->visit(merging->context, entry)
               : 0;
}

/* NULL unless --input-path lies in the folder. */
static const char *input_name_in(const struct place *folder)
{
    const char *path = agent.boot->input_path;
    if (!path[0] || !place_is(folder, path, true) || !path[folder->length])
        return NULL;
    const char *name = path + folder->length + 1;
    for (const char *at = name; *at; at++)
        if (*at == '/' || at - name == 255)
            return NULL;
    return name;
}

/* Its entry is the only one with no size. */
static __attribute__((noinline)) long visit_input(struct merging *merging)
{
    const char *name = input_name_in(merging->folder);
    _Alignas(8) char bytes[LARGEST_ENTRY];
    struct folder_entry *entry = (struct folder_entry *)bytes;
    if (!name)
        return 0;
    *entry = (struct folder_entry){agent.channel->input_state.inode, .type = DT_REG};
    text_append(entry->name, name);
    return visit_if_shown(merging, entry);
}

long folder_visit(struct place *folder, entry_visitor visit, void *context)
{
    struct merging merging = {folder, false, visit, context};
    bool is_merged = place_marks(folder) & MARK_MERGED;
    long result =
        folder_visit_real(place_lower(folder), visit_if_shown, &merging) ?: visit_input(&merging);
    merging.wants_private = true;
    return result == 0 && is_merged ? folder_visit_real(folder->upper, visit_if_shown, &merging)
                                    : result;
}

static long open_listing(uint64_t offset, int flags)
{
    char path[PATH_CAPACITY];
    text_append_number(text_append(text_append(path, agent.boot->file_store), STORE_LISTINGS),
                       (offset >> POSITION_BITS) % (1 << NUMBER_BITS), 10);
    long fd = sys(openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
    if (fd >= 0 && (flags & O_CREAT))
        sys(fchmod, fd, 0600);
    return fd;
}

static bool is_in_listing(uint64_t offset)
{
    return ALIGN_DOWN(offset, 1ULL << (NUMBER_BITS + POSITION_BITS)) == OFFSET_MARK;
}

static int64_t shown_offset(uint64_t offset)
{
    if (!AGENT_I386 || !is_in_listing(offset))
        return (int64_t)offset;
    int64_t number = (int64_t)(offset - OFFSET_MARK) >> POSITION_BITS;
    return INT32_MIN + (number << NARROW_POSITION_BITS) +
           (int64_t)(offset % (1 << POSITION_BITS) / ENTRY_UNIT);
}

static uint64_t real_offset(int64_t shown)
{
    uint64_t bits = shown - INT32_MIN;
    return OFFSET_MARK | bits >> NARROW_POSITION_BITS << POSITION_BITS |
           bits % (1 << NARROW_POSITION_BITS) * ENTRY_UNIT;
}

struct writing {
    long fd;
    uint64_t offset;
    size_t size;
    _Alignas(8) char batch[4 * BATCH_SIZE];
};

static long flush(struct writing *writing)
{
    long size = (long)writing->size;
    writing->size = 0;
    return sys(write, writing->fd, writing->batch, size) == size ? 0 : -ENOSPC;
}

static long write_entry(void *context, const struct folder_entry *entry)
{
    struct writing *writing = context;
    struct folder_entry *copy = (struct folder_entry *)(writing->batch + writing->size);
    size_t size = ALIGN_UP(NAME_OFFSET + text_length(entry->name) + 1, ENTRY_UNIT);
    if (writing->offset % (1 << POSITION_BITS) + size >= LARGEST_LISTING)
        return -EOVERFLOW;
    writing->size += size;
    writing->offset += size;
    memset(copy, 0, size);
    *copy = (struct folder_entry){entry->inode, shown_offset(writing->offset), size, entry->type};
    text_append(copy->name, entry->name);
    return writing->size + LARGEST_ENTRY > sizeof writing->batch ? flush(writing) : 0;
}

/* Gives the offset of its start. */
static long write_listing(struct place *folder)
{
    uint64_t number = __atomic_fetch_add(&shared_files()->counts.listings, 1, __ATOMIC_RELAXED);
    uint64_t start = OFFSET_MARK | (number % (1 << NUMBER_BITS)) << POSITION_BITS;
    struct writing writing = {open_listing(start, O_WRONLY | O_CREAT | O_TRUNC), start};
    if (writing.fd < 0)
        return writing.fd;
    long result = folder_visit(folder, write_entry, &writing) ?: flush(&writing);
    sys(close, writing.fd);
    return result ?: (long)start;
}

/* The older call has the type last, in an entry of the same size. */
static void move_type_to_end(struct folder_entry *entry)
{
    uint8_t type = entry->type;
    memmove(&entry->type, entry->name, entry->size - NAME_OFFSET);
    ((uint8_t *)entry)[entry->size - 1] = type;
}

static long read_listing(const struct syscall *call, uint64_t offset)
{
    _Alignas(8) char batch[4 * BATCH_SIZE];
    long fd = open_listing(offset, O_RDONLY);
    long size = sys(pread64, fd, batch, sizeof batch, offset % (1 << POSITION_BITS)), used = 0;
    sys(close, fd);
    long room = MIN(size, (long)(uint32_t)call->arguments[2]);
    for (struct folder_entry *entry; used + NAME_OFFSET < room; used += entry->size) {
        entry = (struct folder_entry *)(batch + used);
        if (entry->size <= NAME_OFFSET || used + entry->size > room)
            break;
        if (call->number == SYS_getdents)
            move_type_to_end(entry);
    }
    if (size && !used)
        return -EINVAL;
    if (!machine_copy((void *)call->arguments[1], batch, used))
        return -EFAULT;
    sys(lseek, call->arguments[0], offset + used, SEEK_SET);
    return used;
}

long listing_read(struct file_call *request)
{
    int fd = (int)request->call.arguments[0];
    long offset = sys(lseek, fd, 0, SEEK_CUR);
    struct place folder;
    if (offset == 0 && resolve_descriptor(&folder, fd) == 0 && folder.layer == LAYER_LOWER &&
        (folder.is_diverted || (place_marks(&folder) & MARK_MERGED) || input_name_in(&folder))) {
        offset = place_look(&folder) ?: write_listing(&folder);
        if (offset < 0)
            return offset;
    }
    return is_in_listing(offset) ? read_listing(&request->call, offset) : pass_on(request);
}

static bool is_folder(int fd)
{
    struct stat status;
    return sys(fstat, fd, &status) == 0 && S_ISDIR(status.st_mode);
}

long listing_seek(struct file_call *request)
{
    uint64_t *arguments = request->call.arguments;
    int64_t wanted = (int64_t)arguments[1];
    if (arguments[2] == SEEK_SET && wanted < 0 && wanted >= INT32_MIN &&
        is_folder((int)arguments[0]))
        arguments[1] = real_offset(wanted);
    long result = pass_on(request);
    return is_in_listing(result) && is_folder((int)arguments[0]) ? shown_offset(result) : result;
}
