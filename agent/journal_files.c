/* Descriptors and the working directory. One from the snapshot is copied to a high number just
 * before a run first changes it, and copied back afterwards. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "agent/journal.h"

enum {
    TRACKED_FILES = 1024,
    HIDDEN_BASE = 900,
    WORD_BITS = 64
};

static struct original {
    long offset; /* negative if there is none to keep */
    int copy;    /* or 0 */
    bool closes_on_exec;
} originals[DESCRIBED_FILES];

static uint64_t opened[TRACKED_FILES / WORD_BITS];
static int folder_copy;

static struct stat outputs[STDERR_FILENO + 1];

bool snapshot_is_inherited(int fd)
{
    struct stat now;
    return sys(fstat, fd, &now) == 0 && now.st_dev == outputs[fd].st_dev &&
           now.st_ino == outputs[fd].st_ino;
}

void journal_files_prepare(void)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        sys(fstat, fd, &outputs[fd]);
    for (size_t i = 0; i < entry_description.file_count; i++) {
        int fd = entry_description.files[i];
        /* Whoever gives the input rewinds it, and inherited output just goes on. */
        originals[i].offset = entry_description.is_inherited[i] ? -1 : sys(lseek, fd, 0, SEEK_CUR);
        originals[i].closes_on_exec = sys(fcntl, fd, F_GETFD) & FD_CLOEXEC;
    }
}

void snapshot_rewind_files(void)
{
    for (size_t i = 0; agent.boot->role == ROLE_SERVER && i < entry_description.file_count; i++)
        if (originals[i].offset >= 0)
            sys(lseek, entry_description.files[i], originals[i].offset, SEEK_SET);
}

bool journal_file_is_hidden(uint64_t fd)
{
    if ((int)fd < HIDDEN_BASE)
        return false;
    for (size_t i = 0; i < entry_description.file_count; i++)
        if (originals[i].copy == (int)fd)
            return true;
    return folder_copy == (int)fd;
}

static int hide_copy(long fd)
{
    long copy = sys(fcntl, fd, F_DUPFD_CLOEXEC, HIDDEN_BASE);
    if (copy < 0)
        snapshot_spoil(RETIRE_TOO_MUCH, 0);
    return (int)MAX(copy, 0);
}

void journal_file_changes(uint64_t fd)
{
    if (journal_file_is_hidden(fd))
        snapshot_spoil(RETIRE_TOO_MUCH, 0);
    for (size_t i = 0; snapshot_is_recording() && i < entry_description.file_count; i++)
        if (entry_description.files[i] == (int)fd && !originals[i].copy)
            originals[i].copy = hide_copy((int)fd);
}

void journal_file_opened(long fd)
{
    if (fd >= TRACKED_FILES)
        snapshot_spoil(RETIRE_TOO_MUCH, 0);
    else
        opened[fd / WORD_BITS] |= 1ULL << fd % WORD_BITS;
}

void journal_file_closed(uint64_t fd)
{
    if ((uint32_t)fd < TRACKED_FILES)
        opened[(uint32_t)fd / WORD_BITS] &= ~(1ULL << fd % WORD_BITS);
}

void journal_folder_changes(void)
{
    if (folder_copy)
        return;
    long fd = sys(openat, AT_FDCWD, ".", O_PATH | O_CLOEXEC);
    folder_copy = hide_copy(fd);
    sys(close, fd);
}

void journal_files_abandon(void)
{
    for (size_t i = 0; i < entry_description.file_count; i++) {
        if (originals[i].copy)
            sys(close, originals[i].copy);
        originals[i].copy = 0;
    }
    if (folder_copy)
        sys(close, folder_copy);
    folder_copy = 0;
}

static bool has_copies(void)
{
    for (size_t i = 0; i < entry_description.file_count; i++)
        if (originals[i].copy)
            return true;
    return folder_copy;
}

bool journal_files_would_show(const struct syscall *call, bool duplicates)
{
    struct statfs folder;
    if (duplicates)
        return (int)call->arguments[2] >= HIDDEN_BASE && has_copies();
    if (call->number != SYS_getdents64 && call->number != SYS_getdents)
        return journal_file_is_hidden(call->arguments[0]);
    return has_copies() && sys(fstatfs, call->arguments[0], &folder) == 0 &&
           folder.f_type == PROC_SUPER_MAGIC;
}

void journal_files_undo(void)
{
    for (size_t word = 0; word < COUNT_OF(opened); word++)
        for (; opened[word]; opened[word] &= opened[word] - 1)
            sys(close, word * WORD_BITS + __builtin_ctzll(opened[word]));
    for (size_t i = 0; i < entry_description.file_count; i++) {
        struct original *original = &originals[i];
        if (!original->copy)
            continue;
        sys(dup3, original->copy, entry_description.files[i],
            original->closes_on_exec ? O_CLOEXEC : 0);
        sys(close, original->copy);
        original->copy = 0;
    }
    if (folder_copy) {
        sys(fchdir, folder_copy);
        sys(close, folder_copy);
        folder_copy = 0;
    }
}
