/* A folder of buckets. Every change is one rename, so a kill at any moment leaves it valid.
 * docs/formats.md has the format. Threads may work on different buckets at once. */
#pragma once

#include <pthread.h>

#include "forkserver/input/name.h"
#include "triage/examiner.h"

enum {
    STORE_VERSION = 1,
    STORE_MAX_BUCKETS = 100000,
};

enum store_use {
    STORE_READ,
    STORE_CHANGE, /* refused while another process changes it */
    STORE_CREATE, /* the same, and it need not exist */
};

struct bucket {
    char *name;
    json_t *record; /* crash.json */
    struct signature signature;
    char input_name[INPUT_NAME_SIZE];
};

/* A bucket's input, with all that it takes to replay it. */
struct stored_input {
    struct testcase testcase;
    char *bytes;
    struct history history;
};

struct store {
    char *path;
    int lock_fd;
    pthread_mutex_t lock;         /* for adding buckets */
    VEC(struct bucket *) buckets; /* by name, after store_init() and store_sort() */
    json_t *unreproduced;         /* an array */
};

/* Finish the store whatever the result. */
int store_init(struct store *store, const char *path, enum store_use use);
void store_finish(struct store *store);
void store_sort(struct store *store);

/* By its name, or a part that only one name has. */
int store_find(const struct store *store, const char *name, struct bucket **found);
/* Takes `record`, which must hold a signature. The bytes become both `input` and `original`, and
 * their history is kept too. */
int store_add(struct store *store, json_t *record, const struct testcase *input,
              struct bucket **added);
/* Takes `changes`, and sets its members in the file as it is now, so that no edit is lost. A
 * description that was only a copy of the summary follows a new one. */
int store_update(const struct store *store, struct bucket *bucket, json_t *changes);
/* With the bucket's own time limit. Finish `input` whatever the result. */
int store_read_input(const struct store *store, const struct bucket *bucket,
                     struct stored_input *input);
void stored_input_finish(struct stored_input *input);
int store_write_input(const struct store *store, const struct bucket *bucket,
                      const struct testcase *input);
/* Writes `unreproduced`. */
int store_save(const struct store *store);

/* Takes the content of a crash.json, and checks it. `path` is for messages. */
int store_take_record(struct bucket *bucket, json_t *record, const char *path);
