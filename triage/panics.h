/* What Rust and Go print as they panic. */
#pragma once

#include "triage/crash.h"

enum {
    PANICS_RUST_EXIT_CODE = 101 /* of a program that unwinds out of main */
};

/* Whether that output tells of a Rust panic. */
bool panics_has_rust(const char *output, size_t size);
/* Names the crash by the panic in its output, if there is one. */
void panics_read_rust(struct crash *crash);
/* The same for Go, and gives 1 if so. The stack becomes that of the goroutine: the thread that
 * raises the signal may be on another. */
int panics_read_go(struct crash *crash, const struct space *space);
