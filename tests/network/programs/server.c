/* server PLACE WAIT MODEL
 *
 * Answers each read with its size and its bytes, or as a command in it asks. WAIT is how it waits,
 * and MODEL is which thread or process serves. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "place.h"

enum {
    ROOM = 4096,
    HOUR = 3600,
    LARGE = 300000,
};

static char **arguments;
static struct place place;

static bool waits_by(const char *way)
{
    return strcmp(arguments[2], way) == 0;
}

static bool has_model(const char *model)
{
    return strcmp(arguments[3], model) == 0;
}

/* ---- Waiting ---- */

/* Gives an epoll set for the ways that need one. */
static int prepare_wait(int fd)
{
    if (!waits_by("block") && !waits_by("batch"))
        fcntl(fd, F_SETFL, O_NONBLOCK);
    struct epoll_event event = {EPOLLIN, {.fd = fd}};
    event.events |= waits_by("edge") ? EPOLLET | EPOLLOUT : 0;
    event.events |= waits_by("once") ? EPOLLONESHOT : 0;
    int set = epoll_create1(EPOLL_CLOEXEC), copy = dup(set);
    must(epoll_ctl(copy, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
    close(copy);
    return set;
}

/* Gives up after a while, as that is how it learns of a connection or its end. */
static void await_bytes(int fd)
{
    int count = 0;
    for (int i = 0; i < 1000 && ioctl(fd, FIONREAD, &count) == 0 && !count; i++)
        usleep(100);
}

/* After EAGAIN. */
static void await(int fd, int set)
{
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.fd = fd}};
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(fd, &readable);
    if (waits_by("once"))
        must(epoll_ctl(set, EPOLL_CTL_MOD, fd, &event), "epoll_ctl");
    if (waits_by("poll") || waits_by("nested"))
        poll(&(struct pollfd){waits_by("poll") ? fd : set, POLLIN}, 1, 1000);
    else if (waits_by("select"))
        select(fd + 1, &readable, NULL, NULL, &(struct timeval){HOUR});
    else if (waits_by("doze"))
        usleep(100);
    else if (waits_by("count"))
        await_bytes(fd);
    else if (!waits_by("spin") && epoll_wait(set, &event, 1, -1) == 1 && event.data.fd != fd)
        abort();
}

/* ---- Commands ---- */

static void print_name(FILE *reply, const struct place *name, bool with_port)
{
    char text[INET6_ADDRSTRLEN] = "";
    if (name->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &name->v4.sin_addr, text, sizeof text);
    if (name->any.sa_family == AF_INET6)
        inet_ntop(AF_INET6, &name->v6.sin6_addr, text, sizeof text);
    if (name->any.sa_family == AF_UNIX && with_port)
        fprintf(reply, "%s(%u) ", name->local.sun_path, name->size);
    else
        fprintf(reply, "%s:%u ", text, with_port ? ntohs(name->v4.sin_port) : 0);
}

static void describe(FILE *reply, int fd, struct msghdr *message)
{
    struct place own = {.size = sizeof own.local}, other = own;
    int type = 0, listens = 0, waiting = -1;
    struct tcp_info info = {0};
    getsockname(fd, &own.any, &own.size);
    print_name(reply, &own, !has_model("client"));
    if (getpeername(fd, &other.any, &other.size) == 0)
        print_name(reply, &other, false);
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    ioctl(fd, FIONREAD, &waiting);
    long more = recv(fd, &(char){0}, 1, MSG_DONTWAIT | MSG_PEEK);
    fprintf(reply, "type %d listens %d state %d waiting %d more %ld/%d flags %d", type, listens,
            info.tcpi_state, waiting, more, errno, message->msg_flags);
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        fprintf(reply, " control %d/%d ", part->cmsg_level, part->cmsg_type);
        for (size_t i = 0; CMSG_LEN(i) < part->cmsg_len; i++)
            fprintf(reply, "%02x", CMSG_DATA(part)[i]);
    }
}

static void on_alarm(int signal)
{
    (void)signal;
}

static void pass_an_hour(FILE *reply, const char *way)
{
    time_t start = time(NULL);
    if (starts_with(way, "sleep")) {
        sleep(HOUR);
    } else if (starts_with(way, "alarm")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
        alarm(HOUR);
        pause();
    } else if (starts_with(way, "timerfd")) {
        int timer = timerfd_create(CLOCK_MONOTONIC, 0);
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = HOUR}, NULL);
        must(read(timer, &(uint64_t){0}, sizeof(uint64_t)), "read");
    } else {
        pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        pthread_mutex_lock(&mutex);
        pthread_mutex_timedlock(&mutex, &(struct timespec){start + HOUR});
    }
    fprintf(reply, "%ld minutes", (time(NULL) - start) / 60);
}

static void ask_other(FILE *reply, const char *where)
{
    struct place other = place_parse(where);
    char answer[ROOM];
    int fd = place_socket(&other);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){HOUR}, sizeof(struct timeval));
    long size = connect(fd, &other.any, other.size);
    if (size == 0 && (size = write(fd, "hello", strlen("hello"))) > 0)
        size = read(fd, answer, sizeof answer);
    if (size < 0)
        fprintf(reply, "%m");
    else
        fwrite(answer, 1, size - 1, reply);
    close(fd);
}

static void send_file(int fd)
{
    int file = memfd_create("large", 0);
    for (int i = 0; i < LARGE / 10; i++)
        dprintf(file, "%09d\n", i % 1000 ? 0 : i);
    fcntl(fd, F_SETFL, 0);
    for (off_t offset = 0; offset < LARGE;)
        must(sendfile(fd, file, &offset, LARGE), "sendfile");
}

static void *raise_flag(void *flag)
{
    *(volatile bool *)flag = true;
    return NULL;
}

/* No system call tells that this thread waits. */
static void spin_for_thread(void)
{
    static volatile bool flag;
    pthread_t thread;
    pthread_create(&thread, NULL, raise_flag, (void *)&flag);
    while (!flag)
        continue;
    pthread_join(thread, NULL);
}

static void run_helper(FILE *reply)
{
    char line[32] = "";
    FILE *helper = popen("echo helped", "r"); // NOLINT(cert-env33-c)
    if (helper && fgets(line, sizeof line, helper))
        fprintf(reply, "%s%d", line, pclose(helper));
}

static void fault(const char *text)
{
    static unsigned stage;
    const char *const words[] = {"open", "arm", "fire"};
    stage = strcmp(text, words[stage]) == 0 ? stage + 1 : 0;
    if (stage == 3)
        raise(SIGSEGV);
    if (starts_with(text, "copy ")) {
        volatile char *copy = malloc(8);
        for (size_t i = 0; i < 9 && text[i]; i++)
            copy[i] = text[i];
        free((void *)copy);
    }
    uint64_t word;
    memcpy(&word, text, sizeof word);
    if (word == 0x216369676d5f7878)
        abort();
}

static void answer(int fd, char *text, long size, struct msghdr *message)
{
    char bytes[2 * ROOM];
    FILE *reply = fmemopen(bytes, sizeof bytes, "w");
    fault(text);
    if (starts_with(text, "large"))
        send_file(fd);
    if (starts_with(text, "spin"))
        spin_for_thread();
    if (starts_with(text, "describe"))
        describe(reply, fd, message);
    else if (starts_with(text, "hour "))
        pass_an_hour(reply, text + strlen("hour "));
    else if (starts_with(text, "ask ") && strchr(text, ':'))
        ask_other(reply, text + strlen("ask "));
    else if (starts_with(text, "helper"))
        run_helper(reply);
    else if (starts_with(text, "ring"))
        fprintf(reply, "%s", syscall(SYS_io_uring_setup, 1, bytes) < 0 ? strerror(errno) : "made");
    else
        fprintf(reply, "%ld:%s", size, text);
    fputc('\n', reply);
    size = ftell(reply);
    fclose(reply);
    bool is_addressed = place.type == SOCK_DGRAM && !has_model("client");
    must(sendto(fd, bytes, size, 0, is_addressed ? message->msg_name : NULL,
                is_addressed ? message->msg_namelen : 0),
         "sendto");
}

static void *serve(void *descriptor)
{
    int fd = (int)(long)descriptor, set = prepare_wait(fd);
    for (;;) {
        char text[ROOM] = "";
        struct place from;
        struct cmsghdr control[16];
        struct iovec pieces[] = {{text, 3}, {text + 3, 61}};
        struct mmsghdr batch = {{.msg_name = &from,
                                 .msg_namelen = sizeof from.local,
                                 .msg_iov = pieces,
                                 .msg_iovlen = 2,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control}};
        long size =
            waits_by("batch") ? recvmmsg(fd, &batch, 1, 0, NULL) : recvmsg(fd, &batch.msg_hdr, 0);
        size = waits_by("batch") && size > 0 ? (ssize_t)batch.msg_len : size;
        if (size < 0 && errno == EAGAIN)
            await(fd, set);
        else if (must(size, "recvmsg") || place.type == SOCK_DGRAM)
            answer(fd, text, size, &batch.msg_hdr);
        else
            break;
    }
    dprintf(fd, "bye\n");
    close(set);
    close(fd);
    return NULL;
}

/* ---- Models ---- */

static int take_connection(int listener)
{
    int set = prepare_wait(listener), fd;
    while ((fd = accept(listener, NULL, NULL)) < 0)
        await(listener, set);
    close(set);
    return fd;
}

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t filled;
    long fd;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void *work(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&queue.mutex);
        while (!queue.fd)
            pthread_cond_wait(&queue.filled, &queue.mutex);
        long fd = queue.fd;
        queue.fd = 0;
        pthread_mutex_unlock(&queue.mutex);
        serve((void *)fd);
    }
    return unused;
}

static void *keep_house(void *unused)
{
    for (;;)
        usleep(1000);
    return unused;
}

/* As a server that keeps its privileges in another process does. */
static void pass_to_child(int fd)
{
    int ends[2];
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof fd)] = "";
    struct cmsghdr *control = (struct cmsghdr *)room;
    control->cmsg_len = CMSG_LEN(sizeof fd);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(control), &fd, sizeof fd);
    struct iovec piece = {&(char){0}, 1};
    struct msghdr message = {.msg_iov = &piece,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(sizeof fd)};
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
    bool is_parent = must(fork(), "fork");
    if (is_parent)
        must(sendmsg(ends[0], &message, 0), "sendmsg");
    close(fd);
    if (is_parent)
        return;
    must(recvmsg(ends[1], &message, 0), "recvmsg");
    memcpy(&fd, CMSG_DATA(control), sizeof fd);
    serve((void *)(long)fd);
    _exit(0);
}

static void hand_over(int fd)
{
    pthread_t thread;
    if (has_model("thread")) {
        pthread_create(&thread, NULL, serve, (void *)(long)fd);
        pthread_join(thread, NULL);
    } else if (has_model("pool")) {
        pthread_mutex_lock(&queue.mutex);
        queue.fd = fd;
        pthread_cond_signal(&queue.filled);
        pthread_mutex_unlock(&queue.mutex);
    } else if (has_model("pass")) {
        pass_to_child(fd);
    } else if (!has_model("fork") && !has_model("exec")) {
        serve((void *)(long)fd);
    } else if (must(fork(), "fork")) {
        close(fd);
        wait(NULL);
    } else if (has_model("fork")) {
        serve((void *)(long)fd);
        _exit(0);
    } else {
        dup2(fd, STDIN_FILENO);
        close(fd);
        execl("/proc/self/exe", "server", arguments[1], arguments[2], "inherit", NULL);
    }
}

/* The first process stays until the master has said that its workers are there. */
static void fork_workers(void)
{
    int ready[2];
    must(pipe(ready), "pipe");
    if (must(fork(), "fork"))
        _exit(read(ready[0], &(char){0}, 1) != 1);
    for (int i = 0; i < 2; i++)
        if (!must(fork(), "fork"))
            return;
    must(write(ready[1], "", 1), "write");
    for (;;)
        pause();
}

static void *await_key(void *unused)
{
    getchar();
    _exit(0);
    return unused;
}

static void start_helpers(void)
{
    pthread_t thread;
    if (has_model("console"))
        pthread_create(&thread, NULL, await_key, NULL);
    for (int i = 0; has_model("pool") && i < 4; i++)
        pthread_create(&thread, NULL, i ? work : keep_house, NULL);
    if (has_model("pool"))
        setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0});
    if (has_model("daemon"))
        run_helper(stderr);
    for (int i = 0; has_model("daemon") && i < 2; i++) {
        if (must(fork(), "fork"))
            _exit(usleep(1000));
        setsid();
    }
    /* Natively, it leaves the group that its peer ends. */
    if (has_model("daemon"))
        alarm(60);
    if (has_model("prefork"))
        fork_workers();
}

static void ask_for_controls(int fd)
{
    const int options[][2] = {{IPPROTO_IP, IP_PKTINFO},         {IPPROTO_IP, IP_RECVTTL},
                              {IPPROTO_IP, IP_RECVTOS},         {IPPROTO_IP, IP_RECVORIGDSTADDR},
                              {IPPROTO_IPV6, IPV6_RECVPKTINFO}, {IPPROTO_IPV6, IPV6_RECVHOPLIMIT},
                              {IPPROTO_IPV6, IPV6_RECVTCLASS}};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        setsockopt(fd, options[i][0], options[i][1], &(int){1}, sizeof(int));
}

static int connect_as_client(void)
{
    int fd = place_socket(&place);
    must(connect(fd, &place.any, place.size), "connect");
    dprintf(fd, "hello\n");
    return fd;
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    arguments = argv;
    place = place_parse(argv[1]);
    if (has_model("inherit") || has_model("client")) {
        serve((void *)(long)(has_model("client") ? connect_as_client() : STDIN_FILENO));
        return 0;
    }
    for (int i = 4; i < argc; i++) {
        struct place other = place_parse(argv[i]);
        place_listen(&other);
    }
    int fd = place_listen(&place);
    start_helpers();
    if (place.type == SOCK_DGRAM) {
        ask_for_controls(fd);
        serve((void *)(long)fd);
    }
    do
        hand_over(take_connection(fd));
    while (!has_model("daemon"));
    return 0;
}
