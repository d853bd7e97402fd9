/* System calls that take or give the id of a process or thread. The program speaks of the ids that
 * it had where runs start (core/ids.c), and the kernel of the real ones. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "agent/syscall/syscall.h"

/* How the id of a CPU clock is made. */
enum {
    CLOCK_KIND_BITS = 3,
    CLOCK_OF_THREAD = 4,
    CLOCK_OF_DESCRIPTOR = 3,
};

static int real_clock(int clock)
{
    int kind = clock & ((1 << CLOCK_KIND_BITS) - 1), id = ~(clock >> CLOCK_KIND_BITS);
    if (clock >= 0 || kind == CLOCK_OF_DESCRIPTOR)
        return clock;
    id = kind & CLOCK_OF_THREAD ? ids_real_thread(id) : ids_real_process(id);
    return (int)(~(unsigned)id << CLOCK_KIND_BITS) | kind;
}

static int real_process_or_group(int id)
{
    return id < -1 && id != INT32_MIN ? -ids_real_group(-id) : ids_real_process(id);
}

static int real_priority_target(const struct syscall *call, int id)
{
    /* ioprio numbers the same kinds from 1. */
    int which = (int)call->arguments[0] -
                (call->number == SYS_ioprio_get || call->number == SYS_ioprio_set);
    if (which == PRIO_PGRP)
        return ids_real_group(id);
    return which == PRIO_PROCESS ? ids_real_thread(id) : id;
}

void identity_convert_arguments(struct thread *thread, struct syscall *call)
{
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
        uint64_t *argument = &call->arguments[i];
        int value = (int)*argument, real = value;
        switch (call->row->roles[i]) {
        case ARG_PROCESS:
            real = real_process_or_group(value);
            break;
        case ARG_THREAD:
            real = ids_real_thread(value);
            break;
        case ARG_PRIORITY_TARGET:
            real = real_priority_target(call, value);
            break;
        case ARG_CLOCK:
            real = real_clock(value);
            break;
        case ARG_PATH:
            proc_ids_convert_path(thread, call, i);
        }
        if (real != value)
            *argument = (uint64_t)(int64_t)real;
    }
}

long identity_get(struct thread *thread, const struct syscall *call)
{
    if (call->number == SYS_getpid)
        return ids_show_process(thread->pid);
    if (call->number == SYS_gettid)
        return ids_show_thread(thread);
    long result = machine_syscall_interruptible(call);
    if (sys_failed(result))
        return result;
    if (call->number == SYS_set_tid_address)
        return ids_show_thread(thread);
    return call->number == SYS_getppid ? ids_show_parent((int)result)
                                       : ids_show_process((int)result);
}

long identity_set_group(struct thread *thread, const struct syscall *call)
{
    struct syscall real = *call;
    int pid = (int)real.arguments[0] ?: thread->pid, group = (int)real.arguments[1];
    real.arguments[1] = ids_real_process(group) == pid ? pid : ids_real_group(group);
    return machine_syscall_interruptible(&real);
}

long identity_capabilities(UNUSED struct thread *thread, const struct syscall *call)
{
    struct syscall real = *call;
    struct __user_cap_header_struct header, *given = (void *)real.arguments[0];
    if (!machine_copy(&header, given, sizeof header) || ids_real_thread(header.pid) == header.pid)
        return machine_syscall_interruptible(call);
    uint32_t version = header.version;
    header.pid = ids_real_thread(header.pid);
    real.arguments[0] = (uint64_t)&header;
    long result = machine_syscall_interruptible(&real);
    if (header.version != version)
        machine_copy(&given->version, &header.version, sizeof header.version);
    return result;
}

long identity_create_timer(struct thread *thread, const struct syscall *call)
{
    struct syscall real = *call;
    struct sigevent event;
    if (real.arguments[1] && machine_copy(&event, (void *)real.arguments[1], sizeof event) &&
        (event.sigev_notify & SIGEV_THREAD_ID)) {
        event._sigev_un._tid = ids_real_thread(event._sigev_un._tid);
        real.arguments[1] = (uint64_t)&event;
    }
    return timers_create(thread, &real);
}

static int real_owner(const struct f_owner_ex *owner)
{
    if (owner->type == F_OWNER_PGRP)
        return ids_real_group(owner->pid);
    return owner->type == F_OWNER_TID ? ids_real_thread(owner->pid) : ids_real_process(owner->pid);
}

/* The kernel has just written it. */
static void show_at(uint64_t address)
{
    int *pid = (int *)address;
    *pid = ids_show_process(*pid);
}

long identity_fcntl(struct thread *thread, const struct syscall *call)
{
    struct syscall real = *call;
    struct f_owner_ex owner;
    int command = (int)real.arguments[1];
    uint64_t *argument = &real.arguments[2];
    if (command == F_SETOWN)
        *argument = real_process_or_group((int)*argument);
    if (command == F_SETOWN_EX && machine_copy(&owner, (void *)*argument, sizeof owner)) {
        owner.pid = real_owner(&owner);
        *argument = (uint64_t)&owner;
    }
    long result = descriptors_fcntl(thread, &real);
    if (result == 0 && command == F_GETOWN_EX)
        show_at(*argument + offsetof(struct f_owner_ex, pid));
    if (result == 0 && (command == F_GETLK || command == F_OFD_GETLK))
        show_at(*argument + offsetof(struct flock, l_pid));
    return command == F_GETOWN && result > 0 ? ids_show_process((int)result) : result;
}

/* The kernel refuses credentials that are not the sender's. */
long identity_send_message(struct thread *thread, const struct syscall *call)
{
    struct syscall real = *call;
    struct msghdr message;
    struct cmsghdr control[16];
    if (!ids_are_aliased() || !machine_copy(&message, (void *)call->arguments[1], sizeof message) ||
        !message.msg_controllen || message.msg_controllen > sizeof control ||
        !machine_copy(control, message.msg_control, message.msg_controllen))
        return descriptors_perform(thread, call);
    for (size_t at = 0; at + CMSG_LEN(sizeof(struct ucred)) <= message.msg_controllen;) {
        struct cmsghdr *part = (struct cmsghdr *)((char *)control + at);
        struct ucred *sender = (struct ucred *)CMSG_DATA(part);
        if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_CREDENTIALS)
            sender->pid = ids_real_process(sender->pid);
        at += CMSG_ALIGN(MIN(MAX(part->cmsg_len, sizeof *part), sizeof control));
    }
    message.msg_control = control;
    real.arguments[1] = (uint64_t)&message;
    return descriptors_perform(thread, &real);
}

long identity_socket_option(struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    long result = descriptors_perform(thread, call);
    if (result == 0 && (int)arguments[1] == SOL_SOCKET && (int)arguments[2] == SO_PEERCRED &&
        *(const socklen_t *)arguments[4] >= sizeof(pid_t))
        show_at(arguments[3] + offsetof(struct ucred, pid));
    return result;
}
