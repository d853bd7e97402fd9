/* The supervisor's side of private files (abi/files.h): the store, and taking back each run.
 *
 * The target can write to all of it, so a path is never taken from there: the store is walked, and
 * no symbolic link is followed. */
#pragma once

#include "abi/boot.h"
#include "forkserver/files/start_files.h"
#include "forkserver/files/temporary.h"

struct start_mark {
    uint16_t slot;
    uint64_t value;
};

/* A zeroed one stands for real files. */
struct file_store {
    struct temporary_folder folder;
    struct private_files *shared;
    int upper;
    uint64_t device;
    /* Where runs start. */
    struct file_counts counts;
    VEC(struct start_mark) marks;
    struct start_files files;
    bool hides_write;
};

int file_store_init(struct file_store *store);
void file_store_finish(struct file_store *store);

/* Before the target starts: the store is there, and empty. */
int file_store_start(struct file_store *store, struct private_files *shared);
/* For a process that is about to get an agent. */
void file_store_describe(const struct file_store *store, pid_t pid, struct agent_boot *boot);
/* What the forkserver has written so far is what every run finds. */
int file_store_keep(struct file_store *store, pid_t server);
/* With no run under way. False if only a new forkserver can bring that state back. */
bool file_store_reset(struct file_store *store);
/* Whether the target has changed any file since it was started or reset. */
bool file_store_is_used(const struct file_store *store);
