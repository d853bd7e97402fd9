/* The kernel may start a loader or a packer, which then brings in the program. Its system calls are
 * watched until the program is in memory, and the program's entry point is the one to stop at. */
#pragma once

#include "image/loaded.h"

enum handover_kind {
    HANDOVER_NONE, /* or it is over */
    HANDOVER_LOADER,
    HANDOVER_PACKER,
};

struct handover {
    enum handover_kind kind;
    uint64_t own_entry; /* of the loader or packer */
    long syscall;       /* the one under way */
    struct loaded_image image;
    uint8_t *unpacked; /* what a packer held, as a file; or NULL */
    size_t unpacked_size;
};

/* Just after an exec, of a file that has no interpreter and whose entry point is `entry`. */
int handover_init(struct handover *handover, pid_t pid, uint64_t entry);
void handover_finish(struct handover *handover);
/* At each stop for a system call, while `kind` is set. When it clears that, it sets `*entry`. */
int handover_step(struct handover *handover, pid_t pid, uint64_t *entry);
