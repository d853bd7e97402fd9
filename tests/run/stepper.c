/* Usage: stepper FILE PROGRAM ARGS
 *
 * The judge of every trace source, so it shares no code with them. It single-steps the program and
 * all its threads and descendants, each from its ELF entry point on, and writes "0xFROM 0xTO 1" for
 * every decision that they execute. It exits as `hwcov run` does. Decisions within the system's
 * libraries may be missing, unless STEP_EVERYWHERE is set. */
#include "tests/run/stepper.h"

#include <elf.h>
#include <err.h>
#include <errno.h>
#include <linux/kcmp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/run/shortcut.h"

enum {
    MAX_THREADS = 256,
    SYSCALL_STOP = SIGTRAP | 0x80,
};

struct thread {
    pid_t id;
    uint64_t pc;    /* of the instruction being stepped */
    bool decides;   /* that instruction is a decision */
    uint64_t entry; /* not 0 while the loader runs freely up to a breakpoint there */
    long entry_word;
    bool is_alone; /* in its memory, as of its last system call */
    bool takes_shortcut;
    struct shortcut shortcut;
    struct step_memo memo;
};

static struct thread threads[MAX_THREADS];
static bool steps_everywhere;

static struct thread *find_thread(pid_t id)
{
    for (struct thread *thread = threads; thread < threads + MAX_THREADS; thread++) {
        if (thread->id == 0)
            thread->id = id;
        if (thread->id == id)
            return thread;
    }
    errx(STEPPER_FAILURE, "more than %d threads", MAX_THREADS);
}

static uint64_t entry_point(pid_t id)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", id);
    FILE *file = fopen(path, "re");
    uint64_t type = 0, value = 0, size = step_word_size(id);
    do
        if (!file || fread(&type, size, 1, file) != 1 || fread(&value, size, 1, file) != 1)
            errx(STEPPER_FAILURE, "no entry point in %s", path);
    while (type != AT_ENTRY);
    fclose(file);
    return value;
}

static bool is_alone(const struct thread *thread)
{
    for (const struct thread *other = threads; other < threads + MAX_THREADS && other->id;
         other++) {
        long differs =
            other == thread ? 1 : syscall(SYS_kcmp, thread->id, other->id, KCMP_VM, 0, 0);
        if (differs == 0 || (differs < 0 && errno != ESRCH))
            return false;
    }
    return true;
}

/* The thread may have changed its mappings, or have started another. */
static void look_around(struct thread *thread)
{
    thread->shortcut = (struct shortcut){0};
    thread->is_alone = is_alone(thread);
}

static void handle_event(struct thread *thread, int event)
{
    unsigned long child;
    if (event == PTRACE_EVENT_EXEC) {
        thread->entry = entry_point(thread->id);
        thread->entry_word = step_plant_breakpoint(thread->id, thread->entry);
    } else if (event != PTRACE_EVENT_STOP &&
               ptrace(PTRACE_GETEVENTMSG, thread->id, NULL, &child) == 0) {
        find_thread((pid_t)child);
    }
}

/* True if that is all there is to this stop. */
static bool end_shortcut(struct thread *thread, int signal)
{
    uint64_t address = step_breakpoint_address(thread->id);
    bool is_back = shortcut_end(&thread->shortcut, thread->id, address) && signal == SIGTRAP;
    if (is_back)
        step_set_pc(thread->id, address);
    return is_back;
}

/* Gives the signal that the program itself should get, or 0. */
static int handle_stop(struct thread *thread, int status, FILE *edges)
{
    int event = status >> 16, signal = WSTOPSIG(status);
    if (thread->takes_shortcut && end_shortcut(thread, signal))
        return 0;
    if (event)
        handle_event(thread, event);
    if (event || signal != SIGTRAP) {
        /* A system call is stepped over. */
        thread->is_alone = false;
        return event || signal == SYSCALL_STOP ? 0 : signal;
    }
    if (thread->entry) {
        step_lift_breakpoint(thread->id, thread->entry, thread->entry_word);
        thread->entry = 0;
        look_around(thread);
        return 0;
    }
    siginfo_t info = {0};
    ptrace(PTRACE_GETSIGINFO, thread->id, NULL, &info);
    /* Other steps end a system call or enter a signal handler, and decide nothing. */
    if (info.si_code != TRAP_TRACE)
        look_around(thread);
    else if (thread->decides)
        fprintf(edges, "%#lx %#lx 1\n", thread->pc, step_pc(thread->id));
    return step_trap_is_programs(&info) ? SIGTRAP : 0;
}

static void resume(struct thread *thread, long signal)
{
    if (!signal && !thread->entry)
        step_assist(thread->id, &thread->memo);
    thread->pc = step_pc(thread->id);
    thread->takes_shortcut = thread->is_alone && !steps_everywhere && !signal &&
                             shortcut_begin(&thread->shortcut, thread->id, thread->pc);
    thread->decides = !thread->takes_shortcut && step_is_decision(thread->id, thread->pc);
    ptrace(thread->entry            ? PTRACE_CONT
           : thread->takes_shortcut ? PTRACE_SYSCALL
                                    : PTRACE_SINGLESTEP,
           thread->id, NULL, signal);
}

static pid_t launch(char **argv)
{
    int gate[2];
    if (pipe(gate) < 0)
        err(STEPPER_FAILURE, "pipe");
    pid_t child = fork();
    if (child == 0) {
        char byte;
        close(gate[1]);
        if (read(gate[0], &byte, 1) == 0 && close(gate[0]) == 0)
            execvp(argv[0], argv);
        err(STEPPER_FAILURE, "%s", argv[0]);
    }
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    if (ptrace(PTRACE_SEIZE, child, NULL, options) < 0)
        err(STEPPER_FAILURE, "ptrace");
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
        errx(STEPPER_FAILURE, "usage: stepper FILE PROGRAM ARGS");
    FILE *edges = fopen(argv[1], "we");
    if (!edges)
        err(STEPPER_FAILURE, "%s", argv[1]);
    steps_everywhere = getenv("STEP_EVERYWHERE") != NULL;
    stay_on_this_core();
    pid_t first = launch(argv + 2), id;
    int status, code = STEPPER_FAILURE;
    while ((id = waitpid(-1, &status, __WALL)) > 0) {
        struct thread *thread = find_thread(id);
        if (WIFSTOPPED(status))
            resume(thread, handle_stop(thread, status, edges));
        else if (id == first)
            code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return fclose(edges) == 0 ? code : STEPPER_FAILURE;
}
