#include "forkserver/process/companions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/process.h"

/* PTRACE_GET_RSEQ_CONFIGURATION, from Linux 5.13. */
#define GET_RSEQ 0x420f

struct rseq_registration companions_rseq(pid_t tid)
{
    struct {
        struct rseq_registration registration;
        uint32_t flags, padding;
    } found = {0};
    ptrace(GET_RSEQ, tid, sizeof found, &found);
    return found.registration;
}

static bool is_known(const struct tracee *tracee, pid_t tid)
{
    vec_each (companion, &tracee->companions)
        if (*companion == tid)
            return true;
    return tid == tracee->tid;
}

/* A signal that comes first takes its course. */
static void await_interruption(struct tracee *tracee, pid_t tid)
{
    int status;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    while (tracee_wait(tracee, tid, &status) > 0 && WIFSTOPPED(status) && !(status >> 16)) {
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        ptrace(PTRACE_CONT, tid, NULL, (long)WSTOPSIG(status));
    }
}

/* 1 if it is a new companion. */
static int stop_thread(struct tracee *tracee, pid_t tid)
{
    if (tid <= 0 || is_known(tracee, tid))
        return 0;
    int result = vec_reserve(&tracee->companions, tracee->companions.count + 1);
    /* It fails for one that is ending. */
    if (result < 0 || ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_EXITKILL) < 0)
        return result;
    await_interruption(tracee, tid);
    struct cpu_state cpu;
    /* The kernel's own workers, as for io_uring, have no code in the process. */
    if (!host_get_registers(tid, &cpu) || !cpu.pc) {
        ptrace(PTRACE_DETACH, tid, NULL, NULL);
        return 0;
    }
    tracee->companions.items[tracee->companions.count++] = tid;
    return 1;
}

int companions_stop(struct tracee *tracee)
{
    int fd = process_open(tracee->tid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return fail_errno("cannot list the target's threads");
    int result = 0;
    /* Until it stops, a thread may start another. */
    for (bool has_grown = true; result >= 0 && has_grown; rewinddir(folder)) {
        has_grown = false;
        for (const struct dirent *entry; result >= 0 && (entry = readdir(folder));) {
            result = stop_thread(tracee, (pid_t)strtol(entry->d_name, NULL, 10));
            has_grown |= result > 0;
        }
    }
    closedir(folder);
    return MIN(result, 0);
}

static int describe(pid_t tid, uint64_t record)
{
    struct boot_thread found = {.tid = tid, .rseq = companions_rseq(tid)};
    struct cpu_state cpu;
    if (!host_get_restart_registers(tid, &cpu) ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof found.signal_mask, &found.signal_mask) < 0)
        return fail(ERROR_TARGET, "the program was killed while hwcov entered it");
    memcpy(found.cpu, &cpu, sizeof cpu);
    return process_write(tid, record, &found, sizeof found);
}

int companions_redirect(struct tracee *tracee, uint64_t records, const struct cpu_state *entry)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < tracee->companions.count; i++)
        result = describe(tracee->companions.items[i], records + i * BOOT_THREAD_SIZE);
    for (size_t i = 0; result == 0 && i < tracee->companions.count; i++) {
        struct cpu_state cpu = *entry;
        uint64_t all = ~0ULL, record = records + i * BOOT_THREAD_SIZE;
        *cpu_argument(&cpu, 1) = record;
        *cpu_sp(&cpu) = record + BOOT_THREAD_SIZE - 64 - CPU_ENTRY_MISALIGNMENT;
        ptrace(PTRACE_SETSIGMASK, tracee->companions.items[i], sizeof all, &all);
        host_set_mode(tracee->companions.items[i], host_isa());
        host_set_registers(tracee->companions.items[i], &cpu);
    }
    return result;
}
