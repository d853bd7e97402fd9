/* What `hwcov doctor` says of a trace unit that works. */
#pragma once

#include "collector/source.h"

/* What a working source found, such as "CPU 3, 2 address filters, ...", or NULL if the source is
 * not one of hardware or does not work. Borrowed until the next call. */
const char *doctor_describe_hardware(enum source_kind kind);
