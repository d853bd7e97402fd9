/* The descriptor table and its journal. The kernel tells what is open. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/agent/host.h"

static int old_fd; /* open where runs start, at offset 2 */

static void start_run(void)
{
    static struct process_description start = {.file_count = 1};
    host_init();
    start.files[0] = old_fd = memfd_create("old", MFD_CLOEXEC);
    cr_assert_eq(write(old_fd, "ab", 2), 2);
    descriptor_journal_prepare(&host_thread, &start);
    journal_begin();
}

TestSuite(descriptors, .init = start_run);

/* 0 if it is closed. */
static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static int open_path(const char *path, int flags)
{
    return (int)PERFORM(openat, AT_FDCWD, (uint64_t)path, flags);
}

static void undo(void)
{
    cr_assert(journal_is_recording());
    descriptor_journal_undo();
    descriptor_journal_rewind();
    cr_assert(!descriptor_journal_has_copies() && !inode_of(HIDDEN_BASE));
}

Test(descriptors, a_kind_follows_the_file_and_not_its_number)
{
    int fd = open_path("/dev/urandom", O_RDONLY);
    cr_assert_eq(descriptor_kind(&host_thread, fd), &file_random);
    int copies[] = {(int)PERFORM(dup, fd), (int)PERFORM(fcntl, fd, F_DUPFD, 100),
                    (int)PERFORM(dup3, fd, old_fd, 0)};
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        cr_expect_eq(descriptor_kind(&host_thread, copies[i]), &file_random);
    PERFORM(close, fd);
    cr_assert_eq(open_path("/dev/null", O_WRONLY), fd);
    cr_assert_eq(descriptor_kind(&host_thread, fd), &file_null);
}

Test(descriptors, a_kind_serves_every_call_that_reads)
{
    uint64_t by_read = 0, by_vector = 1;
    int fd = open_path("/dev/urandom", O_RDONLY);
    agent.boot->fixed_random = true;
    cr_assert_eq(PERFORM(read, fd, (uint64_t)&by_read, sizeof by_read), sizeof by_read);
    host_thread.random.state = 0;
    PERFORM(readv, fd, (uint64_t)&(struct iovec){&by_vector, sizeof by_vector}, 1);
    cr_assert_eq(by_vector, by_read);
}

Test(descriptors, those_that_a_run_has_opened_are_closed)
{
    int pair[2];
    cr_assert_eq(PERFORM(pipe2, (uint64_t)pair, 0), 0);
    int opened[] = {pair[0], pair[1], open_path("/", O_RDONLY), (int)PERFORM(dup, old_fd),
                    (int)PERFORM(eventfd2, 0, 0)};
    for (size_t i = 0; i < COUNT_OF(opened); i++)
        cr_assert(inode_of(opened[i]));
    undo();
    for (size_t i = 0; i < COUNT_OF(opened); i++)
        cr_expect(!inode_of(opened[i]), "descriptor %zu is open", i);
}

Test(descriptors, an_old_one_comes_back_with_its_flag_and_offset)
{
    ino_t inode = inode_of(old_fd);
    for (int run = 0; run < 2; run++) {
        PERFORM(lseek, old_fd, 0, SEEK_SET);
        PERFORM(fcntl, old_fd, F_SETFD, 0);
        PERFORM(close, old_fd);
        cr_assert_eq(open_path("/dev/urandom", O_RDONLY), old_fd);
        cr_assert_eq(descriptor_kind(&host_thread, old_fd), &file_random);
        undo();
        cr_assert_eq(inode_of(old_fd), inode);
        cr_assert_neq(descriptor_kind(&host_thread, old_fd), &file_random);
        cr_assert_eq(fcntl(old_fd, F_GETFD), FD_CLOEXEC);
        cr_assert_eq(lseek(old_fd, 0, SEEK_CUR), 2);
    }
}

Test(descriptors, the_working_directory_comes_back)
{
    char before[PATH_CAPACITY], after[PATH_CAPACITY];
    cr_assert(chdir("/dev") == 0 && getcwd(before, sizeof before));
    cr_assert_eq(PERFORM(chdir, (uint64_t)"/"), 0);
    undo();
    cr_assert_str_eq(getcwd(after, sizeof after), before);
}

Test(descriptors, a_copy_is_hidden_and_gives_way_to_the_program)
{
    ino_t inode = inode_of(old_fd);
    int other = open_path("/", O_RDONLY);
    PERFORM(close, old_fd);
    cr_assert_eq(inode_of(HIDDEN_BASE), inode);
    cr_assert_eq(PERFORM(fcntl, HIDDEN_BASE, F_GETFD), -EBADF);
    cr_assert_eq(PERFORM(close, HIDDEN_BASE), -EBADF);
    cr_assert_eq(PERFORM(dup3, other, HIDDEN_BASE, 0), HIDDEN_BASE);
    cr_assert_eq(inode_of(HIDDEN_BASE), inode_of(other));
    cr_assert(!journal_is_recording() && !descriptor_journal_has_copies());
}
