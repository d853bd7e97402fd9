/* Whether a task that keeps its turn is stuck, or only waits for a CPU or for the supervisor. On a
 * busy machine, real time alone would make runs differ. */
#include <fcntl.h>
#include <unistd.h>

#include "agent/network/simulation.h"

enum {
    STAT_USER_TIME = 11, /* fields after the state */
    SPINNING_TICKS = 3,
};

static bool asks_supervisor(const struct task *task)
{
    for (unsigned i = 0; i < MAILBOX_COUNT; i++)
        if (agent.channel->mailboxes[i].state && agent.channel->mailboxes[i].owner == task->tid)
            return true;
    return false;
}

static long read_status(const struct task *task, char *text, size_t capacity)
{
    char path[64] = "/proc/", *end = put_decimal(path + sizeof "/proc", task->pid);
    memcpy(end, "/task/", sizeof "/task");
    memcpy(put_decimal(end + sizeof "/task", task->tid), "/stat", sizeof "/stat");
    long fd = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fd;
    long size = sys(read, fd, text, capacity);
    sys(close, fd);
    return size;
}

uint32_t stalls_progress(void)
{
    return simulation->head.turns + agent.channel->doorbell;
}

struct activity stalls_observe(const struct task *task)
{
    char text[512];
    long size = read_status(task, text, sizeof text), at = size;
    /* A thread that is made again has its id a moment later. In a sandbox, nothing can be told. */
    bool is_new = size == -ENOENT && sys(faccessat, AT_FDCWD, "/proc/self", F_OK) == 0;
    while (at > 0 && text[at - 1] != ')')
        at--;
    struct activity activity = {stalls_progress()};
    activity.is_blocked = at > 0 && at + 1 < size ? text[at + 1] == 'S' : !is_new;
    activity.is_blocked &= !asks_supervisor(task);
    uint64_t number = 0;
    for (int field = -1; at > 0 && at < size && field <= STAT_USER_TIME + 1; at++) {
        if (text[at] != ' ') {
            number = number * 10 + (text[at] - '0');
            continue;
        }
        activity.ticks += field >= STAT_USER_TIME ? number : 0;
        number = 0;
        field++;
    }
    return activity;
}

bool stalls_judge(struct activity *first, struct activity now)
{
    bool is_stuck = first->progress == now.progress && ((first->is_blocked && now.is_blocked) ||
                                                        now.ticks >= first->ticks + SPINNING_TICKS);
    if (is_stuck || first->progress != now.progress)
        *first = now;
    first->is_blocked = now.is_blocked;
    return is_stuck;
}
