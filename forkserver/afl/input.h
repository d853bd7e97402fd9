/* Where the client puts each input. If hwcov can tell, it takes the bytes from there and gives the
 * program a file of its own, as in a replay. Otherwise the program is left to find them. */
#pragma once

#include "forkserver/afl/client.h"
#include "forkserver/input/name.h"

struct afl_input {
    const char *path; /* of the client's file, or NULL */
    bool is_on_stdin;
    bool may_be_shared; /* nothing but hwcov needs the client's file */
    text_list argv;     /* the target's, with @@ back in place of that path; owned */
    struct shared_name name;
    VEC(uint8_t) copy;
};

/* Makes `target`, which then borrows from `input`, take its input from hwcov where that works. */
int afl_input_init(struct afl_input *input, const struct afl_client *client, struct target *target);
void afl_input_finish(struct afl_input *input);

static inline bool afl_input_is_known(const struct afl_input *input)
{
    return input->path || input->is_on_stdin || input->may_be_shared;
}

/* What the client has written to its file, borrowed until the next call. */
int afl_input_read(struct afl_input *input, const uint8_t **bytes, size_t *size);
/* What the client has written to its segment. */
const uint8_t *afl_input_shared(const struct afl_segment *segment, size_t *size);
