/* What to call the input file. Many programs choose their parser by its extension. */
#pragma once

#include "base/util.h"

#define INPUT_STEM "input"

enum {
    INPUT_NAME_SIZE = 32,
    INPUT_LONGEST_OWN_NAME = 160, /* leaves room in a file name for what goes in front */
};

/* The extension of the file at `path` with its dot, or "". Both parts of .tar.gz count. */
const char *input_extension(const char *path);
/* What the user called the file: after afl-fuzz or hwcov has renamed a seed, what follows "orig:";
 * NULL for what a fuzzer has found. At most the last INPUT_LONGEST_OWN_NAME bytes. Borrowed. */
const char *input_own_name(const char *path);

/* The extension that a set of files shares. A zeroed one has seen no file. */
struct shared_name {
    char name[INPUT_NAME_SIZE]; /* INPUT_STEM and that extension */
    bool differs;
};

void shared_name_add(struct shared_name *shared, const char *path);
/* Adds the seeds in the queue of an afl-fuzz instance, which keeps their names. */
void shared_name_add_seeds(struct shared_name *shared, const char *instance_folder);
/* NULL unless the files have one extension. Borrowed. */
const char *shared_name_get(const struct shared_name *shared);
