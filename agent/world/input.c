/* The input, as a file or as standard input.
 *
 * The program's descriptors are real ones of a real file, but the supervisor does not write that
 * file for each run. Reads and seeks are served from the channel, and stat gets the size from
 * there. Any other use flushes the input: the file is written, the offsets go to the kernel, and
 * the rest of the run is the kernel's. So every call behaves as on a real file.
 *
 * Before runs start, a call that would tell the size or the content makes them start. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/world/world.h"

enum {
    KEPT_DESCRIPTORS = 8,
    BLOCK_SIZE = 512
};

/* Those that are open where runs start. */
static struct {
    int fd;
    int64_t offset;
} kept[KEPT_DESCRIPTORS];
static size_t kept_count;
static bool can_serve = true;

/* The channel serves this process, and the kernel's offsets are out of date. */
static bool is_in_memory;

static struct input_state *state(void)
{
    return &agent.channel->input_state;
}

static int64_t input_size(void)
{
    return MIN(state()->size, INPUT_CAPACITY);
}

static long start_for_input(void)
{
    state()->was_read = true;
    return SYSCALL_STARTS_RUNS;
}

static bool is_readable(int fd)
{
    long flags = sys(fcntl, fd, F_GETFL);
    return (flags & O_ACCMODE) != O_WRONLY && !(flags & (O_PATH | O_DIRECT));
}

/* A move of its offset would have made it known. -1 leaves its calls to the kernel. */
int64_t input_adopt(int fd)
{
    return is_readable(fd) ? 0 : -1;
}

void input_reach_start(const struct thread *thread, const struct process_description *start)
{
    for (size_t i = 0; i < start->file_count && kept_count < KEPT_DESCRIPTORS; i++) {
        int fd = start->files[i];
        if (descriptor_kind(thread, fd) != &file_input)
            continue;
        kept[kept_count].fd = fd;
        kept[kept_count++].offset = start->is_inherited[i] ? 0 : sys(lseek, fd, 0, SEEK_CUR);
        can_serve &= fd < DESCRIPTOR_LIMIT && is_readable(fd);
    }
    /* Two may share their offset. */
    can_serve &= kept_count <= 1 && agent.boot->has_private_files;
    /* Only a call that goes to the kernel can stop the run. */
    can_serve &= !agent.boot->stops_at_input;
}

static void write_file(struct thread *thread)
{
    state()->was_needed = true;
    if (state()->is_stale)
        ASK(thread, REQUEST_INPUT, 0);
}

void input_begin_run(struct thread *thread, bool goes_on)
{
    /* What an earlier turn has flushed stays with the kernel. */
    is_in_memory = can_serve && state()->is_served && (is_in_memory || !goes_on);
    if (!is_in_memory)
        write_file(thread);
    for (size_t i = 0; i < kept_count; i++) {
        if (is_in_memory)
            descriptors[kept[i].fd].offset = kept[i].offset;
        else
            sys(lseek, kept[i].fd, kept[i].offset, SEEK_SET);
    }
}

void input_flush(struct thread *thread)
{
    if (agent.awaits_start)
        agent_give_up_start();
    if (!is_in_memory)
        return;
    write_file(thread);
    agent_lock();
    for (int fd = 0; is_in_memory && fd < descriptor_count; fd++)
        if (descriptors[fd].kind == &file_input)
            sys(lseek, fd, MAX(descriptors[fd].offset, 0), SEEK_SET);
    is_in_memory = false;
    agent_unlock();
}

static bool settle(struct thread *thread, UNUSED int fd, bool is_read)
{
    state()->was_read |= is_read || agent.awaits_start;
    if (agent.awaits_start)
        return false;
    input_flush(thread);
    return true;
}

static long ask_kernel(struct thread *thread, const struct syscall *call)
{
    if (!settle(thread, (int)call->arguments[0], false))
        return SYSCALL_STARTS_RUNS;
    return machine_syscall_interruptible(call);
}

/* The descriptor's offset, with the lock taken; or NULL if the call is the kernel's. */
static int64_t *lock_offset(const struct syscall *call)
{
    int fd = (int)call->arguments[0];
    agent_lock();
    if (is_in_memory && fd < DESCRIPTOR_LIMIT && descriptors[fd].offset >= 0)
        return &descriptors[fd].offset;
    agent_unlock();
    return NULL;
}

static bool copy_piece(void *context, uint8_t *bytes, size_t size)
{
    const uint8_t **from = context;
    *from += size;
    return machine_copy(bytes, *from - size, size);
}

/* False if the kernel has to judge the call, as when its buffer faults part of the way. */
static bool read_memory(const struct syscall *call, long *result)
{
    const uint64_t *given = syscall_argument(call, ARG_OFFSET);
    int64_t *own =
        given && ((int64_t)*given < 0 || call->number == SYS_preadv2) ? NULL : lock_offset(call);
    if (!own)
        return false;
    int64_t offset = MIN(given ? (int64_t)*given : *own, input_size());
    const uint8_t *start = agent.channel->input + offset, *from = start;
    *result = buffers_visit(call, input_size() - offset, copy_piece, (void *)&from);
    bool is_whole = *result == from - start;
    if (is_whole && !given)
        *own += *result;
    agent_unlock();
    return is_whole;
}

/* An earlier turn of the loop may have left the descriptor at the end, so only bytes count. */
static long read_input(struct thread *thread, const struct syscall *call)
{
    long result;
    if (!read_memory(call, &result))
        result = ask_kernel(thread, call);
    state()->was_read |= result > 0;
    return result;
}

static long seek_input(struct thread *thread, const struct syscall *call)
{
    int64_t distance = (int64_t)call->arguments[1];
    unsigned whence = call->arguments[2];
    /* Where it is, and the way back to the start, tell nothing of the input. */
    if (agent.awaits_start && !distance && (whence == SEEK_SET || whence == SEEK_CUR))
        return machine_syscall_interruptible(call);
    int64_t *offset = whence <= SEEK_END ? lock_offset(call) : NULL;
    if (!offset)
        return ask_kernel(thread, call);
    const int64_t origins[] = {[SEEK_SET] = 0, [SEEK_CUR] = *offset, [SEEK_END] = input_size()};
    int64_t wanted = (int64_t)((uint64_t)origins[whence] + distance);
    bool is_plain = wanted >= 0 && wanted <= INT32_MAX;
    if (is_plain)
        *offset = wanted;
    agent_unlock();
    if (wanted < 0)
        return -EINVAL;
    return is_plain ? wanted : ask_kernel(thread, call);
}

static long control_input(struct thread *thread, const struct syscall *call)
{
    return (int)call->arguments[1] == TCGETS ? machine_syscall_interruptible(call)
                                             : ask_kernel(thread, call);
}

/* input_adjust_status() then puts the size in. */
static long stat_input(struct thread *thread, const struct syscall *call)
{
    return is_in_memory ? descriptors_give_status(thread, call) : descriptors_pass(thread, call);
}

static struct stat file_status;

const struct file_kind file_input = {
    {[FILE_READ] = read_input,
     [FILE_SEEK] = seek_input,
     [FILE_STAT] = stat_input,
     [FILE_CONTROL] = control_input,
     [FILE_ADVISE] = descriptors_pass},
    settle,
    .status = &file_status,
    .closes_silently = true,
};

long input_adjust_status(const struct syscall *call)
{
    const uint64_t *plain = syscall_argument(call, ARG_STAT),
                   *extended = syscall_argument(call, ARG_STATX);
    struct stat *status = plain ? (struct stat *)*plain : NULL;
    struct statx *more = extended ? (struct statx *)*extended : NULL;
    if (!(status && input_is_file(status->st_dev, status->st_ino)) &&
        !(more && input_is_file(statx_device(more), more->stx_ino)))
        return 0;
    if (agent.awaits_start)
        return start_for_input();
    int64_t blocks = ALIGN_UP(input_size(), agent.boot->page_size) / BLOCK_SIZE;
    if (is_in_memory && status) {
        status->st_size = input_size();
        status->st_blocks = blocks;
    } else if (is_in_memory) {
        more->stx_size = input_size();
        more->stx_blocks = blocks;
    }
    return 0;
}

/* With real files, a run may replace the input file, so no descriptor of it can be kept. */
static bool leaves_input_unseen(const struct syscall *call)
{
    const uint64_t *flags = syscall_argument(call, ARG_OPEN_FLAGS);
    if (flags)
        return agent.boot->has_private_files && !(*flags & (O_ACCMODE | O_TRUNC));
    return call->row->traits & TRAIT_IGNORES_CONTENT;
}

bool input_is_named(const struct syscall *call)
{
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
        const uint8_t *role = &call->row->roles[i];
        int from = i && role[-1] == ARG_FOLDER ? (int)call->arguments[i - 1] : AT_FDCWD;
        struct stat status;
        if (*role == ARG_PATH && !leaves_input_unseen(call) &&
            sys(newfstatat, from, call->arguments[i], &status, AT_EMPTY_PATH) == 0 &&
            input_is_file(status.st_dev, status.st_ino)) {
            start_for_input();
            return true;
        }
    }
    return false;
}

int64_t input_offset_of(struct thread *thread, const struct syscall *call, long result)
{
    bool maps = call->number == SYS_mmap && !(call->arguments[3] & MAP_ANONYMOUS);
    int fd = (int)call->arguments[maps ? 4 : 0];
    enum file_operation operation = call->row->operation;
    if (sys_failed(result) || !(maps || operation == FILE_READ || operation == FILE_SEEK) ||
        descriptor_kind(thread, fd) != &file_input)
        return -1;
    if (operation != FILE_READ)
        return maps ? (int64_t)call->arguments[5] : result;
    const uint64_t *given = syscall_argument(call, ARG_OFFSET);
    if (given && (int64_t)*given >= 0)
        return (int64_t)*given;
    bool is_own = is_in_memory && fd < DESCRIPTOR_LIMIT && descriptors[fd].offset >= 0;
    return (is_own ? descriptors[fd].offset : sys(lseek, fd, 0, SEEK_CUR)) - result;
}

long input_opaque_call(UNUSED struct thread *thread, const struct syscall *call)
{
    state()->was_read = true;
    return machine_syscall_interruptible(call);
}
