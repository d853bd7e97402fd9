/* A place in a program, as users name it: symbol, module:symbol, module+0xOFFSET, or an address
 * as the executable's own file gives it. */
#pragma once

#include "image/module.h"

struct location {
    char *text;      /* as written, for messages */
    char *module;    /* a pattern, or NULL */
    char *symbol;    /* or NULL */
    uint64_t number; /* without a symbol: an offset in `module`, or else the address */
};

int location_init(struct location *location, const char *text);
void location_finish(struct location *location);

/* 1 with `offset` set if the location is in this module; 0 if it may be in another one; an error
 * if it belongs here but there is no such symbol, or it is not the start of an instruction. */
int location_resolve(const struct location *location, const struct module *module,
                     bool is_executable, uint64_t *offset);
/* The same for a place that need not be code, such as the end of a range. */
int location_find(const struct location *location, const struct module *module, bool is_executable,
                  uint64_t *offset);
/* Takes off the base at which QEMU loads a position-independent program, if the address has it. */
uint64_t location_from_qemu(enum isa isa, uint64_t address);
