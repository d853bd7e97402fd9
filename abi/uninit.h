/* What translated code and the agent share for --uninit. Each byte of memory and of a register has
 * a *mark*, whose set bits are those that were never written. Translated code uses a thread's
 * label_head and calls the agent with a label_site, so a run has either labels or marks. */
#pragma once

#include "abi/labels.h"
#include "base/util.h"

/* The marks of each 4 GiB of addresses lie in a *plane*. The head's `marks` is the plane of zeros,
 * which stands for all that have none of their own; a table of planes lies just below it. */
enum {
    UNINIT_PLANE_SHIFT = 32,
    UNINIT_TABLE_SIZE = sizeof(uint64_t) << 15,
    UNINIT_PLANES = 32,
};

/* So far behind the marks of each aligned word lies its *origin*: the instruction that has made its
 * stack frame, or an address in its heap block. 0 stands for the word's own address. */
#define UNINIT_ORIGINS (4 * GIB + MIB)
#define UNINIT_ADDRESSES (2 * UNINIT_ORIGINS * UNINIT_PLANES)

/* A site's `kind`. */
enum uninit_site_kind {
    UNINIT_SITE_INSTRUCTION, /* the architecture's description follows */
    UNINIT_SITE_ROUTINE,
    UNINIT_SITE_FRAME, /* a struct uninit_frame */
};

/* Stack memory that an instruction allocates. */
struct uninit_frame {
    struct label_site site;
    uint32_t size;
    uint8_t skipped;       /* bytes just below the stack pointer, which may be in use */
    uint8_t size_register; /* it has the size, if that is 0 */
    bool has_end;          /* or rather the new stack pointer */
    bool is_red_zone;      /* once after each call, when the function first needs it */
};

/* A routine's `model`. Those for strings read more than they use, so they are checked as they
 * start, and nothing within them is a finding. Their `variant` is a set of enum model_trait. */
enum uninit_model {
    UNINIT_MEASURE = 1, /* the first argument, as strlen */
    UNINIT_COPY,        /* the second, as strcpy */
    UNINIT_APPEND,
    UNINIT_FIND,
    UNINIT_COMPARE,
    UNINIT_SPAN,
    UNINIT_SEARCH,    /* as strstr */
    UNINIT_TRUSTED,   /* nothing is checked */
    UNINIT_ARGUMENTS, /* any routine, of which only so many arguments as `variant` says are */
    UNINIT_NEW_BLOCK, /* HEAP_NEW_BLOCK_SYMBOL */
};
