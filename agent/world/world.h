/* The world that a run sees: its descriptors, input, output, time and random bytes. */
#pragma once

#include <sys/stat.h>

#include "agent/world/time.h"

/* As stat has it in `st_dev`. */
static inline uint64_t statx_device(const struct statx *status)
{
    uint64_t major = status->stx_dev_major, minor = status->stx_dev_minor;
    return (minor & 0xff) | major << 8 | (minor & ~0xffULL) << 12;
}

/* ---- descriptors.c ---- */

enum {
    DESCRIPTOR_LIMIT = 1024, /* those above are looked at anew in each call */
    HIDDEN_BASE = 900,
};

struct file_kind {
    /* NULL leaves an operation to the kernel. */
    syscall_handler operations[FILE_OPERATIONS];
    /* Comes before the kernel gets a call on the descriptor; or NULL. False if runs have to start
     * first. */
    bool (*settle)(struct thread *thread, int fd, bool is_read);
    struct stat *status;  /* where the one file of this kind keeps what fstat gave; or NULL */
    bool closes_silently; /* so closing it can wait */
};

struct descriptor {
    const struct file_kind *kind; /* NULL until it is first used */
    int64_t offset;               /* in the input, while that is served from memory */
    bool is_simulated;            /* a socket of agent/network/, where runs start */
    /* The rest is for descriptor_journal.c. */
    const struct file_kind *kind_at_start; /* NULL if it was closed then */
    int copy;                              /* of the file that it was then, or 0 */
    bool closes_on_exec;                   /* then */
    bool is_closing; /* the program has closed it, and the kernel does not know yet */
    bool is_renewed; /* snapshot/objects.c makes it anew, so it needs no copy */
    bool is_new;     /* the run has opened it */
    bool is_altered; /* the run has locked its file, or set its close-on-exec flag */
};

extern struct descriptor descriptors[DESCRIPTOR_LIMIT];
/* One past the highest that has ever had a kind. */
extern int descriptor_count;
extern const struct file_kind file_plain, file_hidden, file_input, file_output, file_null,
    file_random;

void descriptors_init(void);
const struct file_kind *descriptor_kind(const struct thread *thread, int fd);
/* The kernel is about to get a call on it. As `settle`. */
bool descriptor_settle(struct thread *thread, int fd, bool is_read);
void descriptor_opened(const struct thread *thread, int fd, const struct file_kind *kind);
/* The kernel's value of a number at SOL_SOCKET, or -1. */
int descriptor_socket_option(int fd, int option);
/* After a call with UNDO_BY_CLOSING has succeeded. */
void descriptors_note_new(const struct thread *thread, const struct syscall *call, long result);
/* Whether the call names a descriptor that the program does not know. */
bool descriptors_are_hidden(const struct thread *thread, const struct syscall *call);
/* The C library asks for fstat by an empty path. This makes that fstat, where a kind can answer. */
void descriptors_simplify_stat(const struct thread *thread, struct syscall *call);
/* Answers fstat from the kind's `status`. */
long descriptors_give_status(struct thread *thread, const struct syscall *call);
/* An operation that the kernel may have as it is, with no `settle` before it. */
long descriptors_pass(struct thread *thread, const struct syscall *call);
/* For a call with no handler of its own. */
long descriptors_perform(struct thread *thread, const struct syscall *call);

long descriptors_close(struct thread *thread, const struct syscall *call);
long descriptors_close_range(struct thread *thread, const struct syscall *call);
/* dup, dup2 and dup3. */
long descriptors_duplicate(struct thread *thread, const struct syscall *call);
long descriptors_fcntl(struct thread *thread, const struct syscall *call);
long descriptors_ioctl(struct thread *thread, const struct syscall *call);
long descriptors_list_folder(struct thread *thread, const struct syscall *call);
long descriptors_change_folder(struct thread *thread, const struct syscall *call);

/* Calls `visit` on each piece of a call's buffer or vector, up to `limit` bytes in all. Gives their
 * number, or -EFAULT if the first fails. */
typedef bool (*piece_visitor)(void *context, uint8_t *bytes, size_t size);
long buffers_visit(const struct syscall *call, size_t limit, piece_visitor visit, void *context);
/* A visitor that lets the bytes only be counted. */
bool buffers_ignore_piece(void *context, uint8_t *bytes, size_t size);
/* The most that the kernel moves in one call. */
#define LARGEST_TRANSFER 0x7ffff000

/* ---- descriptor_journal.c ---- */

/* Where runs start. */
void descriptor_journal_prepare(const struct thread *thread,
                                const struct process_description *start);
/* The descriptor is about to be closed or replaced. */
void descriptor_journal_change(int fd);
/* It is about to get a lock or a flag. That takes no copy, as closing one would drop the locks. */
void descriptor_journal_alter(int fd);
/* True if the descriptor only has to seem closed, which spares the run and the reset their calls.
 */
bool descriptor_journal_close_later(int fd);
/* Really closes those, before a call that could tell. */
void descriptor_journal_settle(void);
void descriptor_journal_opened(int fd);
void descriptor_journal_change_folder(void);
bool descriptor_journal_has_copies(void);
/* Whether one from the start lies beyond the table. */
bool descriptor_journal_has_high_ones(void);
/* Once the run cannot be undone, the copies would only be in the program's way. */
void descriptor_journal_abandon(void);
void descriptor_journal_undo(void);
/* Workers share offsets with the forkserver, so every kind of reset needs this. */
void descriptor_journal_rewind(void);

/* ---- input.c ---- */

static inline bool input_is_file(uint64_t device, uint64_t inode)
{
    return inode == agent.channel->input_state.inode && device == agent.channel->input_state.device;
}

/* Gives the offset of a descriptor that has turned out to be the input's. */
int64_t input_adopt(int fd);
void input_reach_start(const struct thread *thread, const struct process_description *start);
/* `goes_on` if the last run's descriptors are still there. */
void input_begin_run(struct thread *thread, bool goes_on);
/* Brings the real file and offsets up to date, and leaves the rest of the run to the kernel. */
void input_flush(struct thread *thread);
/* While agent.awaits_start: whether a path leads to the input, in a call that may depend on it. */
bool input_is_named(const struct syscall *call);
/* After a call has given 0: puts the input's size into its status. Gives the call's result. */
long input_adjust_status(const struct syscall *call);
/* After a call with this result: where in the input it has read, mapped or moved to; or -1. */
int64_t input_offset_of(struct thread *thread, const struct syscall *call, long result);
/* Its effects cannot be seen, so it may read the input. */
long input_opaque_call(struct thread *thread, const struct syscall *call);

/* ---- output.c ---- */

void output_init(void);
/* Writes what the program had written before runs start. */
void output_begin_run(void);
/* The next program will not know that the run is muted, so it gets /dev/null for its output. */
void output_prepare_exec(void);
bool output_is_held(void);
