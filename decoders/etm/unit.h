/* What the registers of an ETMv4 or ETE trace unit say about its packets. */
#pragma once

#include "decoders/pipeline.h"

/* The major version in the high four bits, and the minor in the low. */
enum {
    ETM_V4_3 = 0x43,
    ETM_V4_6 = 0x46,
    ETM_ETE = 0x50,
    ETM_ETE_1_3 = 0x53,
};

#define ETM_USUAL_ETE_DEVARCH 0x47705a13

struct etm_config {
    uint32_t max_speculation; /* elements that may await a Commit */
    uint8_t version;
    uint8_t vmid_size, context_id_size; /* in bytes */
    bool has_return_stack;
    bool has_q;
    bool task_in_vmid; /* the VMID is CONTEXTIDR_EL2, as under a kernel that runs at EL2 */
    bool commits_in_cycle_counts;
    bool waits_take_atoms;  /* wfi, wfe, wfit and wfet */
    bool transactions_wait; /* for a Commit, as atoms do */
};

/* An Armv8-A core as Linux sets it up by default. */
extern const struct etm_format etm_usual_format;

/* With the usual value in each register that is zero. */
struct etm_format etm_format_complete(const struct etm_format *given);
struct etm_config etm_config_of(const struct etm_format *format);
/* Refuses data trace and conditional-instruction trace, which A-profile cores do not have. */
int etm_format_check(const struct etm_format *format);
/* The field for a register such as "TRCIDR0", in either case; NULL if decoding does not need it. */
uint32_t *etm_format_register(struct etm_format *format, const char *name, size_t length);
uint8_t etm_format_trace_id(const struct etm_format *format);
