/* For a host whose instructions have no semantics for labels. */
#include "arch/labelling.h"

const char *labelling_mnemonic(UNUSED unsigned number)
{
    return NULL;
}

const char *labelling_tunable(void)
{
    return NULL;
}
