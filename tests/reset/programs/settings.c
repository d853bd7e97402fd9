/* Prints the settings of its process, changes one for each letter of its input, and prints them
 * again. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static char locked[100];
static int early;

static void show_limit(int resource)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    printf("limit %ld %ld\n", (long)limit.rlim_cur, (long)limit.rlim_max);
}

static void show_inherited(void)
{
    show_limit(RLIMIT_NOFILE);
    show_limit(RLIMIT_MSGQUEUE);
    printf("privileges %d\n", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
}

static void show(void)
{
    char name[16], line[256];
    int death = 0;
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    prctl(PR_GET_NAME, name);
    prctl(PR_GET_PDEATHSIG, &death);
    printf("%s cpus %d death %d dumpable %d slack %d huge %d personality %d policy %d\n", name,
           CPU_COUNT(&cpus), death, prctl(PR_GET_DUMPABLE), prctl(PR_GET_TIMERSLACK),
           prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0), personality(0xffffffff), sched_getscheduler(0));
    show_inherited();
    show_limit(RLIMIT_DATA);
    FILE *status = fopen("/proc/self/status", "re");
    printf("next file %d early %d\n", fileno(status), fcntl(early, F_GETFD));
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmLck", 5) == 0)
            printf("locked %d\n", atoi(line + 6) > 0);
    fclose(status);
}

static long pass_descriptor(void)
{
    int ends[2];
    union {
        struct cmsghdr head;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {.msg_iov = &(struct iovec){locked, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
    memcpy(CMSG_DATA(&control.head), &ends[0], sizeof(int));
    sendmsg(ends[0], &message, 0);
    return recvmsg(ends[1], &message, 0);
}

static long use_one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    return sched_setaffinity(0, sizeof cpus, &cpus);
}

static long change(char letter, unsigned choice)
{
    long value = 0;
    switch (letter) {
    case 'a':
        return use_one_cpu() | sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    case 'b':
        return setrlimit(RLIMIT_NOFILE, &(struct rlimit){950 + choice % 50, 1000}) |
               setrlimit(RLIMIT_MSGQUEUE, &(struct rlimit){0, 0});
    case 'c':
        return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    case 'd':
        return prctl(PR_SET_NAME, "renamed") | prctl(PR_SET_TIMERSLACK, choice);
    case 'e':
        return prctl(PR_SET_DUMPABLE, 0) | prctl(PR_SET_PDEATHSIG, 15) |
               prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    case 'f':
        return pass_descriptor();
    case 'g':
        return syscall(SYS_close_range, 3, ~0U, choice % 2 ? CLOSE_RANGE_CLOEXEC : 0);
    case 'h':
        return mlock(locked, sizeof locked);
    case 'i':
        return syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) | personality(STICKY_TIMEOUTS);
    case 'j':
        return ioctl(early, choice % 2 ? FIGETBSZ : TIOCGSID, &value);
    default:
        return setrlimit(RLIMIT_DATA, &(struct rlimit){LONG_MAX / 2, LONG_MAX / 2});
    }
}

__attribute__((noinline)) static void leave_for_good(void)
{
    printf("%d\n", unshare(CLONE_FS));
}

/* The registration outlasts a snapshot. */
__attribute__((noinline)) static int notice_earlier_run(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0)
        return puts("registered") < 0 ? 9 : 3;
    puts("not registered");
    return (int)syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

__attribute__((noinline)) static int work(const char *path)
{
    unsigned char input[64];
    ssize_t size = read(open(path, O_RDONLY | O_CLOEXEC), input, sizeof input);
    if (size > 0 && input[0] == 'V')
        return notice_earlier_run();
    show();
    for (ssize_t i = 0; i + 1 < size; i += 2) {
        fflush(stdout);
        if (input[i] == 'U')
            leave_for_good();
        else if (input[i] == 'X')
            execl("/proc/self/exe", "settings", NULL);
        else
            printf("%d\n", change((char)input[i], input[i + 1]) < 0 ? errno : 0);
    }
    show();
    return 0;
}

static int (*volatile start)(const char *) = work;

int main(int argc, char **argv)
{
    if (argc == 1) {
        show_inherited();
        return 0;
    }
    early = open(argv[0], O_RDONLY);
    return start(argv[1]);
}
