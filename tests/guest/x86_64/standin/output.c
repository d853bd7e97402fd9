// SPDX-License-Identifier: GPL-2.0
/* Output by ToPA tables, which are read from memory as the manual lays them out. The PMI is an
 * interrupt that the CPU sends itself, so that it comes late, or after tracing has stopped. */
#include <linux/io.h>
#include <linux/mm.h>

#include "silicon.h"

#define ENTRY_END BIT_ULL(0)
#define ENTRY_INT BIT_ULL(2)
#define ENTRY_STOP BIT_ULL(4)
#define ENTRY_SIZE GENMASK_ULL(9, 6)
#define ENTRY_BASE GENMASK_ULL(boot_cpu_data.x86_phys_bits - 1, 12)
/* With one region to a table, the PMI comes so many bytes before the region is full. */
#define EARLY_PMI 384

static u64 current_entry(const struct unit *unit)
{
    return ((const u64 *)phys_to_virt(unit->output_base))[unit->output_index];
}

static u64 region_size(u64 entry)
{
    return 4096ULL << ((entry & ENTRY_SIZE) >> 6);
}

static bool is_valid(const struct unit *unit, u64 entry)
{
    u64 base = entry & ENTRY_BASE;
    if (entry & ~(ENTRY_END | ENTRY_INT | ENTRY_STOP | ENTRY_SIZE | ENTRY_BASE))
        return false;
    if (!pfn_valid(PHYS_PFN(base)))
        return false;
    if (entry & ENTRY_END)
        return unit->output_index > 0 && !(entry & (ENTRY_INT | ENTRY_STOP)) &&
               (!broadwell || base == unit->output_base);
    return IS_ALIGNED(base, region_size(entry)) && unit->output_offset < region_size(entry) &&
           (!broadwell || unit->output_index == 0);
}

void output_fail(struct unit *unit)
{
    unit->status = (unit->status & ~RTIT_STATUS_TRIGGEREN) | RTIT_STATUS_ERROR;
}

/* Follows a link to another table, so that the pointers always name a region. */
static void enter_region(struct unit *unit)
{
    u64 entry = current_entry(unit);
    if (!is_valid(unit, entry)) {
        output_fail(unit);
    } else if (entry & ENTRY_END) {
        unit->output_base = entry & ENTRY_BASE;
        unit->output_index = 0;
        enter_region(unit);
    }
}

/* After a STOP the pointers stay at the end of that region. */
static void leave_region(struct unit *unit, u64 entry)
{
    if (entry & ENTRY_STOP) {
        unit->status = (unit->status & ~RTIT_STATUS_TRIGGEREN) | RTIT_STATUS_STOPPED;
        return;
    }
    unit->output_index++;
    unit->output_offset = 0;
    enter_region(unit);
}

void output_start(struct unit *unit)
{
    if (unit->status & (RTIT_STATUS_ERROR | RTIT_STATUS_STOPPED))
        return;
    unit->status |= RTIT_STATUS_TRIGGEREN;
    if (PAGE_ALIGNED(unit->output_base) && pfn_valid(PHYS_PFN(unit->output_base)))
        enter_region(unit);
    else
        output_fail(unit);
}

bool output_is_on(const struct unit *unit)
{
    return unit->status & RTIT_STATUS_TRIGGEREN;
}

void output_put(struct unit *unit, u64 bytes, unsigned count)
{
    for (; count && output_is_on(unit); count--, bytes >>= 8) {
        u64 entry = current_entry(unit), left;
        ((u8 *)phys_to_virt(entry & ENTRY_BASE))[unit->output_offset++] = bytes;
        unit->byte_count++;
        left = region_size(entry) - unit->output_offset;
        if (entry & ENTRY_INT && left == (broadwell ? EARLY_PMI : 0))
            irq_work_queue(&unit->pmi);
        if (left == 0)
            leave_region(unit, entry);
    }
}
