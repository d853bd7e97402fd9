/* What `hwcov solve` tried, solved and could not, and why. */
#pragma once

#include "solver/solver.h"

/* Both print to standard output. Each list of the text has at most `rows` rows. */
int solve_report_text(const struct solver *solver, const char *folder, size_t rows);
int solve_report_json(const struct solver *solver, const char *folder, size_t rows);
