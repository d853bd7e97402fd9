/* Makes kernel objects of each kind before `work`. Each letter of the input then shows one and
 * changes it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    SMALL = 8192,
    LARGE = 64 << 20,
};

static int channel[2], ended[2], stream[2], datagrams[2];
static int channel_copy, counter, semaphore, watcher, timer, signals, changes, file, unused, self;
static unsigned char *small, *large, *closed, *file_view;

static void report(long result)
{
    printf("%ld ", result < 0 ? -(long)errno : result);
}

static void show_read(int fd, size_t size)
{
    unsigned char bytes[64] = {0};
    report(read(fd, bytes, size));
    for (size_t i = 0; i < size; i++)
        printf("%x,", bytes[i]);
}

static void show_events(void)
{
    struct epoll_event events[4];
    int count = epoll_wait(watcher, events, 4, 0);
    uint64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += events[i].data.u64;
    printf("%d %llu ", count, (unsigned long long)sum);
}

static void use_stream(char letter, unsigned choice)
{
    int size = 0;
    if (letter == 'a') {
        show_read(choice % 2 ? channel[0] : channel_copy, 1 + choice % 8);
        report(fcntl(channel[0], F_GETPIPE_SZ));
    } else if (letter == 'b') {
        report(choice % 2 ? write(channel[1], "more", 4) : close(channel[1]));
        show_read(channel[0], 32);
        show_read(channel[0], 1);
    } else if (letter == 'c') {
        show_read(ended[0], 1 + choice % 8);
    } else if (letter == 'd') {
        show_read(stream[choice % 2], 4);
        report(write(stream[choice % 2], "x", 1));
        report(shutdown(stream[choice / 2 % 2], SHUT_WR));
    } else if (letter == 'e') {
        show_read(datagrams[0], 16);
        report(write(datagrams[1], "third", 5));
    } else {
        getsockopt(unused, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){sizeof size});
        report(size);
        report(bind(unused, &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)));
        report(listen(unused, 1));
        report(setsockopt(unused, SOL_SOCKET, SO_SNDBUF, &(int){20000}, sizeof size));
    }
}

static void use_event(char letter, unsigned choice)
{
    struct itimerspec left;
    sigset_t set;
    if (letter == 'g') {
        show_read(choice % 2 ? counter : semaphore, 8);
        show_events();
    } else if (letter == 'h') {
        show_events();
        report(epoll_ctl(watcher, EPOLL_CTL_DEL, counter, NULL));
        report(epoll_ctl(watcher, EPOLL_CTL_ADD, semaphore, &(struct epoll_event){EPOLLIN}));
    } else if (letter == 'i') {
        timerfd_gettime(timer, &left);
        report(left.it_value.tv_sec / 1000);
        report(timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 9500}, NULL));
    } else if (letter == 'j') {
        raise(SIGUSR1);
        report(poll(&(struct pollfd){signals, POLLIN}, 1, 0));
        sigemptyset(&set);
        report(signalfd(signals, &set, 0));
    } else {
        report(inotify_add_watch(changes, choice % 2 ? "/" : "/usr", IN_DELETE_SELF));
    }
}

static void use_content(char letter, unsigned choice)
{
    if (letter == 'l') {
        report(small[choice % 2 * 5000]++);
        report(large[(size_t)(choice % 4) * (LARGE / 4)]++);
    } else if (letter == 'm') {
        mprotect(closed, SMALL, PROT_READ | PROT_WRITE);
        report(closed[0]++);
        report(file_view[1]++);
    } else if (letter == 'n') {
        show_read(file, 4);
        report(write(file, "changed", 7));
        report(lseek(file, 0, SEEK_END));
        report(write(file, "longer", 6));
    } else if (letter == 'o') {
        report(fcntl(self, F_GETFL));
        report(fcntl(self, F_SETFL, O_NONBLOCK));
        report(fcntl(channel_copy, F_SETFL, O_NONBLOCK | O_APPEND));
        report(fcntl(channel[0], F_GETFL) + fcntl(channel_copy, F_GETFD));
    } else if (letter == 'p') {
        char path[64];
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
        int other = open(path, O_RDONLY | O_CLOEXEC);
        report(flock(other, LOCK_EX | LOCK_NB));
        close(other);
        report(flock(file, LOCK_EX | LOCK_NB));
    } else {
        report(dup2(self, choice % 2 ? counter : stream[0]));
    }
}

__attribute__((noinline)) static int work(const char *path)
{
    unsigned char input[64];
    ssize_t size = read(open(path, O_RDONLY | O_CLOEXEC), input, sizeof input);
    puts("start");
    for (ssize_t i = 0; i + 1 < size; i += 2) {
        fflush(stdout);
        if (input[i] < 'a')
            raise(input[i] == 'K' ? SIGKILL : SIGSEGV);
        else if (input[i] <= 'f')
            use_stream((char)input[i], input[i + 1]);
        else if (input[i] <= 'k')
            use_event((char)input[i], input[i + 1]);
        else
            use_content((char)input[i], input[i + 1]);
        putchar('\n');
    }
    return 0;
}

static int (*volatile start)(const char *) = work;

static int make_streams(void)
{
    int failed = pipe2(channel, O_NONBLOCK) | pipe(ended);
    failed |= socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, stream);
    failed |= socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, datagrams);
    fcntl(channel[0], F_SETPIPE_SZ, 1 << 17);
    channel_copy = fcntl(channel[0], F_DUPFD_CLOEXEC, 100);
    failed |= write(channel[1], "waiting", 7) < 0 || write(ended[1], "last", 4) < 0;
    failed |= write(stream[0], "to one", 6) < 0 || write(stream[1], "to zero", 7) < 0;
    failed |= write(datagrams[1], "first", 5) < 0 || write(datagrams[1], "second", 6) < 0;
    unused = socket(AF_UNIX, SOCK_STREAM, 0);
    setsockopt(unused, SOL_SOCKET, SO_SNDBUF, &(int){10000}, sizeof(int));
    return failed | close(ended[1]);
}

static void make_events(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signals = signalfd(-1, &set, 0);
    counter = eventfd(5, EFD_NONBLOCK);
    semaphore = eventfd(2, EFD_NONBLOCK | EFD_SEMAPHORE);
    watcher = epoll_create1(0);
    epoll_ctl(watcher, EPOLL_CTL_ADD, counter, &(struct epoll_event){EPOLLIN, {.u64 = 1000}});
    epoll_ctl(watcher, EPOLL_CTL_ADD, channel[0],
              &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.u64 = 1}});
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    changes = inotify_init();
}

static unsigned char *share(size_t size, int fd)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
                0);
}

int main(int argc, char **argv)
{
    file = memfd_create("content", 0);
    if (argc != 2 || make_streams() || pwrite(file, "0123456789", 10, 0) < 0)
        return 9;
    make_events();
    self = open(argv[0], O_RDONLY | O_CLOEXEC);
    small = share(SMALL, -1);
    large = share(LARGE, -1);
    closed = share(SMALL, -1);
    file_view = share(SMALL, file);
    small[0] = large[LARGE / 4] = closed[0] = 7;
    mprotect(closed, SMALL, PROT_NONE);
    return start(argv[1]);
}
