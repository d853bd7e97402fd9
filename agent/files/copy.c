/* A file of the lower layer is copied to the upper just before it first changes.
 *
 * The copy has no extended attributes. Other hard links to the original keep the old content, as
 * do descriptors of it in other processes and read-only mappings. A folder that is renamed is
 * copied whole; past 16 levels the call fails with EXDEV, as between file systems. */
#include <unistd.h>

#include "agent/files/layer.h"

enum {
    DEPTH_LIMIT = 16, /* of a folder that is renamed; each level takes some of the agent's stack */
    PATIENCE_MS = 5000,
};

void descriptor_reopen(struct thread *thread, int fd, const char *path)
{
    long flags = sys(fcntl, fd, F_GETFL) & ~(O_DIRECT | O_NOATIME);
    long copy = sys(openat, AT_FDCWD, path, flags | O_CLOEXEC);
    if (copy < 0)
        return;
    long offset = sys(lseek, fd, 0, SEEK_CUR), closes = sys(fcntl, fd, F_GETFD) & FD_CLOEXEC;
    sys(lseek, copy, offset, SEEK_SET);
    descriptor_journal_change(fd);
    sys(dup3, copy, fd, closes ? O_CLOEXEC : 0);
    sys(close, copy);
    descriptor_opened(thread, fd, NULL);
}

struct copying {
    struct thread *thread;
    struct place *place;
    unsigned depth;
};

static bool is_open_on(int fd, const struct place *place)
{
    struct stat status;
    return sys(newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 &&
           status.st_ino == place->status.st_ino && status.st_dev == place->status.st_dev;
}

/* For an entry of /proc/self/fd: the descriptor, if it reads the place's lower file; or -1. */
static int find_reader(const struct copying *copying, const struct folder_entry *entry)
{
    if (entry_is_dots(entry))
        return -1;
    int fd = 0;
    for (const char *digit = entry->name; *digit; digit++)
        fd = fd * 10 + *digit - '0';
    bool reads = is_open_on(fd, copying->place) &&
                 (sys(fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDONLY &&
                 descriptor_kind(copying->thread, fd) != &file_hidden;
    return reads ? fd : -1;
}

static long stop_at_reader(void *context, const struct folder_entry *entry)
{
    return find_reader(context, entry) >= 0;
}

bool copy_is_needed(struct thread *thread, struct place *place)
{
    return (S_ISDIR(place->status.st_mode) && is_open_on(AT_FDCWD, place)) ||
           folder_visit_real(OWN_DESCRIPTORS, stop_at_reader, &(struct copying){thread, place}) > 0;
}

static long move_descriptor(void *context, const struct folder_entry *entry)
{
    const struct copying *copying = context;
    int fd = find_reader(copying, entry);
    if (fd >= 0)
        descriptor_reopen(copying->thread, fd, copying->place->upper);
    return 0;
}

/* What the process has open must show what is done to the copy. */
static void move_descriptors(struct thread *thread, struct place *place)
{
    if (S_ISDIR(place->status.st_mode) && is_open_on(AT_FDCWD, place)) {
        descriptor_journal_change_folder();
        sys(chdir, place->upper);
    }
    folder_visit_real(OWN_DESCRIPTORS, move_descriptor, &(struct copying){thread, place});
}

static void copy_status(const struct place *place, const struct stat *made)
{
    const struct stat *status = &place->status;
    if (made->st_uid != status->st_uid || made->st_gid != status->st_gid)
        sys(fchownat, AT_FDCWD, place->upper, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW);
    if (made->st_mode != status->st_mode)
        sys(fchmodat, AT_FDCWD, place->upper, status->st_mode & 07777);
    struct timespec times[] = {status->st_atim, status->st_mtim};
    sys(utimensat, AT_FDCWD, place->upper, times, AT_SYMLINK_NOFOLLOW);
}

static void keep_identity(const struct place *place, const struct stat *made)
{
    struct private_files *files = shared_files();
    uint32_t index = __atomic_fetch_add(&files->counts.identities, 1, __ATOMIC_RELAXED);
    if (index < IDENTITY_CAPACITY)
        files->identities[index] =
            (struct file_identity){made->st_ino, place->status.st_dev, place->status.st_ino};
}

static long copy_content(const struct place *place, long into)
{
    long from = sys(openat, AT_FDCWD, place_lower(place), O_RDONLY | O_CLOEXEC);
    /* Nor can the program read it. */
    if (from == -EACCES)
        return sys(ftruncate, into, place->status.st_size);
    long result = from;
    while (from >= 0 && (result = sys(sendfile, into, from, 0, GIB)) > 0)
        continue;
    sys(close, from);
    return result;
}

static long copy_file(const struct place *place, enum copy_extent extent)
{
    long into = sys(openat, AT_FDCWD, place->upper, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                    place->status.st_mode & 0777);
    if (into < 0)
        return into;
    long result = extent == COPY_ALL ? copy_content(place, into) : 0;
    sys(close, into);
    if (result < 0)
        sys(unlinkat, AT_FDCWD, place->upper, 0);
    return result;
}

static __attribute__((noinline)) long copy_link(const struct place *place)
{
    char text[PATH_CAPACITY];
    long length = sys(readlinkat, AT_FDCWD, place_lower(place), text, sizeof text - 1);
    if (length < 0)
        return length;
    text[length] = '\0';
    return sys(symlinkat, text, AT_FDCWD, place->upper);
}

static long copy_entry(struct thread *thread, struct place *place, enum copy_extent extent,
                       unsigned depth);

static long copy_child(void *context, const struct folder_entry *entry)
{
    const struct copying *copying = context;
    struct place *place = copying->place;
    size_t length = place->length;
    if (entry_is_dots(entry))
        return 0;
    long result = place_push(place, entry->name, text_length(entry->name));
    place->layer = LAYER_LOWER;
    if (result == 0 && !(place_marks(place) & MARK_PRIVATE))
        result =
            place_look(place) ?: copy_entry(copying->thread, place, COPY_ALL, copying->depth + 1);
    place_cut(place, length);
    return result;
}

static long copy_folder(struct thread *thread, struct place *place, unsigned depth)
{
    if (depth == DEPTH_LIMIT)
        return -EXDEV;
    long result = place_mark_folder(place, place->length, 0)
                      ?: folder_visit(place, copy_child, &(struct copying){thread, place, depth});
    place->layer = LAYER_LOWER;
    return result ?: place_look(place);
}

static long copy_by_type(struct thread *thread, struct place *place, enum copy_extent extent,
                         unsigned depth)
{
    switch (place->status.st_mode & S_IFMT) {
    case S_IFREG:
        return copy_file(place, extent);
    case S_IFLNK:
        return copy_link(place);
    case S_IFDIR:
        return copy_folder(thread, place, depth);
    default:
        return sys(mknodat, AT_FDCWD, place->upper, place->status.st_mode, place->status.st_rdev);
    }
}

/* Another thread or process is making the copy, unless it has been killed at that. */
static void await_copy(const struct place *place)
{
    for (int i = 0; i < PATIENCE_MS && !(place_marks(place) & MARK_PRIVATE); i++)
        sys(nanosleep, &(struct timespec){.tv_nsec = 1000000}, 0);
}

static long make_private(struct place *place, unsigned folder_marks)
{
    long result = place_mark_folder(place, place_parent_length(place), folder_marks)
                      ?: place_mark(place, place->length, MARK_PRIVATE);
    if (result == 0)
        place->layer = LAYER_UPPER;
    return result;
}

static bool is_input_file(const struct place *place)
{
    return place->exists && input_is_file(place->status.st_dev, place->status.st_ino);
}

static long copy_entry(struct thread *thread, struct place *place, enum copy_extent extent,
                       unsigned depth)
{
    if (is_input_file(place) && agent.awaits_start)
        return SYSCALL_STARTS_RUNS;
    if (is_input_file(place)) {
        input_flush(thread);
        agent.channel->input_state.was_read |= extent == COPY_ALL;
    }
    struct stat made;
    long result = place_mark_folder(place, place_parent_length(place), 0)
                      ?: copy_by_type(thread, place, extent, depth);
    if (result == -EEXIST) {
        await_copy(place);
        result = 0;
    } else if (result == 0 &&
               sys(newfstatat, AT_FDCWD, place->upper, &made, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!(place_marks(place) & MARK_ATTRIBUTES))
            copy_status(place, &made);
        keep_identity(place, &made);
    }
    result = result ?: make_private(place, MARK_MERGED);
    if (result == 0 && (S_ISREG(place->status.st_mode) || S_ISDIR(place->status.st_mode)))
        move_descriptors(thread, place);
    return result;
}

static long tell_of_limit(struct thread *thread, long result)
{
    if (result == -ENOSPC || result == -EXDEV)
        layer_notice(thread, NOTICE_FILES_LIMIT);
    return result;
}

long copy_up(struct thread *thread, struct place *place, enum copy_extent extent)
{
    if (place->layer == LAYER_LOWER && (place_marks(place) & MARK_PRIVATE))
        place->layer = LAYER_UPPER;
    layer_note_change();
    return place->layer == LAYER_LOWER ? tell_of_limit(thread, copy_entry(thread, place, extent, 0))
                                       : 0;
}

long copy_nothing(struct thread *thread, struct place *place)
{
    if (is_input_file(place) && agent.awaits_start)
        return SYSCALL_STARTS_RUNS;
    return tell_of_limit(thread, make_private(place, MARK_MERGED | MARK_MODIFIED));
}

long copy_attributes(struct place *place)
{
    unsigned marks = place_marks(place);
    struct stat made;
    long result = place_mark_folder(place, place->length, 0);
    if (result < 0 || (marks & MARK_ATTRIBUTES))
        return result;
    result = sys(newfstatat, AT_FDCWD, place->upper, &made, 0);
    if (result < 0)
        return result;
    if (marks & MARK_MODIFIED)
        place->status.st_mtim = made.st_mtim;
    copy_status(place, &made);
    return place_mark(place, place->length, MARK_ATTRIBUTES);
}
