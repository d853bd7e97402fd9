#include "arch/postmortem.h"

#include <elf.h>

enum {
    DWARF_LR = 30,
    DWARF_SP = 31,
    ESR_WRITE_NOT_READ = 1 << 6,
    ADDRESS_BITS = 48,
};

static const char *const names[] = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",
                                    "x8",  "x9",  "x10", "x11", "x12", "x13", "x14", "x15",
                                    "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
                                    "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp"};

const struct postmortem_machine *postmortem_machine_of(UNUSED enum isa isa)
{
    static const struct postmortem_machine machine = {EM_AARCH64, COUNT_OF(names), DWARF_SP, names,
                                                      .frame_pointer = 29};
    return &machine;
}

enum postmortem_access postmortem_access_of(UNUSED enum isa isa, UNUSED int code, uint64_t info,
                                            UNUSED const uint8_t *bytes, UNUSED size_t available)
{
    return info & ESR_WRITE_NOT_READ ? POSTMORTEM_WRITE : POSTMORTEM_READ;
}

// NOLINTNEXTLINE(readability-non-const-parameter): other machines pop the stack
uint64_t postmortem_undo_call(UNUSED enum isa isa, uint64_t *registers,
                              UNUSED uint64_t top_of_stack)
{
    return registers[DWARF_LR];
}

uint64_t postmortem_last_return(const uint64_t *registers, UNUSED uint64_t below_stack)
{
    return registers[DWARF_LR];
}

uint64_t postmortem_strip_pointer(uint64_t pointer)
{
    return pointer & (((uint64_t)1 << ADDRESS_BITS) - 1);
}
