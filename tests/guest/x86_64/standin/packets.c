// SPDX-License-Identifier: GPL-2.0
/* Single-steps user mode while TraceEn is set, and writes the packets that it calls for. */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include <asm/debugreg.h>
#include <asm/msr.h>
#include <asm/pkru.h>

#include "silicon.h"

static unsigned padding, overflow_period, output_error;
module_param(padding, uint, 0644);
MODULE_PARM_DESC(padding, "PAD bytes after each TIP, to fill a buffer in few steps");
module_param(overflow_period, uint, 0644);
MODULE_PARM_DESC(overflow_period, "replace every Nth TIP by an overflow");
module_param(output_error, uint, 0644);
MODULE_PARM_DESC(output_error, "replace every Nth TIP by a ToPA error");

enum ip_packet {
    TIP_PGD = 0x01,
    TIP = 0x0d,
    TIP_PGE = 0x11,
    FUP = 0x1d,
};

static void flush_tnt(struct unit *unit)
{
    if (unit->tnt > 1)
        output_put(unit, unit->tnt << 1, 1);
    unit->tnt = 1;
}

/* The low 2, 4 or 6 bytes. */
static void put_ip(struct unit *unit, enum ip_packet packet, u64 ip)
{
    u64 change = ip ^ unit->last_ip;
    unsigned form = 1 + (change >> 16 != 0) + (change >> 32 != 0);
    flush_tnt(unit);
    output_put(unit, packet | form << 5, 1);
    output_put(unit, ip, 2 * form);
    unit->last_ip = ip;
}

static enum mode present_mode(void)
{
    return user_64bit_mode(current_pt_regs()) ? MODE_64 : MODE_32;
}

static void put_mode(struct unit *unit)
{
    flush_tnt(unit);
    unit->told_mode = present_mode();
    output_put(unit, 0x99 | unit->told_mode << 8, 2); /* MODE.Exec */
}

static void put_clocks(struct unit *unit)
{
    if (unit->control & RTIT_CTL_TSC_EN)
        output_put(unit, 0x19 | rdtsc() << 8, 8);
    output_put(unit, 0x001e0302, 4); /* CBR */
}

static void put_psb(struct unit *unit)
{
    flush_tnt(unit);
    unit->byte_count = 0;
    output_put(unit, 0x8202820282028202, 8);
    output_put(unit, 0x8202820282028202, 8);
    unit->last_ip = 0;
    put_clocks(unit);
    if (unit->packets_on) {
        put_mode(unit);
        put_ip(unit, FUP, unit->ip);
    }
    output_put(unit, 0x2302, 2); /* PSBEND */
}

static unsigned psb_period(const struct unit *unit)
{
    return 2048 << ((unit->control & RTIT_CTL_PSB_FREQ) >> RTIT_CTL_PSB_FREQ_OFFSET);
}

static void put_tip(struct unit *unit, u64 ip)
{
    if (unit->told_mode != present_mode())
        put_mode(unit);
    unit->tips++;
    if (output_error && unit->tips % output_error == 0) {
        output_fail(unit);
    } else if (overflow_period && unit->tips % overflow_period == 0) {
        flush_tnt(unit);
        output_put(unit, 0xf302, 2); /* OVF */
        unit->last_ip = ~0ULL;
        put_ip(unit, FUP, ip);
    } else {
        put_ip(unit, TIP, ip);
    }
    output_put(unit, 0, padding);
}

/* Both bounds of a range belong to it. */
static bool passes(const struct unit *unit, u64 ip)
{
    bool has_filter = false;
    for (unsigned i = 0; i < MAX_FILTERS; i++) {
        if (!(unit->control & BIT_ULL(RTIT_CTL_ADDR0_OFFSET + 4 * i)))
            continue;
        if (ip >= unit->ranges[i][0] && ip <= unit->ranges[i][1])
            return true;
        has_filter = true;
    }
    return !has_filter;
}

static bool is_prefix(u8 byte, enum mode mode)
{
    return ((byte & 0xf0) == 0x40 && mode == MODE_64) ||
           memchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte, 11);
}

/* Protection keys bind the kernel's reads too, but no fetch of an instruction. */
bool packets_fetch(void *code, u64 ip, size_t size)
{
    u32 rights = read_pkru();
    write_pkru(0);
    bool is_fetched = copy_from_user_nofault(code, (void __user *)ip, size) == 0;
    write_pkru(rights);
    return is_fetched;
}

/* 0 for a page that is absent; the fault then leads to a second look. */
static u8 code_at(u64 ip)
{
    u8 byte = 0;
    packets_fetch(&byte, ip, 1);
    return byte;
}

static void classify(struct unit *unit)
{
    u64 at = unit->ip;
    u8 first, second;
    while (is_prefix(first = code_at(at), unit->mode) && at - unit->ip < 14)
        at++;
    second = first == 0x0f || first == 0xff ? code_at(at + 1) : 0;
    unit->next = at + (first == 0x0f ? 6 : 2);
    if ((first & 0xf0) == 0x70 || (first & 0xfc) == 0xe0 || (first == 0x0f && second >> 4 == 8))
        unit->kind = CONDITIONAL;
    else if ((first & 0xfe) == 0xe8 || first == 0xeb)
        unit->kind = DIRECT;
    else if ((first & 0xfe) == 0xc2 || (first & 0xfe) == 0xca || first == 0xcf || first == 0xea ||
             (first == 0xff && (second & 0x38) >= 0x10 && (second & 0x38) <= 0x28))
        unit->kind = INDIRECT;
    else
        unit->kind = first == 0x0f && second == 0x05 ? SYSTEM_CALL : OTHER;
}

static bool is_taken_branch(const struct unit *unit, u64 to)
{
    return unit->kind == DIRECT || unit->kind == INDIRECT ||
           (unit->kind == CONDITIONAL && to != unit->next);
}

static void enable_packets(struct unit *unit, u64 ip)
{
    if (unit->told_mode != present_mode())
        put_mode(unit);
    put_ip(unit, TIP_PGE, ip);
    unit->packets_on = true;
}

/* The instruction at unit->ip has run, and led to `to`. The filter switches only at a taken branch
 * or an event, so code that falls into a range or out of it changes nothing. */
static void retire(struct unit *unit, u64 to)
{
    if (!unit->packets_on) {
        if (!passes(unit, to))
            return;
        classify(unit);
        if (is_taken_branch(unit, to))
            enable_packets(unit, to);
    } else if (is_taken_branch(unit, to) && !passes(unit, to)) {
        put_ip(unit, TIP_PGD, to);
        unit->packets_on = false;
    } else if (unit->kind == INDIRECT) {
        put_tip(unit, to);
    } else if (unit->kind == CONDITIONAL) {
        unit->tnt = unit->tnt << 1 | (to != unit->next);
        if (unit->tnt & 0x40)
            flush_tnt(unit);
    }
}

/* The task went into the kernel, at or before the instruction at unit->ip. */
static void leave_user_mode(struct unit *unit)
{
    const struct pt_regs *regs = current_pt_regs();
    bool was_interrupted = unit->stepped || ((long)regs->orig_ax < 0 && regs->ip == unit->ip);
    if (!unit->packets_on)
        return;
    if (was_interrupted || unit->kind != SYSTEM_CALL)
        put_ip(unit, FUP, unit->ip);
    flush_tnt(unit);
    output_put(unit, TIP_PGD, 1);
    unit->packets_on = false;
}

static bool is_stepping(const struct unit *unit)
{
    const u64 needed = RTIT_CTL_USR | RTIT_CTL_BRANCH_EN;
    return output_is_on(unit) && (unit->control & needed) == needed;
}

static void on_user_return(struct user_return_notifier *notifier)
{
    struct unit *unit = container_of(notifier, struct unit, on_return);
    struct pt_regs *regs = current_pt_regs();
    if (!is_stepping(unit))
        return;
    /* Our own trap is no event, unless it led to a signal. */
    if (!unit->stepped || regs->ip != unit->ip) {
        leave_user_mode(unit);
        if (passes(unit, regs->ip))
            enable_packets(unit, regs->ip);
    }
    unit->stepped = false;
    unit->ip = regs->ip;
    unit->mode = present_mode();
    if (unit->packets_on)
        classify(unit);
    if (unit->byte_count >= psb_period(unit))
        put_psb(unit);
    regs->flags |= X86_EFLAGS_TF;
}

/* Takes every single step that is not a debugger's: the trap flag outlives tracing in children and
 * in signal frames. */
static int on_trap(struct notifier_block *block, unsigned long reason, void *data)
{
    struct die_args *trap = data;
    struct unit *unit = this_cpu_ptr(&units);
    if (reason != DIE_DEBUG || !user_mode(trap->regs) || !(*(unsigned long *)trap->err & DR_STEP) ||
        test_thread_flag(TIF_SINGLESTEP))
        return NOTIFY_DONE;
    trap->regs->flags &= ~X86_EFLAGS_TF;
    if (is_stepping(unit)) {
        if (trap->regs->ip == unit->ip)
            repeats_hasten(trap->regs);
        retire(unit, trap->regs->ip);
        unit->ip = trap->regs->ip;
        unit->stepped = true;
    }
    return NOTIFY_STOP;
}

static struct notifier_block trap_notifier = {.notifier_call = on_trap};

void packets_start(struct unit *unit)
{
    unit->stepped = false;
    unit->told_mode = MODE_NONE;
    unit->tnt = 1;
    if (broadwell || unit->byte_count == 0)
        put_psb(unit);
    else
        put_clocks(unit);
    unit->last_ip = ~0ULL;
    unit->on_return.on_user_return = on_user_return;
    user_return_notifier_register(&unit->on_return);
}

void packets_stop(struct unit *unit)
{
    user_return_notifier_unregister(&unit->on_return);
    leave_user_mode(unit);
}

int packets_init(void)
{
    return register_die_notifier(&trap_notifier);
}

void packets_finish(void)
{
    unregister_die_notifier(&trap_notifier);
}
