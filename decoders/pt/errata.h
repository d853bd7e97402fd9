/* The errata whose workarounds would misread the traces of other CPUs, by the names in Intel's
 * specification updates. */
#pragma once

#include "decoders/pipeline.h"

enum pt_erratum {
    PT_BDM64 = 1 << 0,  /* the last branch before a transaction aborts may have a wrong target */
    PT_SKD007 = 1 << 1, /* an OVF may take the place of all but the first byte of a CYC */
    PT_SKZ84 = 1 << 2,  /* in a virtual machine, a TMA may be corrupt and a byte too long */
};

/* An unknown CPU may have BDM64, whose workaround only mends what is damage otherwise. */
unsigned pt_errata_of(const struct pt_format *cpu);
