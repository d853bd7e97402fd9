/* What has passed over the socket in a failing run, as crash.json holds it and reports show it. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "forkserver/input/exchange.h"

/* A new object with the members "exchange" and "exchange_skipped"; NULL if memory ran out. */
json_t *transcript_to_json(const struct socket_exchange *exchange);
bool transcript_is_in(const json_t *record);
/* An indented line for each step. If `is_brief`, only the last few, and the start of each. */
void transcript_write(FILE *stream, const json_t *record, bool is_brief);
