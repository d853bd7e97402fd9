/* What system calls do to labels. Memory that the kernel fills loses them, unless it gets the
 * input. A write that is not known here leaves only the labels of bytes that it does not change. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/labels/internal.h"

/* Where a read has last come to the input's end. */
static struct {
    uint32_t generation;
    int64_t offset;
} end;

static void fill(uint64_t address, uint64_t size, int64_t offset)
{
    if (offset >= 0)
        input_labels_mark(address, offset, size);
    else
        cells_clear(address, size);
}

/* A call that has been widened may have it from elsewhere than its register. */
static struct value argument_value(struct thread *thread, const struct syscall *call, size_t index)
{
    struct value value = machine_syscall_value(&thread->head, index);
    return value.bits == call->arguments[index] ? value
                                                : value_constant(call->arguments[index], 64);
}

/* Gives the room that the call had. */
static struct value fill_buffers(struct thread *thread, const struct syscall *call, uint64_t size,
                                 int64_t offset)
{
    const uint64_t *buffer = syscall_argument(call, ARG_BUFFER);
    const uint64_t *vector = syscall_argument(call, ARG_VECTOR);
    if (buffer) {
        fill(*buffer, MIN(size, buffer[1]), offset);
        return argument_value(thread, call, buffer + 1 - call->arguments);
    }
    uint64_t room = 0;
    struct iovec piece;
    for (uint64_t i = 0; vector && i < vector[1] &&
                         machine_copy(&piece, (struct iovec *)vector[0] + i, sizeof piece);
         i++, room += piece.iov_len)
        if (room < size)
            fill((uint64_t)piece.iov_base, MIN(piece.iov_len, size - room),
                 offset < 0 ? -1 : offset + (int64_t)room);
    return value_constant(room, 64);
}

static struct value finish_read(struct thread *thread, const struct syscall *call, uint64_t size,
                                int64_t offset)
{
    struct value room = fill_buffers(thread, call, size, offset);
    if (offset < 0 || size == room.bits)
        return room;
    thread->labels->call.met_end = true;
    /* With a longer input, the read before would have ended elsewhere. */
    bool follows_end = end.generation == label_generation && end.offset == offset;
    if (size) {
        end.generation = label_generation;
        end.offset = offset + (int64_t)size;
    }
    return follows_end ? value_constant(size, 64) : input_labels_available(offset, room);
}

/* A label counts only if the size is right, so the inode is enough to know the input by. */
static void finish_status(const struct syscall *call)
{
    const uint64_t *plain = syscall_argument(call, ARG_STAT);
    const uint64_t *extended = syscall_argument(call, ARG_STATX);
    uint64_t inode = agent.channel->input_state.inode, found = 0;
    if (plain) {
        cells_clear(*plain, sizeof(struct stat));
        if (machine_load(*plain + offsetof(struct stat, st_ino), sizeof found, &found) &&
            found == inode)
            cells_write(*plain + offsetof(struct stat, st_size), input_labels_size());
    } else if (extended) {
        cells_clear(*extended, sizeof(struct statx));
        if (machine_load(*extended + offsetof(struct statx, stx_ino), sizeof found, &found) &&
            found == inode)
            cells_write(*extended + offsetof(struct statx, stx_size), input_labels_size());
    }
}

static void finish_mapping(const struct syscall *call, uint64_t result, int64_t offset)
{
    static uint64_t heap_end;
    const uint64_t *given = call->arguments;
    uint64_t size = ALIGN_UP(given[1], agent.boot->page_size);
    switch (call->number) {
    case SYS_mmap:
        fill(result, size, offset);
        break;
    case SYS_mremap:
        if (result != given[0]) {
            cells_clear(result, given[2]);
            cells_move(result, given[0], MIN(size, given[2]));
            cells_clear(given[0], size);
        }
        break;
    case SYS_munmap:
        cells_clear(given[0], size);
        break;
    case SYS_madvise:
        if (given[2] == MADV_DONTNEED)
            cells_clear(given[0], size);
        break;
    case SYS_brk:
        if (result < heap_end)
            cells_clear(result, heap_end - result);
        heap_end = result;
        break;
    default:
        break;
    }
}

static bool fills_buffer(const struct syscall *call)
{
    return call->row->operation == FILE_READ || call->number == SYS_recvfrom ||
           call->number == SYS_getrandom;
}

static struct value finish(struct thread *thread, const struct syscall *call, uint64_t result,
                           int64_t offset)
{
    if (fills_buffer(call))
        return finish_read(thread, call, result, offset);
    if (call->row->operation == FILE_SEEK && offset >= 0) {
        struct value distance = argument_value(thread, call, 1);
        if (call->arguments[2] == SEEK_END)
            return value_apply(LABEL_ADD, input_labels_size(), distance);
        /* That is how ftell() learns the size. */
        if (result == label_store->input_size && !distance.bits && call->arguments[2] == SEEK_CUR)
            return input_labels_size();
        return distance;
    }
    const uint64_t *name = syscall_argument(call, ARG_NAME);
    if (name)
        cells_clear(*name, MIN(result, name[1]));
    if (call->row->effect == EFFECT_LIST)
        cells_clear(call->arguments[1], result);
    finish_status(call);
    finish_mapping(call, result, offset);
    return value_constant(result, 64);
}

void labels_finish_syscall(struct thread *thread, const struct syscall *call, long result,
                           int64_t offset, uint64_t result_at)
{
    struct value concrete = value_constant(result, 64);
    bool is_done = sys_failed(result) || thread->labels->has_received;
    struct value value = is_done ? concrete : finish(thread, call, result, offset);
    thread->labels->has_received = false;
    bool is_kept = value.bits == concrete.bits && !routines_are_active(thread);
    if (result_at && !sys_failed(result))
        cells_write(result_at, is_kept ? value : concrete);
    machine_label_syscall_result(&thread->head, call->number,
                                 is_kept && !result_at ? value : concrete);
}

void agent_note_output(uint64_t address, size_t size)
{
    if (labels_are_followed())
        cells_clear(address, size);
}

void agent_note_copy(uint64_t to, uint64_t from, size_t size)
{
    if (labels_are_followed())
        cells_move(to, from, size);
}
