/* An input has given two maps: whose doing is that? */
#pragma once

#include <limits.h>

#include "forkserver/contest/side.h"

enum blame {
    BLAME_PROGRAM, /* it varies under `soft` too */
    BLAME_NOBODY,  /* the difference does not recur */
    BLAME_HARDWARE,
};

/* Starts the program afresh many times. The last run of `soft` is the one to agree with. */
enum blame dispute_settle(const struct side *soft, const struct side *hardware,
                          const struct bout *bout);
/* Leaves the input, a recording and both maps in a new folder for temporary files. */
int dispute_record(const struct side *soft, const struct side *hardware, const struct bout *bout,
                   char folder[PATH_MAX]);
