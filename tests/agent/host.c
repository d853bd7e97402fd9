#include "tests/agent/host.h"

#include <unistd.h>

struct thread host_thread;

static void recover(int number, UNUSED siginfo_t *info, void *context)
{
    if (!context_recover(context))
        signal(number, SIG_DFL);
}

void host_init(void)
{
    static struct agent_boot boot;
    static struct channel_block channel;
    boot.page_size = getpagesize();
    agent.boot = &boot;
    agent.channel = &channel;
    agent.threads = &host_thread;
    host_thread.pid = host_thread.tid = getpid();
    host_thread.owns_memory = true;
    host_thread.actions = host_thread.own_actions;
    machine_adopt(&host_thread.head);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    syscall_table_init();
}

long host_perform(struct syscall call)
{
    return syscalls_perform(&host_thread, &call);
}
