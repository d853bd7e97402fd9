/* Usage: confine WORLD PROGRAM ARGS
 *
 * Runs a program without privilege, and with the system calls failing that would fail in a
 * container, on an old kernel or on a full disk. */
#include <err.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"

enum {
    OWN_FAILURE = 126,
    NUMBER = -1,         /* in place of an argument */
    FIRST_OF_5_11 = 441, /* epoll_pwait2 */
    FIRST_ADVICE_AFTER_5_10 = MADV_PAGEOUT + 1,
    LAST_ADVICE = 255,
    LAST_CALL = 1023,
    BELOW_AFL_PIPES = 197,
};

#define PAGEMAP_SCAN_REQUEST 0xc0606610

/* A call fails if its argument lies from `low` to `high`. */
static const struct refusal {
    const char *world;
    int error;
    int call, argument;
    uint32_t low, high;
} refusals[] = {
#define ALWAYS(call) call, NUMBER, call, call
    {"no-ptrace", EPERM, ALWAYS(SYS_ptrace)},
    {"no-memfd", EPERM, ALWAYS(SYS_memfd_create)},
    /* What container runtimes refuse by default, or did for years. */
    {"container", EPERM, ALWAYS(SYS_perf_event_open)},
    {"container", EPERM, ALWAYS(SYS_personality)},
    {"container", EPERM, ALWAYS(SYS_process_vm_readv)},
    {"container", EPERM, ALWAYS(SYS_process_vm_writev)},
    {"container", EPERM, ALWAYS(SYS_kcmp)},
    {"container", EPERM, ALWAYS(SYS_pidfd_open)},
    {"container", EPERM, ALWAYS(SYS_pidfd_getfd)},
    {"container", EPERM, ALWAYS(SYS_userfaultfd)},
    {"container", EPERM, ALWAYS(SYS_unshare)},
    {"container", EPERM, ALWAYS(SYS_close_range)},
    {"container", ENOSYS, ALWAYS(SYS_clone3)},
    {"linux-5.10", ENOSYS, NUMBER, NUMBER, FIRST_OF_5_11, LAST_CALL},
    {"linux-5.10", ENOSYS, ALWAYS(SYS_kcmp)},
    {"linux-5.10", EINVAL, SYS_prctl, 0, PR_GET_TID_ADDRESS, PR_GET_TID_ADDRESS},
    {"linux-5.10", EINVAL, SYS_prctl, 0, PR_SET_SYSCALL_USER_DISPATCH, UINT16_MAX},
    {"linux-5.10", EINVAL, SYS_madvise, 2, FIRST_ADVICE_AFTER_5_10, LAST_ADVICE},
    {"linux-5.10", ENOTTY, SYS_ioctl, 1, PAGEMAP_SCAN_REQUEST, PAGEMAP_SCAN_REQUEST},
    {"full-disk", ENOSPC, SYS_write, 0, STDERR_FILENO + 1, BELOW_AFL_PIPES},
};

static uint32_t offset_of(int argument)
{
    return argument == NUMBER ? offsetof(struct seccomp_data, nr)
                              : offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t);
}

static void install(const struct refusal *refusal)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset_of(NUMBER)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->call, 0, refusal->call == NUMBER ? 0 : 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset_of(refusal->argument)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, refusal->low, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, refusal->high, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | refusal->error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}) < 0)
        err(OWN_FAILURE, "seccomp");
}

/* Root is then refused what any user is, and exec gives nothing back. */
static void drop_privilege(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct nothing[_LINUX_CAPABILITY_U32S_3] = {0};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capset, &header, nothing) < 0)
        err(OWN_FAILURE, "cannot drop privilege");
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(OWN_FAILURE, "usage: confine WORLD PROGRAM ARGS");
    drop_privilege();
    bool is_known = strcmp(argv[1], "no-root") == 0;
    for (const struct refusal *refusal = refusals; refusal < refusals + COUNT_OF(refusals);
         refusal++) {
        if (strcmp(refusal->world, argv[1]) == 0) {
            install(refusal);
            is_known = true;
        }
    }
    if (!is_known)
        errx(OWN_FAILURE, "no world is called %s", argv[1]);
    execvp(argv[2], argv + 2);
    err(OWN_FAILURE, "%s", argv[2]);
}
