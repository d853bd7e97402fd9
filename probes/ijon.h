/* The file of --ijon: lines of `LOCATION, METHOD, VALUE, LENGTH`, as QEMU mode has them. */
#pragma once

#include "probes/probes.h"

enum {
    IJON_MAX_FILE_SIZE = 1 << 20,
    IJON_MAX_LINES = 4096, /* that hold an annotation */
};

int ijon_read(const char *path, enum isa isa, struct probe_plan *plan);
/* The same from text, which it changes. `path` is for messages. */
int ijon_parse(char *text, const char *path, enum isa isa, struct probe_plan *plan);
