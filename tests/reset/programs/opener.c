/* Sets up what its first argument names, reads the file in its second, and only then uses what it
 * has set up. It prints a number that would be another if runs shared that, or had lost it. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *input_path;
static char bytes[256];

static void read_input(void)
{
    if (read(open(input_path, O_RDONLY), bytes, sizeof bytes) < 0)
        exit(98);
}

static long use_fifo(void)
{
    int fd = mkfifo("fifo", 0600) ?: open("fifo", O_RDWR | O_NONBLOCK);
    if (write(fd, "ab", 2) < 0)
        return -1;
    read_input();
    long waiting = read(fd, bytes, sizeof bytes);
    return write(fd, "cde", 3) < 0 ? -1 : waiting;
}

static long use_terminal(void)
{
    struct winsize size = {0};
    int fd = posix_openpt(O_RDWR | O_NOCTTY);
    read_input();
    ioctl(fd, TIOCGWINSZ, &size);
    size.ws_row++;
    return ioctl(fd, TIOCSWINSZ, &size) ?: size.ws_row;
}

static long use_watch(void)
{
    int fd = inotify_init1(IN_NONBLOCK);
    int watch = inotify_add_watch(fd, "/", IN_DELETE_SELF);
    read_input();
    return inotify_rm_watch(fd, watch) ?: watch;
}

static long use_temporary(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", open(".", O_TMPFILE | O_RDWR, 0600));
    read_input();
    return linkat(AT_FDCWD, path, AT_FDCWD, "result", AT_SYMLINK_FOLLOW);
}

/* Gives 1 if a child finds the file locked. */
static long use_lock(void)
{
    struct flock whole = {.l_type = F_WRLCK};
    int fd = open("lock", O_CREAT | O_RDWR, 0600), status;
    read_input();
    if (fcntl(fd, F_SETLK, &whole) < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
        return -1;
    if (fork() == 0)
        _exit(fcntl(fd, F_SETLK, &whole) < 0);
    return wait(&status) < 0 ? -1 : WEXITSTATUS(status);
}

/* Gives 0 if it finds neither the lock nor the flag that it leaves. */
static long leave_lock(void)
{
    struct flock whole = {.l_type = F_WRLCK}, found = whole;
    int fd = open("lock", O_CREAT | O_RDWR, 0600);
    read_input();
    long left = fcntl(fd, F_OFD_GETLK, &found) || found.l_type != F_UNLCK || fcntl(fd, F_GETFD);
    return fcntl(fd, F_SETLK, &whole) || fcntl(fd, F_SETFD, FD_CLOEXEC) ? -1 : left;
}

static long use_folder(void)
{
    if (mkdir("folder", 0700) < 0 || chdir("folder") < 0)
        return -1;
    read_input();
    return rmdir("../folder");
}

static sigset_t broken_pipe;
static pthread_barrier_t barrier;
static volatile sig_atomic_t handled;

static void count_signal(int signal)
{
    handled += signal == SIGPIPE;
}

static void block_signal(void)
{
    signal(SIGPIPE, count_signal);
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
}

static long use_pending(void)
{
    int ends[2];
    block_signal();
    if (pipe(ends) < 0 || close(ends[0]) < 0 || write(ends[1], "", 1) >= 0)
        return -1;
    read_input();
    return sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
}

static void *open_signal(void *unused)
{
    pthread_barrier_wait(&barrier);
    pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
    return unused;
}

static long use_sibling(void)
{
    pthread_t sibling;
    block_signal();
    pthread_barrier_init(&barrier, NULL, 2);
    if (pthread_create(&sibling, NULL, open_signal, NULL) || pthread_kill(sibling, SIGPIPE))
        return -1;
    read_input();
    pthread_barrier_wait(&barrier);
    return pthread_join(sibling, NULL) ? -1 : handled;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        long (*use)(void);
    } uses[] = {{"fifo", use_fifo},           {"terminal", use_terminal}, {"watch", use_watch},
                {"temporary", use_temporary}, {"lock", use_lock},         {"leave", leave_lock},
                {"pending", use_pending},     {"sibling", use_sibling},   {"folder", use_folder}};
    input_path = argv[argc - 1];
    for (size_t i = 0; argc == 3 && i < sizeof uses / sizeof *uses; i++)
        if (strcmp(argv[1], uses[i].name) == 0)
            printf("%ld\n", uses[i].use());
    return 0;
}
