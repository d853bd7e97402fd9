/* The paths of the calls that a program of the sysroot makes before it has an agent. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/process.h"
#include "base/text.h"
#include "forkserver/process/sysroot.h"
#include "forkserver/process/tracee.h"

enum path_use {
    PATH_FOLLOWED,
    PATH_NOT_FOLLOWED,
    PATH_LINK_READ, /* the buffer and its size follow */
    PATH_EXECUTED,
};

/* Those that loaders and constructors make. */
static const struct path_call {
    long number;
    uint8_t path; /* which argument; a folder comes before one that is not the first */
    enum path_use use;
    uint8_t flags; /* which argument has AT_SYMLINK_NOFOLLOW; or 0 */
} calls[] = {
    {SYS_open},
    {SYS_openat, 1},
    {SYS_access},
    {SYS_faccessat, 1},
    {SYS_faccessat2, 1, .flags = 3},
    {SYS_stat},
    {SYS_lstat, 0, PATH_NOT_FOLLOWED},
    {SYS_newfstatat, 1, .flags = 3},
    {SYS_statx, 1, .flags = 2},
    {SYS_chdir},
    {SYS_readlink, 0, PATH_LINK_READ},
    {SYS_readlinkat, 1, PATH_LINK_READ},
    {SYS_execve, 0, PATH_EXECUTED},
    {SYS_execveat, 1, PATH_EXECUTED},
};

int sysroot_watch(struct tracee *tracee, const char *folder, bool is_inside)
{
    struct sysroot_tracer *tracer = &tracee->sysroot;
    int status = 0;
    if (!folder)
        return 0;
    tracer->folder = folder;
    tracer->is_watching = true;
    snprintf(tracer->current.view.folder, PATH_MAX, "%s", is_inside ? folder : "");
    if (ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) < 0 ||
        tracee_wait(tracee, tracee->tid, &status) < 0 || !WIFSTOPPED(status))
        return fail(ERROR_TARGET, "the program was killed while hwcov entered it");
    long signal = status >> 16 ? 0 : WSTOPSIG(status);
    ptrace(PTRACE_SYSCALL, tracee->tid, NULL, signal);
    return 0;
}

static const struct path_call *find_call(const struct __ptrace_syscall_info *info)
{
    long number = host_path_call(info->arch, (long)info->entry.nr);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

static bool find_executed(struct tracee *tracee, const struct path_call *call, const char *name,
                          char found[PATH_MAX])
{
    int fd = call->path ? (int)tracee->sysroot.call.arguments[0] : AT_FDCWD;
    char directory[64];
    snprintf(directory, sizeof directory, fd == AT_FDCWD ? "/proc/%d/cwd" : "/proc/%d/fd/%d",
             tracee->tid, fd);
    sysroot_plan_exec(tracee, directory, name, found);
    return found[0];
}

/* The heap checker and the caller ask for libdl. From glibc 2.34 that is empty, and an image may
 * have dropped it. The loader then gets the C library, which has taken its functions over. */
static void stand_in_for_libdl(const struct sysroot_view *view, const char *name,
                               char found[PATH_MAX])
{
    char *path = NULL;
    if (strcmp(text_base_name(name), "libdl.so.2") == 0 &&
        sysroot_find_library(view->folder, "libdl.so.2", &path) < 0 &&
        sysroot_find_library(view->folder, "libc.so.6", &path) == 0)
        snprintf(found, PATH_MAX, "%s", path);
    free(path);
}

/* False if the path stays as it is. */
static bool find_path(struct tracee *tracee, const struct path_call *call, char found[PATH_MAX])
{
    struct sysroot_tracer *tracer = &tracee->sysroot;
    const uint64_t *arguments = tracer->call.arguments;
    char name[PATH_MAX];
    name[process_read(tracee->tid, arguments[call->path], name, sizeof name - 1)] = '\0';
    if (call->use == PATH_EXECUTED)
        return find_executed(tracee, call, name, found);
    /* Until then, the calls are hwcov's own. */
    if (!tracer->has_started)
        return false;
    const struct sysroot_view *view = &tracer->current.view;
    tracer->call.tells_program = call->use == PATH_LINK_READ && sysroot_names_program(view, name);
    bool follows = call->use == PATH_FOLLOWED &&
                   !(call->flags && (arguments[call->flags] & AT_SYMLINK_NOFOLLOW));
    if (sysroot_find_in(view, name, follows, found) <= 0)
        return false;
    stand_in_for_libdl(view, name, found);
    return true;
}

static void enter_call(struct tracee *tracee, const struct __ptrace_syscall_info *info)
{
    struct sysroot_tracer *tracer = &tracee->sysroot;
    const struct path_call *call = find_call(info);
    char found[PATH_MAX];
    tracer->call.is_changed = false;
    if (!call)
        return;
    memcpy(tracer->call.arguments, info->entry.args, sizeof tracer->call.arguments);
    tracer->call.index = call->path;
    tracer->call.tells_program = false;
    if (!find_path(tracee, call, found))
        return;
    size_t size = strlen(found) + 1;
    uint64_t copy = info->stack_pointer - CPU_RED_ZONE - size;
    tracer->call.is_changed = process_write(tracee->tid, copy, found, size) == 0 &&
                              host_set_call_argument(tracee->tid, info->arch, call->path, copy);
}

/* The program counts on the registers of its arguments, one of which may hold the result too. */
static void leave_call(struct tracee *tracee, const struct __ptrace_syscall_info *info)
{
    struct sysroot_tracer *tracer = &tracee->sysroot;
    const uint64_t *path = &tracer->call.arguments[tracer->call.index];
    int64_t result = info->exit.rval;
    if (!tracer->call.is_changed)
        return;
    tracer->call.is_changed = false;
    if (tracer->call.tells_program && result >= 0) {
        const char *program = tracer->current.view.program;
        result = (int64_t)MIN(strlen(program), (unsigned)path[2]);
        process_write(tracee->tid, path[1], program, result);
    }
    host_set_call_argument(tracee->tid, info->arch, tracer->call.index, *path);
    host_set_call_result(tracee->tid, result);
}

void sysroot_step(struct tracee *tracee)
{
    struct __ptrace_syscall_info info = {0};
    if (!tracee->sysroot.is_watching ||
        ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof info, &info) < 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY)
        enter_call(tracee, &info);
    else if (info.op == PTRACE_SYSCALL_INFO_EXIT)
        leave_call(tracee, &info);
}
