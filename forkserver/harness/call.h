/* The text of --call. */
#pragma once

#include "base/vec.h"

struct call {
    char *function;      /* a location */
    text_list arguments; /* owned; as abi/call.h has them */
};

/* Finish it whatever the result. */
int call_init(struct call *call, const char *text);
void call_finish(struct call *call);
