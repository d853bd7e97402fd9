/* Notices when a run reads its input. For `hwcov doctor`, ends the run where it first touches it,
 * to show what is running. */
#include "agent/world/world.h"

static void note_use(UNUSED struct thread *thread, UNUSED int fd, bool is_read)
{
    agent.channel->input_watch.was_read |= is_read;
}

/* An earlier turn of the loop may have left the descriptor at the end of the file. */
static long read_input(UNUSED struct thread *thread, const struct syscall *call)
{
    long result = machine_syscall_interruptible(call);
    agent.channel->input_watch.was_read |= result > 0;
    return result;
}

const struct file_kind file_input = {.operations[FILE_READ] = read_input, .settle = note_use};

long input_opaque_call(UNUSED struct thread *thread, const struct syscall *call)
{
    agent.channel->input_watch.was_read = true;
    return machine_syscall_interruptible(call);
}

static bool touches_input(const struct thread *thread, const struct syscall *call, unsigned index)
{
    char path[PATH_CAPACITY];
    if (call->row->roles[index] == ARG_PATH)
        return copy_text(path, call->arguments[index], sizeof path) && path[0] &&
               text_is_same(path, agent.boot->input_file);
    return call->row->roles[index] >= ARG_FD && call->row->roles[index] <= ARG_FOLDER &&
           descriptor_kind(thread, (int)call->arguments[index]) == &file_input;
}

bool input_stops_run(struct thread *thread, const struct syscall *call)
{
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        if (touches_input(thread, call, i))
            return delivery_raise(thread, SIGKILL, CODE_INPUT_TOUCHED, 0);
    return false;
}
