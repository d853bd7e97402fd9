/* Puts a worker back as it was forked. */
#pragma once

#include "agent/world/world.h"

/* ---- snapshot.c ---- */

extern struct process_description entry_description;

/* In the forkserver: what is the same for all its workers. */
void snapshot_prepare(struct thread *thread);
/* In a worker: from here on, changes are recorded. */
void snapshot_begin(void);
bool snapshot_has_begun(void);
/* So many of the run's faults are known not to be writes to the snapshot's memory. */
void snapshot_explain_faults(long count);
/* False if the process has to end instead. */
bool snapshot_restore(struct thread *thread);

/* ---- memory.c and brk.c: mappings and the heap ---- */

void journal_memory_prepare(void);
/* With every kind of reset. */
void journal_memory_start_worker(void);
long journal_brk(uint64_t wanted);
/* Carries out a call that changes or shows mappings, and journals it. */
long journal_memory_perform(const struct syscall *call);
void journal_memory_undo(void);
/* What brk has added since the snapshot: all that is mapped, or what is accessible now. */
struct range journal_heap(bool accessible);
/* After the heap's pages are clean. */
void journal_heap_undo(void);

/* ---- objects.c and shared.c: what workers would share with the forkserver ---- */

void objects_prepare(struct thread *thread);
/* Comes before each call of the program, and for a descriptor that one is about to map. */
void objects_note_call(const struct syscall *call);
void objects_note_use(int fd);
/* Before a run, with every kind of reset. */
void objects_renew(struct thread *thread, bool is_new_worker);
void shared_memory_prepare(struct thread *thread);
void shared_memory_restore(void);

/* ---- process.c: calls with UNDO_PROCESS, and signal state ---- */

void journal_process_prepare(const struct thread *thread);
void journal_process_after(struct thread *thread, const struct syscall *call);
/* The run sends this signal, perhaps to a thread that blocks it. */
void journal_signal(int signal);
/* In a thread that parks for the end of a run. */
void journal_pending_signals(struct thread *thread);
void journal_process_undo(struct thread *thread);

/* struct robust_list_head, in the program's words. */
struct robust_head {
    cpu_word first, futex_offset, pending;
};

/* ---- registrations.c: each is called in the thread itself ---- */

void registrations_save(struct thread *thread);
/* After a call that may have changed one. */
void registrations_note(struct thread *thread, const struct syscall *call);
void registrations_undo(struct thread *thread);
/* In a new process or thread that takes the place of a kept one. */
void registrations_renew(struct thread *thread, bool is_forked);
/* The kernel will not write to the program's memory when the thread ends. */
void registrations_withdraw(struct thread *thread);
/* The same, and those who wait for its end are woken at once. */
void registrations_tell_of_end(struct thread *thread);

/* ---- parking.c: one thread stops the others ---- */

struct stop {
    void (*on_parking)(struct thread *thread); /* called by each, with all signals blocked */
    bool settles;                              /* they first get some time to come to rest */
    bool leaves_sleepers;                      /* those that are THREAD_ASLEEP need not park */
};

/* False if another thread was first; this one then parks before it resumes. */
bool parking_stop_others(struct thread *thread, const struct stop *stop);
/* The parked `other` becomes the stopper, and this one parks before it resumes. */
void parking_hand_over(struct thread *thread, struct thread *other, thread_order order);
/* Comes before a thread resumes. True if it has parked: it then has an order, and all signals
 * blocked. */
bool parking_park_if_due(struct thread *thread);
/* True if the thread has to park, and make the call afterwards. */
bool parking_holds_call(struct thread *thread, const struct syscall *call);
void parking_await_order(struct thread *thread);
void parking_order(struct thread *other, thread_order order, enum thread_state state);
/* As a stop ends. False if the thread has parked. */
bool parking_leave_asleep(struct thread *other);
/* Threads that sleep on this futex, or with 0 on any, are about to be woken. */
void parking_disturb(uint64_t word);
/* A thread is about to end, and need not be waited for. */
void parking_tell_stopper(void);

/* ---- threads.c ---- */

/* These three stop the other threads until threads_begin_run(). They give false if this one has to
 * park instead. */
bool threads_reach_start(struct thread *thread);
/* Of a loop. They will go on from where they are. */
bool threads_end_turn(struct thread *thread);
/* Before a snapshot is restored. Only agent.worker can do that, so any other gives it the order,
 * which has to call threads_take_over() and then this again. */
bool threads_end_run(struct thread *thread, int status, thread_order in_worker);
/* Gives the status. */
int threads_take_over(struct thread *thread);
void threads_become_worker(struct thread *thread);
/* In place of that, where there is no forkserver. */
void threads_prepare_single_run(struct thread *thread);
void threads_begin_run(struct thread *thread);
/* A process cannot be restored without its first thread, so that only seems to end. It then has to
 * await an order. */
void threads_feign_exit(struct thread *thread);
