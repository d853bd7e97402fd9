/* The inputs in a file, a folder or an AFL output folder. A zeroed corpus is empty. */
#pragma once

#include "base/table.h"
#include "base/util.h"
#include "base/vec.h"

#define CORPUS_MAX_INPUT_SIZE (256 * MIB)

enum {
    CORPUS_MAX_INPUTS = 16 << 20,
    CORPUS_MAX_DEPTH = 32,
    CORPUS_MAX_TIMEOUT_MS = 24 * 60 * 60 * 1000, /* for one input */
};

/* The parts of an AFL instance's folder. */
enum corpus_part {
    CORPUS_QUEUE = 1,
    CORPUS_CRASHES = 2,
    CORPUS_HANGS = 4,
};

struct corpus_input {
    char *path;
    uint64_t size;
    bool is_timed;         /* its name has the time at which AFL found it */
    uint64_t time_ms;      /* since the campaign began; 0 if unknown */
    enum corpus_part part; /* 0 outside an AFL output folder */
};

struct corpus {
    VEC(struct corpus_input) inputs; /* by time, then by path */
    size_t skipped;                  /* unreadable or too large; each kind is logged once */
    struct table folders;            /* that are not to be entered again, by device and inode */
};

/* Adds the inputs at `path`. Of an AFL output folder, or one instance of it, it takes `parts` (a
 * set of enum corpus_part) from every instance. Any other folder is taken with its subfolders,
 * less hidden files and AFL's README.txt. Fails if `path` itself cannot be read; a folder without
 * inputs is no error. */
int corpus_add(struct corpus *corpus, const char *path, unsigned parts);
/* Later additions leave out this subfolder, if it exists, so that no command feeds on its results.
 */
int corpus_exclude(struct corpus *corpus, const char *folder);
/* Keeps every `count`-th input, from the one at `index` (counted from 0). */
void corpus_keep_shard(struct corpus *corpus, size_t index, size_t count);
void corpus_finish(struct corpus *corpus);
