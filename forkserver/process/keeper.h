/* The keeper is a small process between the supervisor and the target. Every orphan of the target
 * becomes its child, and when the supervisor goes, however it goes, the keeper kills them all. */
#pragma once

#include "collector/channel.h"

struct launch {
    const char *path;
    const char *const *argv, *const *environment;
    const char *directory; /* or NULL */
    int streams[3];        /* each a descriptor to put in that place, or -1 to inherit */
    bool is_detached;      /* from the terminal's process group, and without core files */
    bool changes_no_files; /* as far as the kernel can see to that */
    const char *temporary_folders[2]; /* removed at the end; or NULL */
};

/* Shared by the keeper and the supervisor only. Each change rings the channel's doorbell. */
struct keeper_news {
    pid_t root;
    pid_t daemon;     /* the forkserver, if it may be another process; no stray */
    int launch_error; /* an errno */
    int root_status;
    bool root_ended; /* it stays a zombie, so its pid stays its own */
    bool is_alone;   /* no other process of the target is left either */
};

struct keeper {
    pid_t pid;
    int socket, gate;
    volatile struct keeper_news *news;
};

/* The target's first process exists when this returns, and waits for keeper_release(). */
int keeper_init(struct keeper *keeper, const struct launch *launch, const struct channel *channel);
void keeper_release(struct keeper *keeper);
/* Kills all orphans and their descendants, and says whether there were any. */
bool keeper_kill_strays(struct keeper *keeper);
/* Sends a signal to all orphans. Safe in a signal handler. */
void keeper_signal_strays(const struct keeper *keeper, int signal);
bool keeper_is_alive(const struct keeper *keeper);
/* Returns once every process of the target is gone. */
void keeper_finish(struct keeper *keeper);
