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
#include "arch/instruction.h"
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
    bool sees_calls = tracee->handover.kind || tracee->early.is_active || tracee->returns.entry ||
                      tracee->sysroot.is_watching;
    ptrace(sees_calls ? PTRACE_SYSCALL : PTRACE_CONT, tracee->tid, NULL, signal);
}

/* Other signals are passed on, or with `holds` kept for later. */
static enum stop await_stop(struct tracee *tracee, bool holds)
{
    for (;;) {
        int status;
        pid_t tid = tracee_wait(tracee, tracee->tid, &status);
        if (tid < 0 || !WIFSTOPPED(status)) {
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

static int simplify_kernel_entry(const struct tracee *tracee, uint64_t function)
{
    struct host_code code;
    code.size = process_read(tracee->tid, function, code.bytes, sizeof code.bytes);
    host_simplify_kernel_entry(&code);
    return process_patch(tracee->tid, function, code.bytes, code.size);
}

static int read_auxiliary_vector(struct tracee *tracee, bool *has_interpreter)
{
    uint8_t entries[128 * sizeof(Elf64_auxv_t)];
    int fd = process_open(tracee->tid, "auxv", O_RDONLY), result = 0;
    if (fd < 0)
        return fd;
    ssize_t size = read(fd, entries, sizeof entries), word = isa_word_size(tracee->isa);
    close(fd);
    for (ssize_t at = 0; at + 2 * word <= size; at += 2 * word) {
        uint64_t type = 0, value = 0;
        memcpy(&type, entries + at, word);
        memcpy(&value, entries + at + word, word);
        if (type == AT_NULL)
            break;
        if (type == AT_ENTRY)
            tracee->entry = value;
        if (type == AT_BASE)
            *has_interpreter = value != 0;
        if (type == AT_RANDOM)
            tracee->random_bytes = value;
        if (type == AT_SYSINFO_EHDR)
            tracee->vdso = value;
        if (type == AT_SYSINFO)
            result = simplify_kernel_entry(tracee, value);
    }
    return result;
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

static int prepare_entry(struct tracee *tracee, bool has_interpreter)
{
    uint64_t seed = tracee->inheritance.random;
    const uint64_t random_bytes[] = {0x9b3d6f21c47ae500 ^ seed,
                                     0x5c18e2a7d09f43b6 * (2 * seed + 1)};
    int result = 0;
    if (tracee->early.fixes_random)
        result =
            process_write(tracee->tid, tracee->random_bytes, random_bytes, sizeof random_bytes);
    /* The program's own filters may forbid what the vDSO would then ask of the kernel. */
    tracee->early.is_active = tracee->early.timeline && has_interpreter && !tracee->filters_size;
    tracee->early.random = random_bytes[0];
    early_returns_begin(&tracee->returns, has_interpreter ? tracee->entry : 0);
    if (result == 0 && !has_interpreter)
        result = handover_init(&tracee->handover, tracee->tid, tracee->entry);
    if (result == 0 && !tracee->handover.kind)
        result = trap_entry(tracee);
    if (result == 0 && tracee->after_exec)
        result = tracee->after_exec(tracee->context, tracee);
    return result;
}

static int follow_exec(struct tracee *tracee)
{
    bool has_interpreter = false;
    handover_finish(&tracee->handover);
    sysroot_note_exec(&tracee->sysroot);
    int result = read_auxiliary_vector(tracee, &has_interpreter);
    if (result < 0)
        return result;
    return tracee->sysroot.is_pending ? trap_entry(tracee) : prepare_entry(tracee, has_interpreter);
}

/* At the first instruction. What follows is as if the kernel had done it all. */
static int complete_exec(struct tracee *tracee)
{
    int result = process_patch(tracee->tid, tracee->entry, tracee->original, CPU_BREAKPOINT_SIZE);
    result = result ?: sysroot_complete_exec(tracee);
    if (result == 0 && !host_set_registers(tracee->tid, &tracee->cpu))
        return fail(ERROR_TARGET, "the program was killed while hwcov entered it");
    return result ?: prepare_entry(tracee, tracee->sysroot.current.view.program[0]);
}

static int follow_handover(struct tracee *tracee)
{
    int result = handover_step(&tracee->handover, tracee->tid, &tracee->entry);
    return result < 0 || tracee->handover.kind ? result : trap_entry(tracee);
}

static int follow_call(struct tracee *tracee)
{
    sysroot_step(tracee);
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
            tracee->isa = host_get_mode(tracee->tid);
            int result = follow_exec(tracee);
            if (result < 0)
                return result;
        } else if (stop == STOP_SYSCALL) {
            int result = follow_call(tracee);
            if (result < 0)
                return result;
        } else if (!tracee->entry) {
            return TRACEE_EXEC_FAILED;
        } else if (tracee->sysroot.is_pending && is_at_entry(tracee)) {
            int result = complete_exec(tracee);
            if (result < 0)
                return result;
            stop = STOP_EXEC;
        } else if (is_at_entry(tracee)) {
            tracee->sysroot.is_watching = false;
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

/* Runs it from `cpu` up to a trap, in that mode, and then gives it the program's mode again. */
static bool run_to_trap(struct tracee *tracee, enum isa mode, struct cpu_state *cpu)
{
    pid_t tid = tracee->tid;
    bool changes = mode != tracee->isa;
    return (!changes || host_set_mode(tid, mode)) && host_set_registers(tid, cpu) &&
           ptrace(PTRACE_CONT, tid, NULL, NULL) == 0 && await_stop(tracee, true) == STOP_TRAP &&
           host_get_registers(tid, cpu) && (!changes || host_set_mode(tid, tracee->isa));
}

int tracee_syscall(struct tracee *tracee, const char *purpose, long number,
                   const uint64_t arguments[6], uint64_t *result)
{
    struct cpu_state cpu = tracee->cpu;
    uint64_t marked[6];
    memcpy(marked, arguments, sizeof marked);
    own_call_mark(number, marked);
    struct host_code code = host_prepare_syscall(tracee->isa, &cpu, number, marked);
    if ((!tracee->patch.size || memcmp(code.bytes, tracee->patch.bytes, code.size) != 0) &&
        process_patch(tracee->tid, tracee->entry, code.bytes, code.size) < 0)
        return -ERROR_SYSTEM;
    tracee->patch = code;
    if (!run_to_trap(tracee, host_isa(), &cpu))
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
    size_t word = isa_word_size(tracee->isa);
    uint8_t holder = isa_argument_register(tracee->isa, 0);
    *cpu_sp(&cpu) = copy - 64 - (CPU_ENTRY_MISALIGNMENT ? word : 0);
    if (holder != OPERAND_UNKNOWN)
        cpu.registers[holder] = copy;
    if (process_write(tracee->tid, copy, bytes, size) < 0 ||
        (holder == OPERAND_UNKNOWN &&
         process_write(tracee->tid, *cpu_sp(&cpu) + word, &copy, word)))
        return -ERROR_SYSTEM;
    if (!run_to_trap(tracee, tracee->isa, &cpu))
        return fail(ERROR_TARGET, "the program ended while hwcov entered it");
    return 0;
}

int tracee_restore_entry(struct tracee *tracee)
{
    size_t size = tracee->patch.size;
    tracee->patch.size = 0;
    return size ? process_patch(tracee->tid, tracee->entry, tracee->original, size) : 0;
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
