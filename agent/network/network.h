/* --socket: a simulated network, with one peer that sends the input. Its policy:
 *
 * - A network socket is a real one that is never bound or connected, so its flags and options are
 *   the kernel's. What it would receive, and whether it is ready, comes from here.
 * - The threads of all the program's processes take turns, and a turn ends where a thread would
 *   wait. So runs are alike, and it is known, with no timer, when all of them wait.
 * - Only then does the peer act: it connects, sends its next message, or closes. If the program
 *   does not wait for that, time jumps to the end of a timed wait. Otherwise the run is over.
 *
 * Without --socket, this only notes which sockets the program asks for. */
#pragma once

#include "agent/snapshot/snapshot.h"

/* ---- network.c ---- */

void network_init(struct thread *thread);
/* `next` does what is no business of the simulation. */
long network_perform(struct thread *thread, const struct syscall *call, syscall_handler next);
/* Where runs start, with the other threads parked. */
void network_prepare(struct thread *thread);
void network_begin_run(const struct thread *thread);
/* After SYSCALL_ENDS_RUN. Gives the run's exit status; or dies, as another of its processes has. */
int network_end_run(struct thread *thread);

/* ---- scheduler.c ---- */

/* False if the thread has to park first. */
bool scheduler_await_turn(struct thread *thread);

/* ---- tasks.c: these do nothing without --socket ---- */

/* Whether runs have to start before this fork or exec. */
bool network_start_is_due(const struct thread *thread, bool is_exec);
/* Before a clone: gives the child's task, or NULL. */
struct task *network_add_task(const struct thread *parent, bool is_thread);
/* After it, in the parent; `result` is the call's. */
void network_confirm_task(struct task *task, long result);
/* Before an exec, and again if that has failed. */
void network_prepare_exec(struct thread *thread, bool undo);
/* With all signals blocked. */
void network_end_thread(struct thread *thread);
/* Before the process exits. The one that the supervisor watches stays until the others are done,
 * and false tells it to park or take a signal first. */
bool network_end_process(struct thread *thread, int *code);
