/* What the agent knows of a system call. The rows are in agent/syscall/table.c. */
#pragma once

#include "arch/machine.h"

/* What an argument is. Those that do not matter to the agent have no role. */
enum argument_role {
    ARG_NONE,
    ARG_FD,
    ARG_SOURCE_FD, /* the call takes bytes from it */
    ARG_FD_PAIR,   /* two new descriptors are written there */
    ARG_FOLDER,    /* where the path in the next argument starts */
    ARG_PATH,
    ARG_BUFFER,  /* the next argument is its size */
    ARG_VECTOR,  /* an array of struct iovec, and the next argument is their number */
    ARG_OFFSET,  /* in the file, in place of the descriptor's own */
    ARG_PROCESS, /* its id, or negated that of a group */
    ARG_THREAD,
    ARG_PRIORITY_TARGET, /* an id of the kind that the first argument names */
    ARG_CLOCK,
    ARG_SIGNAL, /* that the call sends */
    ARG_OPEN_FLAGS,
    ARG_OPEN_HOW,       /* a struct open_how, and the next argument is its size */
    ARG_AT_FLAGS,       /* AT_SYMLINK_NOFOLLOW and its like */
    ARG_NAME,           /* a path is written there, and the next argument is the room for it */
    ARG_ADDRESS,        /* of a socket, and the next argument is its size */
    ARG_ADDRESS_RESULT, /* one is written there, and the next argument holds its size */
    ARG_MESSAGE,        /* a struct msghdr to send */
    ARG_WAIT_MASK,
    ARG_WAIT_MASK_HOLDER, /* holds the address of that signal mask */
    ARG_TIMEOUT,          /* a struct timespec: a length, or a deadline on ARG_CLOCK */
    ARG_TIMEOUT_US,       /* a struct timeval */
    ARG_TIMEOUT_MS,       /* an int */
    ARG_STAT,             /* the call fills this struct */
    ARG_STATX,
    ARG_FILE_TIMES, /* that the call gives a file */
};

/* How a snapshot takes the call back. */
enum undo_kind {
    UNDO_NEVER,      /* the worker ends with this run */
    UNDO_NOT_NEEDED, /* in the process, it changes only memory and signal state */
    UNDO_BY_HANDLER, /* which journals it, or invalidates the journal */
    UNDO_BY_CLOSING, /* the descriptors that it gives */
    UNDO_PROCESS,    /* snapshot/process.c */
};

enum syscall_trait {
    TRAIT_NEVER_WAITS = 1,
    TRAIT_TIMES_OUT_WITH_0 = 2, /* and not with ETIMEDOUT */
    TRAIT_RESTARTS = 4, /* a handler without SA_RESTART ends its wait, and one with it does not */
    TRAIT_TIMES_OUT_WITH_EAGAIN = 8,
    TRAIT_STARTS_RUNS = 16, /* a fork would lose its effect, or runs would share it */
    TRAIT_NO_FOLLOW = 32,   /* it is about a symbolic link itself */
    TRAIT_IDLES = 64, /* it only waits, so each run can make it again in a thread on the side */
    TRAIT_IGNORES_CONTENT = 128, /* of the file that it names, and its size too */
};

/* What a call does in the file system, for agent/files/. */
enum file_effect {
    EFFECT_NONE,
    EFFECT_LOOK,
    EFFECT_LIST,
    EFFECT_SEEK, /* of a 32-bit program, whose offsets in a listing are not the real ones */
    EFFECT_TELL_FOLDER,
    EFFECT_TELL_ADDRESS,
    EFFECT_SEND,
    EFFECT_MAP,
    EFFECT_OPEN,
    EFFECT_BIND,
    EFFECT_CREATE,
    EFFECT_REMOVE,
    EFFECT_RENAME,
    EFFECT_LINK,
    EFFECT_TRUNCATE,
    EFFECT_TOUCH,
    EFFECT_CHANGE, /* of a mode, an owner or other attributes */
    EFFECT_CONTROL,
    EFFECT_LOCK,
    EFFECT_CONFINE,  /* the process may reach fewer files afterwards */
    EFFECT_RESTRICT, /* the same, by Landlock */
    EFFECT_BYPASS,   /* it reaches files in a way that the agent cannot see */
};

/* What a call does to its descriptor, where a kind of file may do that in its own way. */
enum file_operation {
    FILE_OTHER,
    FILE_READ,
    FILE_WRITE,
    FILE_SEEK,
    FILE_STAT,
    FILE_CONTROL,
    FILE_ADVISE,
    FILE_OPERATIONS,
};

/* What a call means to agent/network/, with --socket. */
enum network_role {
    NET_NONE,
    NET_SOCKET,
    NET_BIND,
    NET_LISTEN,
    NET_CONNECT,
    NET_ACCEPT,
    NET_SHUT_DOWN,
    NET_TELL_NAME,
    NET_GET_OPTION,
    NET_SET_OPTION,
    NET_IOCTL,
    NET_RECEIVE,
    NET_SEND,
    NET_TRANSFER, /* from one descriptor to another */
    NET_CLOSE,
    NET_DUPLICATE,
    NET_FCNTL,
    NET_POLL,
    NET_SELECT,
    NET_EPOLL_CREATE,
    NET_EPOLL_CONTROL,
    NET_EPOLL_WAIT,
    NET_SLEEP,
    NET_AWAIT_SIGNAL,
    NET_AWAIT_CHILD,
    NET_LOCK,
    NET_FUTEX,
    NET_YIELD,
    NET_ALARM,
    NET_REFUSE, /* it would reach sockets in a way that the agent cannot see */
};

/* The result of a call that has left nothing to do to the registers. */
#define SYSCALL_DONE (-513L)

/* While agent.awaits_start: runs are to start just before this call, and each makes it anew. */
#define SYSCALL_STARTS_RUNS (-514L)

/* With --socket: the input is spent, and every thread waits. */
#define SYSCALL_ENDS_RUN (-515L)

/* Gives the call's result, SYSCALL_RESTART, or one of the above. */
typedef long (*syscall_handler)(struct thread *thread, const struct syscall *call);

struct syscall_row {
    const char *name;
    int16_t number;
    uint8_t undo;
    uint8_t roles[SYSCALL_ARGUMENTS];
    uint8_t traits, operation, effect;
    syscall_handler handler; /* NULL leaves the call to its descriptor's kind, or to the kernel */
    uint8_t network;
};

/* Never NULL: a call that the agent does not know has a row too. */
const struct syscall_row *syscall_row(long number);

/* The first argument with this role, or NULL. */
static inline const uint64_t *syscall_argument(const struct syscall *call, enum argument_role role)
{
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        if (call->row->roles[i] == role)
            return &call->arguments[i];
    return NULL;
}

/* 0 for a call that has none. They come first in the structure of openat2. */
static inline uint64_t syscall_open_flags(const struct syscall *call)
{
    const uint64_t *given = syscall_argument(call, ARG_OPEN_FLAGS);
    const uint64_t *how = syscall_argument(call, ARG_OPEN_HOW);
    uint64_t flags = given ? *given : 0;
    if (how)
        machine_copy(&flags, (void *)*how, sizeof flags);
    return flags;
}
