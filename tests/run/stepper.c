/* Usage: stepper FILE PROGRAM ARGS
 *
 * The judge of every trace source, so it shares no code with them. It single-steps the program and
 * all its threads and descendants, each from its ELF entry point on, and writes "0xFROM 0xTO 1" for
 * every decision that they execute. It exits as `hwcov run` does. */
#include "tests/run/stepper.h"

#include <elf.h>
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_THREADS = 256,
    OWN_FAILURE = 125,
};

struct thread {
    pid_t id;
    uint64_t pc;    /* of the instruction being stepped */
    bool decides;   /* that instruction is a decision */
    uint64_t entry; /* not 0 while the loader runs freely up to a breakpoint there */
    long entry_word;
};

static struct thread threads[MAX_THREADS];

static struct thread *find_thread(pid_t id)
{
    for (struct thread *thread = threads; thread < threads + MAX_THREADS; thread++) {
        if (thread->id == 0)
            thread->id = id;
        if (thread->id == id)
            return thread;
    }
    errx(OWN_FAILURE, "more than %d threads", MAX_THREADS);
}

static uint64_t entry_point(pid_t id)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", id);
    FILE *file = fopen(path, "re");
    Elf64_auxv_t item;
    do
        if (!file || fread(&item, sizeof item, 1, file) != 1)
            errx(OWN_FAILURE, "no entry point in %s", path);
    while (item.a_type != AT_ENTRY);
    fclose(file);
    return item.a_un.a_val;
}

/* Gives the signal that the program itself should get, or 0. */
static int handle_stop(struct thread *thread, int status, FILE *edges)
{
    int event = status >> 16;
    if (event == PTRACE_EVENT_EXEC) {
        thread->entry = entry_point(thread->id);
        thread->entry_word = step_plant_breakpoint(thread->id, thread->entry);
    }
    if (event)
        return 0;
    if (WSTOPSIG(status) != SIGTRAP)
        return WSTOPSIG(status);
    if (thread->entry) {
        step_lift_breakpoint(thread->id, thread->entry, thread->entry_word);
        thread->entry = 0;
        return 0;
    }
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, thread->id, NULL, &info);
    /* Other steps end a system call or enter a signal handler, and decide nothing. */
    if (info.si_code == TRAP_TRACE && thread->decides)
        fprintf(edges, "%#lx %#lx 1\n", thread->pc, step_pc(thread->id));
    return info.si_code == SI_KERNEL || info.si_code <= SI_USER ? SIGTRAP : 0;
}

static void resume(struct thread *thread, long signal)
{
    thread->pc = step_pc(thread->id);
    thread->decides = step_is_decision(thread->id, thread->pc);
    ptrace(thread->entry ? PTRACE_CONT : PTRACE_SINGLESTEP, thread->id, NULL, signal);
}

static pid_t launch(char **argv)
{
    int gate[2];
    if (pipe(gate) < 0)
        err(OWN_FAILURE, "pipe");
    pid_t child = fork();
    if (child == 0) {
        char byte;
        close(gate[1]);
        if (read(gate[0], &byte, 1) == 0 && close(gate[0]) == 0)
            execvp(argv[0], argv);
        err(OWN_FAILURE, "%s", argv[0]);
    }
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    if (ptrace(PTRACE_SEIZE, child, NULL, options) < 0)
        err(OWN_FAILURE, "ptrace");
    close(gate[0]);
    close(gate[1]);
    return child;
}

/* Each step wakes the other side twice, which is several times cheaper on the same core. */
static void stay_on_this_core(void)
{
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(sched_getcpu(), &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(OWN_FAILURE, "usage: stepper FILE PROGRAM ARGS");
    FILE *edges = fopen(argv[1], "we");
    if (!edges)
        err(OWN_FAILURE, "%s", argv[1]);
    stay_on_this_core();
    pid_t first = launch(argv + 2), id;
    int status, code = OWN_FAILURE;
    while ((id = waitpid(-1, &status, __WALL)) > 0) {
        struct thread *thread = find_thread(id);
        if (WIFSTOPPED(status))
            resume(thread, handle_stop(thread, status, edges));
        else if (id == first)
            code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return fclose(edges) == 0 ? code : OWN_FAILURE;
}
