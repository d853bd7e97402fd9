/* What lies behind the public handles, for coverage reports, which the library does not offer.
 * All is borrowed until the next run or collection. */
#pragma once

#include "forkserver/runner.h"
#include "include/hwcov.h"

struct runner *target_runner(const struct hwcov_target *target);
const struct run_result *target_last_result(const struct hwcov_target *target);
const struct edge_set *decoder_edges(const struct hwcov_decoder *decoder);
const struct space *decoder_space(const struct hwcov_decoder *decoder);
