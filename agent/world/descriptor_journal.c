/* Takes back what a run does to descriptors and the working directory. One from the snapshot is
 * copied to a high number just before a run first closes it, and copied back afterwards. */
#include <fcntl.h>
#include <unistd.h>

#include "agent/world/world.h"

enum {
    WORD_BITS = 64
};

/* The program's own files that have an offset. */
static struct {
    int fd;
    long offset;
} seekable[DESCRIBED_FILES];
static size_t seekable_count;

static uint64_t changed[DESCRIPTOR_LIMIT / WORD_BITS];
static unsigned copy_count, closing_count;
static int folder_copy;
static bool has_high_ones;

void descriptor_journal_prepare(const struct thread *thread,
                                const struct process_description *start)
{
    for (size_t i = 0; i < start->file_count; i++) {
        int fd = start->files[i];
        /* Whoever gives the input rewinds it, and inherited output just goes on. */
        long offset = start->is_inherited[i] ? -1 : sys(lseek, fd, 0, SEEK_CUR);
        if (offset >= 0 && descriptor_kind(thread, fd) != &file_input) {
            seekable[seekable_count].fd = fd;
            seekable[seekable_count++].offset = offset;
        }
        has_high_ones |= fd >= DESCRIPTOR_LIMIT;
        if (fd < DESCRIPTOR_LIMIT) {
            descriptors[fd].kind_at_start = descriptor_kind(thread, fd);
            descriptors[fd].closes_on_exec = sys(fcntl, fd, F_GETFD) & FD_CLOEXEC;
        }
    }
}

void descriptor_journal_rewind(void)
{
    for (size_t i = 0; i < seekable_count; i++)
        sys(lseek, seekable[i].fd, seekable[i].offset, SEEK_SET);
}

/* NULL if there is nothing to journal. */
static struct descriptor *mark_changed(int fd)
{
    if (fd >= DESCRIPTOR_LIMIT && sys(fcntl, fd, F_GETFD) >= 0)
        journal_invalidate(RETIRE_TOO_MUCH, 0);
    if (!journal_is_recording() || (unsigned)fd >= DESCRIPTOR_LIMIT)
        return NULL;
    changed[fd / WORD_BITS] |= 1ULL << fd % WORD_BITS;
    return &descriptors[fd];
}

static int hide_copy(long fd)
{
    long copy = sys(fcntl, fd, F_DUPFD_CLOEXEC, HIDDEN_BASE);
    if (copy >= 0 && copy < DESCRIPTOR_LIMIT) {
        descriptors[copy].kind = &file_hidden;
        copy_count++;
        return (int)copy;
    }
    sys(close, copy);
    journal_invalidate(RETIRE_TOO_MUCH, 0);
    return 0;
}

static void close_copy(int *copy)
{
    if (!*copy)
        return;
    sys(close, *copy);
    descriptors[*copy].kind = NULL;
    copy_count--;
    *copy = 0;
}

void descriptor_journal_change(int fd)
{
    struct descriptor *entry = mark_changed(fd);
    if (entry && entry->kind == &file_hidden) {
        journal_invalidate(RETIRE_TOO_MUCH, 0);
        descriptor_journal_abandon();
    } else if (entry && entry->kind_at_start && !entry->copy && !entry->is_renewed) {
        entry->copy = hide_copy(fd);
    }
}

void descriptor_journal_alter(int fd)
{
    struct descriptor *entry = mark_changed(fd);
    if (entry && entry->kind_at_start)
        entry->is_altered = true;
}

bool descriptor_journal_close_later(int fd)
{
    struct descriptor *entry = &descriptors[fd];
    if (!entry->kind_at_start || !entry->kind_at_start->closes_silently || entry->copy ||
        !mark_changed(fd))
        return false;
    entry->kind = &file_hidden;
    entry->is_closing = true;
    closing_count++;
    return true;
}

void descriptor_journal_settle(void)
{
    for (int fd = 0; closing_count && fd < descriptor_count; fd++) {
        struct descriptor *entry = &descriptors[fd];
        if (!entry->is_closing)
            continue;
        entry->is_closing = false;
        entry->kind = NULL;
        closing_count--;
        descriptor_journal_change(fd);
        sys(close, fd);
    }
}

void descriptor_journal_opened(int fd)
{
    struct descriptor *entry = mark_changed(fd);
    if (entry)
        entry->is_new = true;
}

void descriptor_journal_change_folder(void)
{
    if (folder_copy || !journal_is_recording())
        return;
    long fd = sys(openat, AT_FDCWD, ".", O_PATH | O_CLOEXEC);
    folder_copy = hide_copy(fd);
    sys(close, fd);
}

bool descriptor_journal_has_copies(void)
{
    return copy_count > 0;
}

bool descriptor_journal_has_high_ones(void)
{
    return has_high_ones;
}

void descriptor_journal_abandon(void)
{
    descriptor_journal_settle();
    close_copy(&folder_copy);
    for (int fd = 0; copy_count && fd < DESCRIPTOR_LIMIT; fd++)
        close_copy(&descriptors[fd].copy);
}

static void undo_alterations(int fd)
{
    sys(fcntl, fd, F_SETFD, descriptors[fd].closes_on_exec ? FD_CLOEXEC : 0);
    sys(fcntl, fd, F_SETLK, &(struct flock){.l_type = F_UNLCK});
}

static void undo(int fd)
{
    struct descriptor *entry = &descriptors[fd];
    if (entry->copy)
        sys(dup3, entry->copy, fd, entry->closes_on_exec ? O_CLOEXEC : 0);
    else if (entry->is_new)
        sys(close, fd);
    else if (entry->is_altered)
        undo_alterations(fd);
    close_copy(&entry->copy);
    if (entry->kind != &file_hidden || entry->is_closing)
        entry->kind = entry->kind_at_start;
    closing_count -= entry->is_closing;
    entry->is_new = entry->is_closing = entry->is_altered = false;
}

void descriptor_journal_undo(void)
{
    for (size_t word = 0; word < COUNT_OF(changed); word++)
        for (; changed[word]; changed[word] &= changed[word] - 1)
            undo((int)word * WORD_BITS + __builtin_ctzll(changed[word]));
    if (folder_copy)
        sys(fchdir, folder_copy);
    close_copy(&folder_copy);
}
