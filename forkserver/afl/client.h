/* What an AFL client (afl-fuzz, its tools, LibAFL) has set up for its forkserver. */
#pragma once

#include "forkserver/runner.h"

enum {
    AFL_REQUEST_FD = 198,
    AFL_STATUS_FD = 199
};

struct afl_segment {
    uint8_t *memory; /* NULL if the client has none */
    size_t size;
    bool is_posix;
};

struct afl_client {
    bool has_pipes; /* otherwise it wants a single run */
    bool speaks_new_protocol;
    int kill_signal; /* that it may use, beside SIGKILL */
    struct afl_segment map, input, cmplog;
    size_t map_capacity;
    struct afl_segment own_futex; /* 5.00c and 5.01c */
    uint32_t *futex;              /* or NULL */
    const char *output_folder;    /* or NULL */
    text_list environment;        /* for the target */
};

int afl_client_init(struct afl_client *client);
void afl_client_finish(struct afl_client *client);

/* The largest map that the client can be brought to take, or 0 for no limit. */
size_t afl_client_map_limit(const struct afl_client *client);
/* The least time after which it kills a run, or 0 if that is not known. */
uint64_t afl_client_time_limit_ms(const struct afl_client *client);

/* Both are false once the client has gone. */
bool afl_send(uint32_t word);
bool afl_receive(uint32_t *word);
