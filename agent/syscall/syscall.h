/* The target's system calls. */
#pragma once

#include "agent/files/files.h"
#include "agent/run/run.h"

/* ---- table.c and dispatch.c ---- */

void syscall_table_init(void);
/* The call at `cpu.pc`. */
void syscalls_handle(struct thread *thread);
long syscalls_perform(struct thread *thread, struct syscall *call);

/* ---- memory.c and process.c ---- */

long memory_map(struct thread *thread, const struct syscall *call);
long memory_unmap(struct thread *thread, const struct syscall *call);
long memory_move(struct thread *thread, const struct syscall *call);
long memory_protect(struct thread *thread, const struct syscall *call);
long memory_advise(struct thread *thread, const struct syscall *call);
long memory_brk(struct thread *thread, const struct syscall *call);
long process_control(struct thread *thread, const struct syscall *call);
long process_control_machine(struct thread *thread, const struct syscall *call);
long process_exit(struct thread *thread, const struct syscall *call);
long process_return_from_signal(struct thread *thread, const struct syscall *call);

/* ---- settings.c ---- */

/* Affinity, priorities, the scheduler and the personality. */
long settings_change(struct thread *thread, const struct syscall *call);
/* prctl, with any option that has no file of its own. */
long settings_control(struct thread *thread, const struct syscall *call);

/* ---- tasks.c: clone, exec and exit ---- */

long tasks_clone(struct thread *thread, const struct syscall *call);
long tasks_exec(struct thread *thread, const struct syscall *call);
_Noreturn void tasks_exit_thread(struct thread *thread, long status);
/* Whether its exit is the end of the run. */
bool tasks_is_last_thread(const struct thread *thread);

/* ---- identity.c: the ids of processes and threads ---- */

/* Makes the ids in the arguments the kernel's. */
void identity_convert_arguments(struct thread *thread, struct syscall *call);
/* A call whose result is an id. */
long identity_get(struct thread *thread, const struct syscall *call);
long identity_set_group(struct thread *thread, const struct syscall *call);
/* capget and capset. */
long identity_capabilities(struct thread *thread, const struct syscall *call);
long identity_create_timer(struct thread *thread, const struct syscall *call);
long identity_fcntl(struct thread *thread, const struct syscall *call);
long identity_socket_option(struct thread *thread, const struct syscall *call);
long identity_send_message(struct thread *thread, const struct syscall *call);

/* ---- proc_ids.c: the same ids in the names of /proc ---- */

void proc_ids_convert_path(struct thread *thread, struct syscall *call, unsigned index);
/* Gives the call's result. */
long proc_ids_show(const struct thread *thread, const struct syscall *call, long result);

/* ---- futex.c ---- */

long futex_perform(struct thread *thread, const struct syscall *call);
/* The thread is about to end, and its robust mutexes have to tell of that. */
void futex_abandon_robust(const struct thread *thread);

/* ---- filters.c: the target's own seccomp filters ---- */

/* seccomp, or prctl with PR_SET_SECCOMP. */
long filters_install(struct thread *thread, const struct syscall *call);
/* True if a filter has dealt with the call, which is then not made. */
bool filters_refuse(struct thread *thread, const struct syscall *call);
size_t filters_size(const struct filters *filters);

/* ---- user_dispatch.c: the target's own syscall user dispatch ---- */

long user_dispatch_set(struct thread *thread, const struct syscall *call);
/* True if a signal stands for the call, which is then not made. */
bool user_dispatch_takes(struct thread *thread, const struct syscall *call);

/* ---- bpf.c ---- */

struct sock_filter;
struct seccomp_data;
uint32_t bpf_run(const struct sock_filter *code, size_t count, const struct seccomp_data *data);

/* ---- parent.c: what the process asks of its parent, which may be hwcov ---- */

/* prctl with PR_SET_PDEATHSIG or PR_GET_PDEATHSIG. */
long parent_death_signal(const struct thread *thread, const struct syscall *call);
/* Leaves the kernel with what exec is to pass on, or takes that back. */
void parent_prepare_exec(const struct thread *thread, bool undo);
/* kill, which may be aimed at the parent. */
long parent_kill(struct thread *thread, const struct syscall *call);

/* ---- debuggers.c: the target's use of ptrace ---- */

void debuggers_init(void);
long debuggers_ptrace(struct thread *thread, const struct syscall *call);
/* Does not return if the thread has a debugger: it goes on without the agent. */
void debuggers_release_if_due(struct thread *thread);
/* Tells the debugger that the thread needs no release, or has had it. */
void debuggers_acknowledge(int tid);

/* ---- compat.c: system calls of the 32-bit ABI, and the vsyscall page ---- */

void compat_handle_syscall(struct thread *thread);
/* Whether `cpu.pc` is a function that the kernel emulates. */
bool compat_is_vsyscall(struct thread *thread);
/* Does that function, and its return. False if it has raised a fault instead. */
bool compat_run_vsyscall(struct thread *thread);
