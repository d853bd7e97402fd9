/* How each input gets to the program: as a file that @@ or --input-path names, as standard input,
 * on a socket, or in the channel for a loop to pass on. */
#pragma once

#include "abi/boot.h"
#include "forkserver/input/file.h"
#include "forkserver/input/socket.h"
#include "forkserver/target.h"

struct delivery {
    const struct target *target;
    bool is_given; /* otherwise the arguments and standard input lead to the input already */
    struct input_file file;
    struct socket_input socket;
    int idle_fd;      /* with --socket, the standard input; or 0 */
    char *fixed_path; /* --input-path, made canonical; or NULL */
    text_list argv;   /* with the file in place of @@; owned */
    struct channel_block *channel;
    struct loop_options loop;
    const void *input; /* of the run under way, if it is for the file */
    size_t size;
    bool was_ever_read;
};

int delivery_init(struct delivery *delivery, const struct target *target, bool is_given);
void delivery_finish(struct delivery *delivery);

/* Whether the file's name is free to follow the extension of `path`, and does not yet. */
bool delivery_needs_renaming(const struct delivery *delivery, const char *path);
/* Changes `argv` too, so the target has to be started afresh. */
int delivery_rename(struct delivery *delivery, const char *path);

/* The program's standard input: a descriptor, or -1 to inherit it. */
int delivery_stdin(const struct delivery *delivery, int null_fd);
/* Before the target starts. It may read its input on the way to a late entry point. */
int delivery_start(struct delivery *delivery, struct channel_block *channel,
                   const struct loop_options *loop);
void delivery_describe(const struct delivery *delivery, struct agent_boot *boot);

/* Before each run. `input` is borrowed until it ends. */
int delivery_put(struct delivery *delivery, const void *input, size_t size);
/* During the run: the channel's copy does not do, so the file is written. */
int delivery_flush(struct delivery *delivery);
/* Before a repeat of an input that is not given. */
void delivery_rewind(const struct delivery *delivery);
/* After the run: whether it has read its input, or may have. */
bool delivery_was_read(struct delivery *delivery);
