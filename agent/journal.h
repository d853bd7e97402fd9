/* What a run has changed outside its memory's content, and how to change it back. Each part sees
 * only its own system calls; journal.c knows which those are. */
#pragma once

#include "agent/agent.h"

/* journal_memory.c */
void journal_memory_prepare(void);
long journal_brk(uint64_t wanted);
void journal_memory_before(const struct syscall *call);
void journal_memory_after(const struct syscall *call, long result);
void journal_memory_undo(void);
/* What brk has added since the snapshot: all that is mapped, or what is accessible now. */
struct range journal_heap(bool accessible);
/* After the heap's pages are clean. */
void journal_heap_undo(void);

/* journal_files.c */
void journal_files_prepare(void);
bool journal_file_is_hidden(uint64_t fd);
/* The descriptor is about to be closed, replaced or changed. */
void journal_file_changes(uint64_t fd);
void journal_file_opened(long fd);
void journal_file_closed(uint64_t fd);
void journal_folder_changes(void);
/* Whether the call may come upon the copies that are kept of changed descriptors. */
bool journal_files_would_show(const struct syscall *call, bool duplicates);
/* Closes those copies. */
void journal_files_abandon(void);
void journal_files_undo(void);

/* journal_process.c */
void journal_process_prepare(const struct thread *thread);
void journal_process_after(const struct syscall *call, long result);
void journal_process_undo(struct thread *thread);

/* snapshot.c */
bool snapshot_has_begun(void);
bool snapshot_is_recording(void);

/* journal.c */
void journal_prepare(void);
