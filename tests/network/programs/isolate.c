/* isolate [--alias] [FOLDER PLACE] -- COMMAND...
 *
 * Runs a command with no privilege, in a network namespace that has only loopback. Root becomes
 * nobody, who may not be able to reach FOLDER; so that is mounted on the empty folder PLACE. */
#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    NOBODY = 65534,
    EXIT_NO_NAMESPACE = 77,
};

static void require(bool worked, const char *step)
{
    if (worked)
        return;
    perror(step);
    exit(EXIT_NO_NAMESPACE);
}

static void write_to(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);
    require(write(fd, text, strlen(text)) > 0, path);
    close(fd);
}

/* Its capabilities end with exec. */
static void enter_user_namespace(void)
{
    char user[32], group[32];
    snprintf(user, sizeof user, "%u %u 1", getuid(), getuid());
    snprintf(group, sizeof group, "%u %u 1", getgid(), getgid());
    require(unshare(CLONE_NEWUSER) == 0, "a user namespace");
    write_to("/proc/self/setgroups", "deny");
    write_to("/proc/self/uid_map", user);
    write_to("/proc/self/gid_map", group);
}

/* For a server that asks getaddrinfo() for AI_ADDRCONFIG, to which 127.0.0.1 alone is no IPv4. */
static void add_alias(void)
{
    struct ifreq alias = {.ifr_name = "lo:1"};
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
    memcpy(&alias.ifr_addr, &address, sizeof address);
    require(ioctl(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFADDR, &alias) == 0, "lo:1");
}

int main(int argc, char **argv)
{
    bool has_alias = argc > 1 && strcmp(argv[1], "--alias") == 0;
    argc -= has_alias;
    argv += has_alias;
    int first = argc > 1 && strcmp(argv[1], "--") == 0 ? 2 : 4;
    bool is_root = getuid() == 0;
    if (argc <= first)
        return 2;
    if (!is_root)
        enter_user_namespace();
    require(unshare(CLONE_NEWNET | CLONE_NEWNS) == 0, "a network namespace");
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    require(ioctl(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFFLAGS, &loopback) == 0,
            "lo");
    if (has_alias)
        add_alias();
    require(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "private mounts");
    require(first == 2 || mount(argv[1], argv[2], NULL, MS_BIND, NULL) == 0, "the mount");
    require(!is_root || (setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0),
            "becoming nobody");
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    execvp(argv[first], argv + first);
    perror(argv[first]);
    return 127;
}
