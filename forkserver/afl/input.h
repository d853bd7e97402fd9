/* The client's current input. A client makes its file anew for every run, which costs more than
 * many a run does. Where hwcov can tell which file that is, it takes the bytes from shared memory
 * and writes them in place. */
#pragma once

#include "forkserver/afl/client.h"

struct afl_input {
    bool is_on_stdin;
    bool is_writable;       /* through `file` */
    struct input_file file; /* has a path if the client has put one in place of @@ */
    bool has_placeholder, was_absent;
    struct input_file withdrawn; /* the placeholder's file, once it has lost its name */
    uint8_t *copy;
};

int afl_input_init(struct afl_input *input, const char *const *argv);
void afl_input_finish(struct afl_input *input);

/* For a program that may read its input on the way to a late entry point, before the client has
 * one. Leaves a file with content as it is. */
int afl_input_write_placeholder(struct afl_input *input);
/* Leaves the file empty or absent, as it was. afl-showmap insists on creating it itself, and an
 * empty one may be its input. */
void afl_input_withdraw_placeholder(struct afl_input *input);
/* The program may have opened the placeholder and kept it open, so that gets each input too. */
int afl_input_update_withdrawn(struct afl_input *input, const uint8_t *bytes, size_t size);
/* What the client has written to the file, borrowed until the next call. NULL if hwcov cannot
 * tell which file that is. */
const uint8_t *afl_input_read(struct afl_input *input, size_t *size);
/* What the client has written to its segment. */
const uint8_t *afl_input_shared(const struct afl_segment *segment, size_t *size);
