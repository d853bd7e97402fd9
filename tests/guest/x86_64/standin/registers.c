// SPDX-License-Identifier: GPL-2.0
/* CPUID and the MSRs. */
#include <linux/module.h>

#include <asm/processor.h>

#include "silicon.h"

#define BYTE_COUNT_MASK (RTIT_STATUS_BYTECNT >> RTIT_STATUS_BYTECNT_OFFSET)
#define WRITABLE_STATUS (RTIT_STATUS_ERROR | RTIT_STATUS_STOPPED)
#define LOW_BITS 0x7f /* zero in the output base, and ones in the output mask */

static unsigned filters = 2;
bool broadwell;
module_param(filters, uint, 0444);
MODULE_PARM_DESC(filters, "the number of address filters, up to 4");
module_param(broadwell, bool, 0444);
MODULE_PARM_DESC(broadwell, "no filters, no byte count, and one output region in each ToPA table");

DEFINE_PER_CPU(struct unit, units);

void silicon_cpuid(u32 leaf, u32 subleaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
    const u32 psb_period = BIT(1), ip_filtering = BIT(2), topa = BIT(0), many_regions = BIT(1);
    WARN_ON(leaf != 0x14);
    *eax = *ebx = *ecx = *edx = 0;
    if (broadwell) {
        *ecx = subleaf == 0 ? topa : 0;
    } else if (subleaf == 0) {
        *eax = 1;
        *ebx = psb_period | (filters ? ip_filtering : 0);
        *ecx = topa | many_regions;
    } else {
        *eax = filters;
        *ebx = 0x3f << 16; /* PSB periods from 2 to 64 KiB */
    }
}

/* NULL for any other MSR. */
static u64 *range_register(struct unit *unit, u32 msr)
{
    u32 index = msr - MSR_IA32_RTIT_ADDR0_A;
    return index < 2 * filters ? &unit->ranges[index / 2][index % 2] : NULL;
}

u64 silicon_read(u32 msr)
{
    struct unit *unit = raw_cpu_ptr(&units);
    u64 byte_count = broadwell ? 0 : unit->byte_count & BYTE_COUNT_MASK;
    switch (msr) {
    case MSR_PLATFORM_INFO:
        return 30 << 8; /* 3 GHz */
    case MSR_IA32_RTIT_CTL:
        return unit->control;
    case MSR_IA32_RTIT_STATUS:
        return unit->status | byte_count << RTIT_STATUS_BYTECNT_OFFSET;
    case MSR_IA32_RTIT_OUTPUT_BASE:
        return unit->output_base;
    case MSR_IA32_RTIT_OUTPUT_MASK:
        return (u64)unit->output_offset << 32 | unit->output_index << 7 | LOW_BITS;
    default:
        WARN(true, "#GP: a read of MSR %#x\n", msr);
        return 0;
    }
}

/* Of the uses of a range, only that as a filter is modelled. */
static u64 known_controls(void)
{
    u64 known = RTIT_CTL_TRACEEN | RTIT_CTL_OS | RTIT_CTL_USR | RTIT_CTL_TOPA | RTIT_CTL_TSC_EN |
                RTIT_CTL_DISRETC | RTIT_CTL_BRANCH_EN | (broadwell ? 0 : RTIT_CTL_PSB_FREQ);
    for (unsigned i = 0; i < filters; i++)
        known |= BIT_ULL(RTIT_CTL_ADDR0_OFFSET + 4 * i);
    return known;
}

static bool write_control(struct unit *unit, u64 value)
{
    bool was_on = unit->control & RTIT_CTL_TRACEEN, on = value & RTIT_CTL_TRACEEN;
    if (value & ~known_controls() || (on && !(value & RTIT_CTL_TOPA)))
        return false;
    if (was_on && on)
        return value == unit->control;
    if (was_on)
        packets_stop(unit);
    unit->status &= ~RTIT_STATUS_TRIGGEREN;
    unit->control = value;
    if (on) {
        output_start(unit);
        packets_start(unit);
    }
    return true;
}

static bool write_setting(struct unit *unit, u32 msr, u64 value)
{
    u64 *bound = range_register(unit, msr);
    if (unit->control & RTIT_CTL_TRACEEN)
        return false;
    switch (msr) {
    case MSR_IA32_RTIT_STATUS:
        unit->status = value & WRITABLE_STATUS;
        unit->byte_count = value >> RTIT_STATUS_BYTECNT_OFFSET & BYTE_COUNT_MASK;
        return true;
    case MSR_IA32_RTIT_OUTPUT_BASE:
        unit->output_base = value;
        return !(value & LOW_BITS) && !(value >> boot_cpu_data.x86_phys_bits);
    case MSR_IA32_RTIT_OUTPUT_MASK:
        unit->output_index = (u32)value >> 7;
        unit->output_offset = value >> 32;
        return true;
    default:
        if (bound)
            *bound = value;
        return bound && __is_canonical_address(value, boot_cpu_data.x86_virt_bits);
    }
}

void silicon_write(u32 msr, u64 value)
{
    struct unit *unit = this_cpu_ptr(&units);
    bool is_valid =
        msr == MSR_IA32_RTIT_CTL ? write_control(unit, value) : write_setting(unit, msr, value);
    WARN(!is_valid, "#GP: a write of %#llx to MSR %#x\n", value, msr);
}

void silicon_vmxon(void)
{
    silicon_write(MSR_IA32_RTIT_CTL, silicon_read(MSR_IA32_RTIT_CTL) & ~RTIT_CTL_TRACEEN);
}

int silicon_init(void)
{
    int cpu;
    if (filters > MAX_FILTERS)
        return -EINVAL;
    if (broadwell)
        filters = 0;
    for_each_possible_cpu(cpu)
    {
        per_cpu(units, cpu).pmi = IRQ_WORK_INIT_HARD(driver_on_pmi);
    }
    return packets_init();
}

void silicon_finish(void)
{
    int cpu;
    packets_finish();
    for_each_possible_cpu(cpu)
    {
        irq_work_sync(&per_cpu(units, cpu).pmi);
    }
}
