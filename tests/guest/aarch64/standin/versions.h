/* SPDX-License-Identifier: GPL-2.0 */
/* What differs between Linux 6.1 and 6.12, the kernels of Debian 12 and 13. */
#pragma once

#include <asm/debug-monitors.h>
#include <linux/coresight-pmu.h>
#include <linux/coresight.h>
#include <linux/ftrace.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/version.h>

/* Called with interrupts and preemption off. Gives DBG_HOOK_HANDLED or DBG_HOOK_ERROR. */
static int on_step(struct pt_regs *regs, unsigned long esr);
static int source_enable(struct perf_event *event, u8 trace_id);

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)

typedef u32 trace_mode;

/* The start of the core's struct etm_event_data. */
struct event_data {
    struct work_struct work;
    cpumask_t mask;
    struct buffer *buffer;
};

/* `function` is register_user_step_hook(). */
static int hook_steps(unsigned long function)
{
    static struct step_hook hook = {.fn = on_step};
    ((void (*)(struct step_hook *))function)(&hook);
    return 0;
}

static int enable_source(struct coresight_device *device, struct perf_event *event, trace_mode mode)
{
    return source_enable(event, coresight_get_trace_id(smp_processor_id()));
}

static void connect(struct coresight_device *device, struct coresight_device *next)
{
    struct coresight_platform_data *ports = device->pdata;
    ports->conns = kzalloc(sizeof *ports->conns, GFP_KERNEL | __GFP_NOFAIL);
    ports->conns->child_dev = next;
    ports->nr_outport = 1;
}

#else

typedef enum cs_mode trace_mode;

struct event_data {
    struct work_struct work;
    cpumask_t mask, reported;
    struct buffer *buffer;
};

/* Exported by the core, but declared in its private headers. */
int coresight_trace_id_read_cpu_id_map(int cpu, struct coresight_trace_id_map *map);

static bool (*step_breakpoints)(struct pt_regs *regs);

static bool step_breakpoints_or_trace(struct pt_regs *regs)
{
    unsigned long esr = read_sysreg(esr_el1);
    preempt_disable();
    bool is_done = step_breakpoints(regs) || on_step(regs, esr) == DBG_HOOK_HANDLED;
    preempt_enable();
    return is_done;
}

static void notrace divert(unsigned long ip, unsigned long caller, struct ftrace_ops *ops,
                           struct ftrace_regs *regs)
{
    if (!within_module(caller, THIS_MODULE))
        ftrace_regs_set_instruction_pointer(regs, (unsigned long)step_breakpoints_or_trace);
}

/* There are no step hooks, so ftrace diverts `function`, try_step_suspended_breakpoints(): the
 * only one that sees a step before the task can be scheduled out. */
static int hook_steps(unsigned long function)
{
    static struct ftrace_ops ops = {.func = divert, .flags = FTRACE_OPS_FL_IPMODIFY};
    static char name[] = "try_step_suspended_breakpoints";
    step_breakpoints = (void *)function;
    return ftrace_set_filter(&ops, name, strlen(name), true) ?: register_ftrace_function(&ops);
}

static int enable_source(struct coresight_device *device, struct perf_event *event, trace_mode mode,
                         struct coresight_trace_id_map *ids)
{
    return source_enable(event, coresight_trace_id_read_cpu_id_map(smp_processor_id(), ids));
}

static void connect(struct coresight_device *device, struct coresight_device *next)
{
    struct coresight_connection link = {.src_dev = device, .dest_dev = next};
    BUG_ON(IS_ERR(coresight_add_out_conn(device->dev.parent, device->pdata, &link)));
}

#endif
