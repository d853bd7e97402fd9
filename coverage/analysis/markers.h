/* lcov's LCOV_EXCL comments in a source file. */
#pragma once

#include "base/ranges.h"

/* Line numbers. A zeroed one hides nothing. */
struct hidden_lines {
    range_list lines;
    range_list branches; /* only the branches on these */
};

/* Adds to `hidden`, in no order. A file that cannot be read has no markers. */
int markers_read(const char *path, struct hidden_lines *hidden);
