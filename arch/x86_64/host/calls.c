/* Changing a system call under way. A 64-bit tracer reaches the registers of either kind of thread
 * by their places in its own struct. */
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/host.h"

#define AT(name) offsetof(struct user_regs_struct, name)

long host_path_call(uint32_t audit_arch, long number)
{
    static const struct {
        long narrow, wide;
    } likes[] = {
        {5, SYS_open},        {11, SYS_execve},    {12, SYS_chdir},       {33, SYS_access},
        {85, SYS_readlink},   {106, SYS_stat},     {107, SYS_lstat},      {195, SYS_stat},
        {196, SYS_lstat},     {295, SYS_openat},   {300, SYS_newfstatat}, {305, SYS_readlinkat},
        {307, SYS_faccessat}, {358, SYS_execveat}, {383, SYS_statx},      {439, SYS_faccessat2},
    };
    if (audit_arch == CPU_AUDIT_ARCH)
        return number;
    for (size_t i = 0; i < COUNT_OF(likes); i++)
        if (likes[i].narrow == number)
            return likes[i].wide;
    return -1;
}

bool host_set_call_argument(pid_t tid, uint32_t audit_arch, unsigned index, uint64_t value)
{
    static const size_t wide[] = {AT(rdi), AT(rsi), AT(rdx), AT(r10), AT(r8), AT(r9)};
    static const size_t narrow[] = {AT(rbx), AT(rcx), AT(rdx), AT(rsi), AT(rdi), AT(rbp)};
    size_t place = (audit_arch == CPU_AUDIT_ARCH ? wide : narrow)[index];
    return ptrace(PTRACE_POKEUSER, tid, place, value) == 0;
}

bool host_set_call_result(pid_t tid, int64_t result)
{
    return ptrace(PTRACE_POKEUSER, tid, AT(rax), result) == 0;
}
