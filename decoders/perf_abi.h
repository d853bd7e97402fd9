/* The kernel's perf_event interface, with what is newer than the oldest headers that hwcov takes.
 */
#pragma once

#include <linux/perf_event.h>

enum {
    RECORD_HARDWARE_ID = 21,        /* PERF_RECORD_AUX_OUTPUT_HW_ID */
    AUX_FLAG_CORESIGHT_RAW = 0x100, /* PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW: bytes without frames */
    AUX_FLAGS_OF_LOSS = PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_COLLISION,
};
