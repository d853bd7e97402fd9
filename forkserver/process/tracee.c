#include "forkserver/process/tracee.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/own_calls.h"
#include "base/error.h"
#include "base/process.h"

#define SYSCALL_TRAP (SIGTRAP | 0x80)

enum stop {
    STOP_ENDED,
    STOP_EXEC,
    STOP_SYSCALL,
    STOP_TRAP
};

int tracee_seize(struct tracee *tracee, pid_t pid, pid_t tid)
{
    *tracee = (struct tracee){.tid = tid, .is_leader = pid == tid};
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD;
    if (ptrace(PTRACE_SEIZE, tid, NULL, options) < 0)
        return fail(ERROR_SYSTEM,
                    "ptrace is refused (%s), and hwcov needs it once to enter the program. Do not "
                    "run hwcov under strace -f or a debugger; in a container, allow ptrace "
                    "(--cap-add SYS_PTRACE); kernel.yama.ptrace_scope must be 0 or 1",
                    strerror(errno));
    tracee->is_attached = true;
    return 0;
}

/* The end of a process is told only once its other threads are reaped. */
static void reap_companions(const struct tracee *tracee)
{
    vec_each (companion, &tracee->companions)
        waitpid(*companion, NULL, __WALL | WNOHANG);
}

/* A host's SIGCHLD handler may wait for any child, and so take the news of a stop; with one, the
 * thread itself is asked whether it has stopped. */
pid_t tracee_wait(const struct tracee *tracee, pid_t tid, int *status)
{
    struct sigaction host;
    sigaction(SIGCHLD, NULL, &host);
    bool polls =
        (host.sa_handler != SIG_DFL && host.sa_handler != SIG_IGN) || tracee->companions.count;
    int flags = __WALL | __WNOTHREAD | (polls ? WNOHANG : 0);
    /* A thread that calls exec takes the id of its process. */
    pid_t wanted = tracee->is_leader ? tid : -1, found;
    while (!(found = TEMP_FAILURE_RETRY(waitpid(wanted, status, flags)))) {
        siginfo_t info;
        if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0) {
            bool is_event = info.si_code > 0xff && (info.si_code & 0xff) == info.si_signo;
            bool is_syscall = info.si_signo == SIGTRAP && info.si_code == SYSCALL_TRAP;
            *status = W_STOPCODE(is_event || is_syscall ? info.si_code : info.si_signo);
            return tid;
        }
        reap_companions(tracee);
        usleep(100);
    }
    return found;
}

static void resume(const struct tracee *tracee, long signal)
{
    bool sees_calls = tracee->handover.kind || tracee->early.is_active || tracee->returns.entry;
    ptrace(sees_calls ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, NULL, signal);
}

/* Other signals are passed on, or with `holds` kept for later. */
static enum stop await_stop(struct tracee *tracee, bool holds)
{
    for (;;) {
        int status;
        pid_t tid = tracee_wait(tracee, tracee->tid, &status);
        if (tid < 0 || !WIFSTOPPED(status)) {
            tracee->has_ended = true;
            tracee->is_attached = false;
            tracee->status = tid < 0 ? SIGKILL : status;
            return STOP_ENDED;
        }
        tracee->tid = tid;
        int event = status >> 16, signal = WSTOPSIG(status);
        if (event == PTRACE_EVENT_EXEC)
            return STOP_EXEC;
        if (signal == SYSCALL_TRAP)
            return STOP_SYSCALL;
        if (!event && signal == SIGTRAP)
            return STOP_TRAP;
        if (!event && holds)
            tracee->held_signals |= 1ULL << (signal - 1);
        if (event && signal != SIGTRAP && !holds)
            ptrace(PTRACE_LISTEN, tid, NULL, NULL);
        else
            resume(tracee, event || holds ? 0 : signal);
    }
}

static int read_auxiliary_vector(struct tracee *tracee, bool *has_interpreter)
{
    Elf64_auxv_t entries[128];
    int fd = process_open(tracee->tid, "auxv", O_RDONLY);
    if (fd < 0)
        return fd;
    ssize_t size = read(fd, entries, sizeof entries);
    close(fd);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries; i++) {
        if (entries[i].a_type == AT_ENTRY)
            tracee->entry = entries[i].a_un.a_val;
        if (entries[i].a_type == AT_BASE)
            *has_interpreter = entries[i].a_un.a_val != 0;
        if (entries[i].a_type == AT_RANDOM)
            tracee->random_bytes = entries[i].a_un.a_val;
        if (entries[i].a_type == AT_SYSINFO_EHDR)
            tracee->vdso = entries[i].a_un.a_val;
    }
    return 0;
}

/* The entry point's first bytes give way to a system call and a trap. The trap alone comes first,
 * to stop the program there. */
static int trap_entry(struct tracee *tracee)
{
    size_t size = host_syscall_and_trap().size;
    if (process_read(tracee->tid, tracee->entry, tracee->original, size) != size)
        return fail(ERROR_INPUT, "the program's entry point is not readable code");
    return process_patch(tracee->tid, tracee->entry, host_breakpoint(), CPU_BREAKPOINT_SIZE);
}

static int prepare_entry(struct tracee *tracee)
{
    uint64_t seed = tracee->inheritance.random;
    const uint64_t random_bytes[] = {0x9b3d6f21c47ae500 ^ seed,
                                     0x5c18e2a7d09f43b6 * (2 * seed + 1)};
    bool has_interpreter = false;
    handover_finish(&tracee->handover);
    int result = read_auxiliary_vector(tracee, &has_interpreter);
    if (result == 0 && tracee->early.fixes_random)
        result =
            process_write(tracee->tid, tracee->random_bytes, random_bytes, sizeof random_bytes);
    /* The program's own filters may forbid what the vDSO would then ask of the kernel. */
    tracee->early.is_active = tracee->early.timeline && has_interpreter && !tracee->filters_size;
    tracee->early.random = random_bytes[0];
    early_returns_begin(&tracee->returns, has_interpreter ? tracee->entry : 0);
    if (result == 0 && !has_interpreter)
        result = handover_init(&tracee->handover, tracee->tid, tracee->entry);
    return result < 0 || tracee->handover.kind ? result : trap_entry(tracee);
}

static int follow_handover(struct tracee *tracee)
{
    int result = handover_step(&tracee->handover, tracee->tid, &tracee->entry);
    return result < 0 || tracee->handover.kind ? result : trap_entry(tracee);
}

static int follow_call(struct tracee *tracee)
{
    if (tracee->handover.kind)
        return follow_handover(tracee);
    if (tracee->early.is_active)
        early_calls_step(&tracee->early, tracee->tid);
    return early_returns_step(&tracee->returns, tracee->tid);
}

static bool is_at_entry(struct tracee *tracee)
{
    if (!tracee->entry || !host_get_registers(tracee->tid, &tracee->cpu) ||
        tracee->cpu.pc != tracee->entry + CPU_BREAKPOINT_ADVANCE)
        return false;
    tracee->cpu.pc = tracee->entry;
    return true;
}

int tracee_run_to_entry(struct tracee *tracee)
{
    for (;;) {
        enum stop stop = await_stop(tracee, false);
        if (stop == STOP_ENDED)
            return TRACEE_ENDED;
        if (stop == STOP_EXEC) {
            tracee->is_leader = true;
            if (!host_get_registers(tracee->tid, &tracee->cpu) && errno == ENOEXEC)
                return TRACEE_FOREIGN;
            int result = prepare_entry(tracee);
            if (result < 0)
                return result;
            if (tracee->after_exec)
                tracee->after_exec(tracee->context, tracee);
        } else if (stop == STOP_SYSCALL) {
            int result = follow_call(tracee);
            if (result < 0)
                return result;
        } else if (!tracee->entry) {
            return TRACEE_EXEC_FAILED;
        } else if (is_at_entry(tracee)) {
            early_calls_finish(&tracee->early);
            early_returns_end(&tracee->returns, tracee->tid);
            return process_patch(tracee->tid, tracee->entry, tracee->original, CPU_BREAKPOINT_SIZE)
                       ?: TRACEE_AT_ENTRY;
        }
        bool is_programs =
            stop == STOP_TRAP && !early_returns_take_trap(&tracee->returns, tracee->tid);
        resume(tracee, is_programs ? SIGTRAP : 0);
    }
}

int tracee_syscall(struct tracee *tracee, const char *purpose, long number,
                   const uint64_t arguments[6], uint64_t *result)
{
    struct host_code code = host_syscall_and_trap();
    struct cpu_state cpu = tracee->cpu;
    uint64_t marked[6];
    memcpy(marked, arguments, sizeof marked);
    own_call_mark(number, marked);
    host_load_syscall(&cpu, number, marked);
    if (!tracee->is_patched && process_patch(tracee->tid, tracee->entry, code.bytes, code.size) < 0)
        return -ERROR_SYSTEM;
    tracee->is_patched = true;
    if (!host_set_registers(tracee->tid, &cpu) ||
        ptrace(PTRACE_CONT, tracee->tid, NULL, NULL) < 0 || await_stop(tracee, true) != STOP_TRAP ||
        !host_get_registers(tracee->tid, &cpu))
        return fail(ERROR_TARGET, "the program was killed while hwcov entered it");
    *result = cpu_result(&cpu);
    if (*result < (uint64_t)-4095)
        return 0;
    errno = -(int)*result;
    return fail(ERROR_SYSTEM, "the target cannot %s: %s%s", purpose, strerror(errno),
                errno == ENOMEM ? "; raise the memory limit (`ulimit -v`, afl-fuzz -m none)" : "");
}

int tracee_call(struct tracee *tracee, uint64_t function, const void *bytes, size_t size)
{
    struct cpu_state cpu = tracee->cpu;
    uint64_t copy = ALIGN_DOWN(*cpu_sp(&cpu) - CPU_RED_ZONE - size, 16);
    cpu.pc = function;
    *cpu_sp(&cpu) = copy - 64 - CPU_ENTRY_MISALIGNMENT;
    *cpu_argument(&cpu, 0) = copy;
    if (process_write(tracee->tid, copy, bytes, size) < 0)
        return -ERROR_SYSTEM;
    if (!host_set_registers(tracee->tid, &cpu) ||
        ptrace(PTRACE_CONT, tracee->tid, NULL, NULL) < 0 || await_stop(tracee, true) != STOP_TRAP)
        return fail(ERROR_TARGET, "the program ended while hwcov entered it");
    return 0;
}

int tracee_restore_entry(struct tracee *tracee)
{
    bool was_patched = tracee->is_patched;
    tracee->is_patched = false;
    return was_patched ? process_patch(tracee->tid, tracee->entry, tracee->original,
                                       host_syscall_and_trap().size)
                       : 0;
}

/* Only its tracer can pass a dead thread on to its parent. */
static void let_go(pid_t tid)
{
    if (ptrace(PTRACE_DETACH, tid, NULL, NULL) < 0)
        TEMP_FAILURE_RETRY(waitpid(tid, NULL, __WALL));
}

void tracee_detach(struct tracee *tracee, const struct cpu_state *cpu)
{
    handover_finish(&tracee->handover);
    vec_each (companion, &tracee->companions)
        let_go(*companion);
    vec_finish(&tracee->companions);
    if (!tracee->is_attached)
        return;
    tracee_restore_entry(tracee);
    if (cpu)
        host_set_registers(tracee->tid, cpu);
    for (int signal = 1; signal <= 64; signal++)
        if (tracee->held_signals & 1ULL << (signal - 1))
            kill(tracee->tid, signal);
    let_go(tracee->tid);
    tracee->is_attached = false;
}
