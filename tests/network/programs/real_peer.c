/* real-peer [--greeted] [--listen] [--seconds N] PLACE INPUT PROGRAM...
 *
 * Starts the program, and plays an input to it over a real socket. Each message must get a reply,
 * which goes to standard output. With --seconds, it repeats that, and prints only how often a
 * second. It shares no code with hwcov. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "place.h"

#define DELIMITER "-=^..^=-"

static bool is_greeted, listens;
static double seconds;
static struct place place;
static char input[1 << 16];
static size_t input_size;
static pid_t program;

/* The program is not listening yet. One that has failed never will. */
static void pause_for_start(void)
{
    int status;
    if (waitpid(program, &status, WNOHANG) == program && status)
        exit(1);
    usleep(1000);
}

static long take_reply(int fd)
{
    static char reply[1 << 16];
    long size = recv(fd, reply, sizeof reply, 0);
    if (size > 0 && !seconds)
        fwrite(reply, 1, size, stdout);
    return size;
}

static int reach_program(void)
{
    for (;; pause_for_start()) {
        int fd = place_socket(&place);
        if (place.any.sa_family == AF_UNIX && place.type == SOCK_DGRAM)
            must(bind(fd, &place.any, sizeof(sa_family_t)), "bind");
        if (connect(fd, &place.any, place.size) == 0)
            return fd;
        close(fd);
    }
}

/* A client's first datagram tells where it is. */
static int await_program(int listener)
{
    if (place.type != SOCK_DGRAM)
        return (int)must(accept(listener, NULL, NULL), "accept");
    struct place from = {.size = sizeof from.local};
    must(recvfrom(listener, NULL, 0, MSG_PEEK, &from.any, &from.size), "recvfrom");
    must(connect(listener, &from.any, from.size), "connect");
    return listener;
}

static void play(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (is_greeted)
        take_reply(fd);
    for (const char *at = input, *end = input + input_size; at < end;) {
        const char *stop = memmem(at, end - at, DELIMITER, strlen(DELIMITER)) ?: end;
        long size = send(fd, at, stop - at, MSG_NOSIGNAL);
        if ((size < 0 || take_reply(fd) < 0) && errno == ECONNREFUSED)
            pause_for_start();
        else
            at = stop + strlen(DELIMITER);
    }
    if (place.type != SOCK_DGRAM && shutdown(fd, SHUT_WR) == 0)
        while (take_reply(fd) > 0)
            continue;
    close(fd);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void measure(void)
{
    double start = now();
    unsigned count = 0;
    for (; now() < start + seconds; count++)
        play(reach_program());
    printf("replayed %f a second\n", count / (now() - start));
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    for (argv++; starts_with(*argv, "--"); argv++) {
        is_greeted |= strcmp(*argv, "--greeted") == 0;
        listens |= strcmp(*argv, "--listen") == 0;
        if (strcmp(*argv, "--seconds") == 0)
            seconds = strtod(*++argv, NULL);
    }
    place = place_parse(argv[0]);
    input_size =
        must(read((int)must(open(argv[1], O_RDONLY), argv[1]), input, sizeof input), "read");
    int listener = listens ? place_listen(&place) : -1;
    program = (pid_t)must(fork(), "fork");
    if (!program) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(listener);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        must(execvp(argv[2], argv + 2), argv[2]);
    }
    play(listens ? await_program(listener) : reach_program());
    if (seconds)
        measure();
    kill(-program, SIGKILL);
    waitpid(program, NULL, 0);
    return 0;
}
