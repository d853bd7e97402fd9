/* Reading the state of a thread that faulted on the host. Registers go by DWARF number. */
#pragma once

#include "arch/insn.h"

enum postmortem_access {
    POSTMORTEM_READ,
    POSTMORTEM_WRITE,
};

struct postmortem_machine {
    uint16_t elf_machine;
    unsigned register_count, stack_pointer;
    const char *const *register_names;
    unsigned frame_pointer; /* where it points, the last one and the return address are saved */
};

/* For code that the host runs. */
const struct postmortem_machine *postmortem_machine_of(enum isa isa);

/* For SIGSEGV and SIGBUS. `code` is si_code, `info` the page fault's error code or the ESR, and
 * `bytes` the instruction, of which `available` could be read. */
enum postmortem_access postmortem_access_of(enum isa isa, int code, uint64_t info,
                                            const uint8_t *bytes, size_t available);
/* Supposing that a call has just been made: undoes it, and gives its return address. */
uint64_t postmortem_undo_call(enum isa isa, uint64_t *registers, uint64_t top_of_stack);
/* Supposing that a return has just been made: where it went. */
uint64_t postmortem_last_return(const uint64_t *registers, uint64_t below_stack);
/* A code pointer without its authentication bits. */
uint64_t postmortem_strip_pointer(uint64_t pointer);
