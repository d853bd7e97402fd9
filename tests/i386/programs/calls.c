/* The system calls of i386 whose numbers, arguments or structs are not those of x86-64. */
#include <asm/ldt.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/net.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <sys/uio.h>

#include "tests/i386/programs/raw.h"

static uint32_t out[64];

static void *fresh(void)
{
    return memset(out, UNTOUCHED, sizeof out);
}

/* The part that is the same in every run, and how far the call has written. */
#define SHOW_OUT(call, first, count)                                 \
    do {                                                             \
        say("%s: %lld\n", #call, (long long)(call));                 \
        show_bytes("  gives", out + (first), (count) * sizeof *out); \
        SHOW(written(out, sizeof out));                              \
    } while (0)

/* The kernel ignores the upper half of the nanoseconds. */
struct time64 {
    int64_t seconds;
    uint32_t nanoseconds, padding;
};

static void large_files(void)
{
    int fd = open("large", O_RDWR | O_CREAT | O_TRUNC | O_LARGEFILE, 0600);
    SHOW(RAW(pwrite64, fd, "far", 3, 5, 1));
    SHOW_OUT(RAW(pread64, fd, fresh(), 4, 4, 1), 0, 1);
    SHOW_OUT(RAW(preadv2, fd, (&(struct iovec){fresh(), 8}), 1, 6, 1, 0), 0, 1);
    SHOW(RAW(preadv2, fd, (&(struct iovec){out, 8}), 1, 6, 1, 1 << 30));
    SHOW_OUT(RAW(_llseek, fd, -1, -2, fresh(), SEEK_END), 0, 2);
    SHOW(RAW(lseek, fd, -1, SEEK_CUR));
    SHOW(RAW(_llseek, fd, 0, 0, NOWHERE, SEEK_SET));
    SHOW_OUT(RAW(fstat, fd, fresh()), 0, 0);
    SHOW_OUT(RAW(fstat64, fd, fresh()), 11, 2);
    SHOW(RAW(open, "large", O_RDONLY));
    SHOW(((char *)RAW(mmap2, 0, 4096, PROT_READ, MAP_PRIVATE, fd, 1 << 20))[5]);
    SHOW(RAW(ftruncate64, fd, 5000, 0));
    SHOW(RAW(pwrite64, fd, "x", 1, 4096, 0));
    SHOW(*(char *)RAW(mmap, ((long[]){0, 4096, PROT_READ, MAP_PRIVATE, fd, 4096})));
    SHOW(RAW(mmap, ((long[]){0, 4096, PROT_READ, MAP_PRIVATE, fd, 1})));
    SHOW(RAW(fcntl, open("large", O_RDONLY), F_GETFL));
    SHOW(RAW(utimensat_time64, fd, 0, ((struct time64[]){{7, 8, 99}, {9, 10, 99}})));
    SHOW_OUT(RAW(stat, "large", fresh()), 8, 4);
    SHOW(RAW(utime, "large", ((long[]){-5, 6})));
    SHOW_OUT(RAW(fstatat64, AT_FDCWD, "large", fresh()), 16, 4);
    SHOW(RAW(stat64, "large", NOWHERE));
    SHOW(RAW(chown, "large", 0xffff, 0xffff));
    SHOW_OUT(RAW(sendfile, STDOUT_FILENO, fd, (*(long *)fresh() = 4096, out), 1), 0, 1);
    unlink("large");
}

static void vectors_and_locks(void)
{
    int fd = open("locked", O_RDWR | O_CREAT, 0600), other = open("locked", O_RDWR);
    static struct iovec many[1025];
    for (size_t i = 0; i < 1025; i++)
        many[i] = (struct iovec){(char *)"0123456789" + i % 10, 1};
    SHOW(RAW(writev, fd, many, 1024));
    SHOW(RAW(writev, fd, many, 1025));
    SHOW(RAW(writev, fd, NOWHERE, 1));
    SHOW(RAW(writev, -1, NOWHERE, 1));
    SHOW(RAW(writev, fd, (&(struct iovec){out, -1}), 1));
    SHOW_OUT(RAW(readv, other, ((struct iovec[]){{fresh(), 3}, {out + 1, 4}}), 2), 0, 2);
    struct flock64 large = {F_WRLCK, SEEK_SET, 7, 1LL << 20};
    SHOW(RAW(fcntl, fd, F_OFD_SETLK, &large));
    SHOW(RAW(fcntl64, fd, F_OFD_SETLK, &large));
    SHOW_OUT(RAW(fcntl, other, 5, memcpy(fresh(), &(struct flock){F_RDLCK}, 16)), 0, 4);
    SHOW_OUT(RAW(fcntl64, other, 12, memcpy(fresh(), &(struct flock64){F_RDLCK}, 24)), 0, 6);
    SHOW_OUT(RAW(ioctl, other, FIONREAD, fresh()), 0, 1);
    unlink("locked");
}

/* Without large file support, the C library fails on an offset that does not fit a long. */
static void folders(void)
{
    mkdir("folder", 0700);
    close(creat("folder/one", 0600));
    close(creat("folder/a longer name", 0600));
    close(creat("beside", 0600));
    DIR *folder = opendir(".");
    CHECK(readdir(folder));
    long place = telldir(folder);
    char *second = strdup(readdir(folder)->d_name);
    for (errno = 0; readdir(folder);)
        continue;
    SHOW(errno);
    rewinddir(folder);
    seekdir(folder, place);
    SHOW(strcmp(readdir(folder)->d_name, second));
    long fd = open("folder", O_RDONLY), total = 0, types = 0;
    for (long size; (size = RAW(getdents, fd, fresh(), 28)) > 0; total += size)
        types += ((uint8_t *)out)[size - 1];
    SHOW(total);
    SHOW(types);
    unlink("folder/one");
    unlink("folder/a longer name");
    unlink("beside");
    rmdir("folder");
}

#define SOCKET_CALL(name, ...) RAW(socketcall, SYS_##name, ((long[]){__VA_ARGS__}))

static void pass_descriptors(const int pair[2], size_t room)
{
    uint32_t rights[] = {24, SOL_SOCKET, SCM_RIGHTS, 0, 1, 2};
    struct iovec byte = {&(char){'r'}, 1};
    struct msghdr message = {NULL, 0, &byte, 1, rights, sizeof rights};
    SHOW(SOCKET_CALL(SENDMSG, pair[0], (long)&message, 0));
    message = (struct msghdr){NULL, 0, &byte, 1, fresh(), room};
    SHOW_OUT(RAW(recvmsg, pair[1], &message, 0), 0, 6);
    say("%zu bytes, flags %#x, next descriptor %d\n", message.msg_controllen, message.msg_flags,
        dup(0));
}

static void sockets(void)
{
    int pair[2];
    close_range(3, 64, 0);
    SHOW(SOCKET_CALL(SOCKETPAIR, AF_UNIX, SOCK_DGRAM, 0, (long)pair));
    SHOW(SOCKET_CALL(SEND, pair[0], (long)"abcd", 4, 0));
    SHOW_OUT(SOCKET_CALL(RECV, pair[1], (long)fresh(), 8, 0), 0, 1);
    SHOW(RAW(socketcall, 21, out));
    SHOW(RAW(socketcall, SYS_SEND, NOWHERE));
    for (size_t room = 8; room <= 28; room += 2)
        pass_descriptors(pair, room);
    SHOW(sendmsg(pair[0], &(struct msghdr){.msg_control = fresh(), 16}, 0) < 0 ? errno : 0);
    SHOW(RAW(setsockopt, pair[1], SOL_SOCKET, SO_RCVTIMEO_OLD, ((long[]){3, 0}), 8));
    SHOW_OUT(RAW(getsockopt, pair[1], SOL_SOCKET, SO_RCVTIMEO_OLD, fresh(), &(int){16}), 0, 2);
    SHOW(RAW(setsockopt, pair[1], SOL_SOCKET, SO_RCVTIMEO_NEW, ((int64_t[]){4, 0}), 16));
    SHOW_OUT(RAW(getsockopt, pair[1], SOL_SOCKET, SO_RCVTIMEO_NEW, fresh(), &(int){16}), 0, 4);
    SHOW(RAW(setsockopt, pair[1], SOL_SOCKET, SO_TIMESTAMP_OLD, &(int){1}, sizeof(int)));
    char texts[2][8] = {"first", "second"};
    struct iovec pieces[] = {{texts[0], 5}, {texts[1], 6}};
    struct mmsghdr batch[] = {{{NULL, 0, pieces, 1}}, {{NULL, 0, pieces + 1, 1}}};
    SHOW(sendmmsg(pair[0], batch, 2, 0));
    say("lengths %u %u\n", batch[0].msg_len, batch[1].msg_len);
    batch[1].msg_hdr = (struct msghdr){NULL, 0, pieces, 1, fresh(), sizeof out};
    SHOW_OUT(RAW(recvmmsg, pair[1], batch, 2, 0, 0), 0, 3);
    say("%.5s, %u bytes, controls %zu, flags %#x %#x\n", texts[0], batch[1].msg_len,
        batch[1].msg_hdr.msg_controllen, batch[0].msg_hdr.msg_flags, batch[1].msg_hdr.msg_flags);
    CHECK(out[3] > 1000000000 && out[4] < 1000000);
}

static void waits(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    long limit[2] = {0, 1000};
    /* A set of one word, which the word behind it must survive. */
    *(uint32_t *)fresh() = 1 << ends[0] | 1 << ends[1];
    SHOW_OUT(RAW(_newselect, 32, 0, out, 0, 0), 0, 1);
    *(uint32_t *)fresh() = 1 << ends[0];
    SHOW_OUT(RAW(select, ((long[]){ends[0] + 1, (long)out, 0, 0, (long)limit})), 0, 1);
    SHOW(limit[1]);
    uint64_t mask = 0;
    static const struct time64 short_time = {0, 1000, 77};
    SHOW(RAW(pselect6_time64, 0, 0, 0, 0, &short_time, ((long[]){(long)&mask, sizeof mask})));
    SHOW(RAW(ppoll, 0, 0, ((long[]){-1, 0}), 0, 0));
    SHOW_OUT(RAW(nanosleep, ((long[]){0, 1000}), fresh()), 0, 0);
    SHOW(RAW(clock_nanosleep_time64, CLOCK_MONOTONIC, 0, &short_time, 0));
    uint32_t word = 0;
    SHOW(RAW(futex, &word, FUTEX_WAIT, 0, ((long[]){0, 1000})));
    SHOW(RAW(futex_time64, &word, FUTEX_WAIT_BITSET, 0, &short_time, 0, -1));
    SHOW(RAW(futex, &word, FUTEX_CMP_REQUEUE, 1, 3, limit, 0));
    int set = epoll_create(1);
    epoll_ctl(set, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){EPOLLOUT, {.u64 = 5ULL << 40}});
    SHOW_OUT(RAW(epoll_wait, set, fresh(), 4, 0), 0, 3);
    if (!fork())
        _exit(3);
    SHOW_OUT(RAW(waitid, P_ALL, 0, fresh(), WEXITED | WNOWAIT, 0), 5, 1);
    CHECK(RAW(wait4, -1, &word, 0, fresh()) > 0);
    SHOW(written(out, sizeof out));
    SHOW(RAW(waitpid, -1, &word, 0));
}

static void clocks_and_limits(void)
{
    struct time64 wide;
    long seconds = RAW(time, fresh()), narrow[2];
    CHECK(seconds == (long)out[0] && RAW(clock_gettime64, CLOCK_REALTIME, &wide) == 0);
    CHECK(RAW(gettimeofday, narrow, 0) == 0 && narrow[0] >= wide.seconds && narrow[1] < 1000000);
    CHECK(wide.seconds >= seconds && time(NULL) >= seconds && time(NULL) - seconds < 1000);
    SHOW_OUT(RAW(clock_gettime, CLOCK_MONOTONIC, fresh()), 0, 0);
    SHOW_OUT(RAW(clock_getres, CLOCK_MONOTONIC, fresh()), 0, 2);
    SHOW_OUT(RAW(times, fresh()) != -EFAULT, 2, 2);
    SHOW_OUT(RAW(getrusage, RUSAGE_CHILDREN, fresh()), 0, 18);
    SHOW_OUT(RAW(sysinfo, fresh()), 4, 1);
    SHOW(out[13]);
    struct timex state = {0};
    SHOW(RAW(adjtimex, &state) >= 0 && state.time.tv_sec >= seconds);
    SHOW(state.tick);
    SHOW(RAW(setitimer, ITIMER_REAL, ((long[]){500, 0, 900, 0}), 0));
    SHOW_OUT(RAW(setitimer, ITIMER_REAL, ((long[4]){0}), fresh()), 0, 2);
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    SHOW(RAW(timerfd_settime64, timer, 0, ((struct time64[]){{6, 7, 99}, {800, 0, 99}}), 0));
    SHOW_OUT(RAW(timerfd_gettime, timer, fresh()), 0, 2);
    SHOW(RAW(setrlimit, RLIMIT_FSIZE, ((long[]){0x90000000, -1})));
    SHOW_OUT(RAW(ugetrlimit, RLIMIT_FSIZE, fresh()), 0, 2);
    SHOW_OUT(RAW(getrlimit, RLIMIT_FSIZE, fresh()), 0, 2);
    SHOW_OUT(RAW(prlimit64, 0, RLIMIT_FSIZE, 0, fresh()), 0, 4);
    SHOW_OUT(RAW(getresuid, fresh(), (short *)out + 1, out + 1), 0, 2);
    SHOW_OUT(RAW(sched_getaffinity, 0, sizeof out - sizeof *out, fresh()), 0, 0);
}

static void system_v(void)
{
    const int semop_call = 1, semtimedop_call = 4;
    int set = semget(IPC_PRIVATE, 1, 0600), memory = shmget(IPC_PRIVATE, 4096, 0600);
    SHOW(RAW(ipc, semop_call, set, 1, 0, (&(struct sembuf){0, 2})));
    SHOW(RAW(ipc, semtimedop_call, set, 1, 0, (&(struct sembuf){0, -3}), ((long[]){0, 1000})));
    SHOW(semctl(set, 0, GETVAL));
    SHOW(RAW(ipc, 99));
    char *first = shmat(memory, NULL, 0), *second = shmat(memory, NULL, 0);
    *first = 7;
    SHOW(*second);
    SHOW(shmdt(first));
    SHOW(shmctl(memory, IPC_RMID, NULL) + semctl(set, 0, IPC_RMID));
}

static pthread_mutex_t robust;
static __thread int own = 1;

static void *die_with_lock(UNUSED void *argument)
{
    own = 2;
    pthread_mutex_lock(&robust);
    return NULL;
}

static void threads(void)
{
    static uint32_t data = 42;
    struct user_desc second = {-1, (uintptr_t)&data, 0xfffff, .seg_32bit = 1, .useable = 1};
    SHOW(RAW(set_thread_area, &second));
    SHOW(second.entry_number);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &kind);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, die_with_lock, NULL) == 0);
    pthread_join(thread, NULL);
    SHOW(pthread_mutex_lock(&robust));
    SHOW(own);
    SHOW_OUT(RAW(get_robust_list, 0, &(long){0}, fresh()), 0, 1);
}

/* So C libraries began before Linux had set_thread_area. Gives the input's first byte. */
static void local_descriptor(void)
{
    const uint16_t selector = 7; /* the first of the local table */
    struct user_desc tls = {0, pthread_self(), 0xfffff, .seg_32bit = 1, .limit_in_pages = 1};
    CHECK(RAW(_sysctl, fresh()) < 0 && RAW(modify_ldt, 1, &tls, sizeof tls) == 0);
    __asm__ volatile("mov %0, %%gs" : : "r"(selector) : "memory");
    own += getchar();
    say("%c", own - 1);
}

/* What a program can map is about the same as natively. */
static void memory(void)
{
    const size_t piece = 256 << 20;
    uint8_t *pieces[12];
    for (size_t i = 0; i < 12; i++)
        *(pieces[i] = map_memory(piece, PROT_READ | PROT_WRITE)) = i;
    for (size_t i = 1; i < 12; i++)
        munmap(pieces[i], piece);
    pieces[0][1] = 9;
    SHOW(((uint8_t *)mremap(pieces[0], piece, 4 * piece, MREMAP_MAYMOVE))[1]);
    SHOW(RAW(mmap2, 0, 0xf0000000, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

/* A snapshot keeps what a run unmaps at addresses that such a heap comes to. */
static void large_heap(void)
{
    const size_t size = 1500 << 20, step = 1 << 20;
    uint8_t *heap = sbrk(size);
    CHECK(heap != (void *)-1);
    for (size_t at = 0; at < size; at += step)
        heap[at] = 1;
    munmap(memset(map_memory(2 * step, PROT_READ | PROT_WRITE), 2, 2 * step), 2 * step);
    size_t sum = 0;
    for (size_t at = 0; at < size; at += step)
        sum += heap[at];
    SHOW(sum);
}

static long sleep_count(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

/* Under hwcov's filter, a call that traps makes the thread sleep. Each of these goes by another
 * function of the vDSO. */
static void sleeps(void)
{
    const int rounds = 1000;
    long before = sleep_count();
    for (int i = 0; i < rounds; i++) {
        struct timespec now;
        CHECK(getppid() > 0 && time(NULL) > 0 && gettimeofday(&(struct timeval){0}, NULL) == 0);
        CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    }
    say("%s\n", sleep_count() - before < rounds ? "few" : "many");
}

/* Linux lets a program with no PT_GNU_STACK run all that it can read. */
static void runs_data(void)
{
    static uint8_t code[] = {0xb8 /* mov eax */, 0, 0, 0, 0, 0xc3 /* ret */};
    uint8_t on_stack[sizeof code];
    uint8_t *const places[] = {code, on_stack, sbrk(sizeof code),
                               map_memory(4096, PROT_WRITE | PROT_READ)};
    for (size_t i = 0; i < 2 * 4; i++) {
        uint8_t *place = memmove(places[i % 4], code, sizeof code);
        place[1] = i;
        SHOW(((int (*)(void))place)());
    }
}

int main(UNUSED int argc, char **argv)
{
    static const struct behaviour behaviours[] = {
        {"large-files", large_files},
        {"vectors-and-locks", vectors_and_locks},
        {"folders", folders},
        {"sockets", sockets},
        {"waits", waits},
        {"clocks-and-limits", clocks_and_limits},
        {"system-v", system_v},
        {"threads", threads},
        {"local-descriptor", local_descriptor},
        {"memory", memory},
        {"sleeps", sleeps},
        {"runs-data", runs_data},
        {"large-heap", large_heap},
        {0},
    };
    show_behaviour(behaviours, argv[1]);
    return 0;
}
