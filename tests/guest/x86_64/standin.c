// SPDX-License-Identifier: GPL-2.0
/* A stand-in for Intel PT, for tests in an emulated guest only. It registers a PMU named intel_pt
 * with the real perf core, single-steps the tasks that are traced, and writes the packets that
 * their execution calls for (Intel SDM, volume 3, "Intel Processor Trace").
 *
 * Like the real driver it writes a PSB only at an event's first start and then by byte count, fills
 * only whole output regions, and publishes the head at each watermark. */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/user-return-notifier.h>

#include <asm/debugreg.h>

#define MAX_FILTERS 4
#define PSB_PERIOD 2048

static unsigned filters = 2, padding, overflow_period;
static bool suppressed;
module_param(filters, uint, 0444);
MODULE_PARM_DESC(filters, "the number of address filters, up to 4");
module_param(padding, uint, 0644);
MODULE_PARM_DESC(padding, "PAD bytes after each TIP, to fill a buffer in few steps");
module_param(overflow_period, uint, 0644);
MODULE_PARM_DESC(overflow_period, "replace every Nth TIP by an overflow");
module_param(suppressed, bool, 0644);
MODULE_PARM_DESC(suppressed, "behave as under an active hypervisor");

enum ip_packet {
    TIP_PGD = 0x01,
    TIP = 0x0d,
    TIP_PGE = 0x11,
    FUP = 0x1d,
};

enum kind {
    OTHER,
    CONDITIONAL,
    INDIRECT, /* returns too, as they are never compressed */
    SYSTEM_CALL,
};

struct buffer {
    unsigned long size, region;
    void *pages[];
};

struct unit {
    struct perf_event *event;
    struct user_return_notifier on_return;
    struct perf_addr_filter_range ranges[MAX_FILTERS];
    unsigned range_count;

    struct perf_output_handle handle;
    struct buffer *buffer; /* NULL while no transaction is open */
    unsigned long written, room;

    bool in_range; /* PacketEn */
    bool stepped;  /* the kernel was entered by our own trap */
    u64 ip, next;  /* the instruction that runs next, and for a conditional one its successor */
    enum kind kind;
    u64 last_ip;
    u8 tnt; /* outcomes below a stop bit */
    unsigned since_psb, tips;
};

static DEFINE_PER_CPU(struct unit, units);
static struct pmu pmu;

static void close_output(struct unit *unit, u64 flags)
{
    if (!unit->buffer)
        return;
    perf_aux_output_flag(&unit->handle, flags);
    perf_aux_output_end(&unit->handle, unit->written);
    unit->buffer = NULL;
}

static void open_output(struct unit *unit)
{
    struct perf_output_handle *handle = &unit->handle;
    unit->written = 0;
    unit->buffer = perf_aux_output_begin(handle, unit->event);
    if (!unit->buffer)
        return;
    unit->room = round_down(handle->head + handle->size + 1, unit->buffer->region) - handle->head;
    if ((long)unit->room <= 0)
        close_output(unit, PERF_AUX_FLAG_TRUNCATED);
}

static void put(struct unit *unit, u64 bytes, unsigned count)
{
    for (; count && unit->buffer; count--, bytes >>= 8) {
        unsigned long at = (unit->handle.head + unit->written) & (unit->buffer->size - 1);
        ((u8 *)unit->buffer->pages[at / PAGE_SIZE])[at % PAGE_SIZE] = bytes;
        unit->since_psb++;
        if (++unit->written == unit->room)
            close_output(unit, PERF_AUX_FLAG_TRUNCATED);
    }
}

static void flush_tnt(struct unit *unit)
{
    if (unit->tnt > 1)
        put(unit, unit->tnt << 1, 1);
    unit->tnt = 1;
}

static void put_ip(struct unit *unit, enum ip_packet packet, u64 ip)
{
    u64 change = ip ^ unit->last_ip;
    unsigned form = change >> 32 ? 3 : change >> 16 ? 2 : 1;
    flush_tnt(unit);
    put(unit, packet | form << 5, 1);
    put(unit, ip, 2 * form);
    unit->last_ip = ip;
}

static void put_psb(struct unit *unit)
{
    flush_tnt(unit);
    put(unit, 0x8202820282028202, 8);
    put(unit, 0x8202820282028202, 8);
    put(unit, 0x0199, 2); /* MODE.Exec: 64 bits */
    unit->last_ip = 0;
    if (unit->in_range)
        put_ip(unit, FUP, unit->ip);
    put(unit, 0x2302, 2); /* PSBEND */
    unit->since_psb = 0;
}

static void put_tip(struct unit *unit, u64 ip)
{
    if (overflow_period && ++unit->tips % overflow_period == 0) {
        flush_tnt(unit);
        put(unit, 0xf302, 2); /* OVF */
        unit->last_ip = ~0ULL;
        put_ip(unit, FUP, ip);
    } else {
        put_ip(unit, TIP, ip);
    }
    put(unit, 0, padding);
}

static bool passes(const struct unit *unit, u64 ip)
{
    for (unsigned i = 0; i < unit->range_count; i++)
        if (ip - unit->ranges[i].start < unit->ranges[i].size)
            return true;
    return unit->range_count == 0;
}

static bool is_prefix(u8 byte)
{
    return (byte & 0xf0) == 0x40 ||
           memchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte, 11);
}

/* 0 for a page that is absent; the fault then leads to a second look. */
static u8 code_at(u64 ip)
{
    u8 byte = 0;
    copy_from_user_nofault(&byte, (void __user *)ip, 1);
    return byte;
}

static void classify(struct unit *unit)
{
    u64 at = unit->ip;
    u8 first, second;
    while (is_prefix(first = code_at(at)) && at - unit->ip < 14)
        at++;
    second = first == 0x0f || first == 0xff ? code_at(at + 1) : 0;
    unit->next = at + (first == 0x0f ? 6 : 2);
    if ((first & 0xf0) == 0x70 || (first & 0xfc) == 0xe0 || (first == 0x0f && second >> 4 == 8))
        unit->kind = CONDITIONAL;
    else if ((first & 0xfe) == 0xc2 ||
             (first == 0xff && ((second & 0x38) == 0x10 || (second & 0x38) == 0x20)))
        unit->kind = INDIRECT;
    else
        unit->kind = first == 0x0f && second == 0x05 ? SYSTEM_CALL : OTHER;
}

/* The instruction at unit->ip has run, and led to `to`. */
static void retire(struct unit *unit, u64 to)
{
    if (unit->in_range && !passes(unit, to)) {
        put_ip(unit, TIP_PGD, to);
        unit->in_range = false;
    } else if (unit->in_range && unit->kind == INDIRECT) {
        put_tip(unit, to);
    } else if (unit->in_range && unit->kind == CONDITIONAL) {
        unit->tnt = unit->tnt << 1 | (to != unit->next);
        if (unit->tnt & 0x40)
            flush_tnt(unit);
    }
    unit->ip = to;
    unit->stepped = true;
}

/* The task went into the kernel, at or before the instruction at unit->ip. */
static void leave_user_mode(struct unit *unit)
{
    if (!unit->in_range)
        return;
    if (unit->stepped || unit->kind != SYSTEM_CALL)
        put_ip(unit, FUP, unit->ip);
    flush_tnt(unit);
    put(unit, TIP_PGD, 1);
    unit->in_range = false;
}

static void on_user_return(struct user_return_notifier *notifier)
{
    struct unit *unit = container_of(notifier, struct unit, on_return);
    struct pt_regs *regs = current_pt_regs();
    if (!unit->stepped || regs->ip != unit->ip)
        leave_user_mode(unit);
    unit->stepped = false;
    unit->ip = regs->ip;
    if (!unit->in_range && passes(unit, unit->ip)) {
        put_ip(unit, TIP_PGE, unit->ip);
        unit->in_range = true;
    }
    if (unit->in_range)
        classify(unit);
    if (unit->since_psb >= PSB_PERIOD)
        put_psb(unit);
    if (unit->buffer && unit->handle.head + unit->written >= unit->handle.wakeup) {
        close_output(unit, 0);
        open_output(unit);
    }
    if (unit->buffer)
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
    if (unit->event)
        retire(unit, trap->regs->ip);
    return NOTIFY_STOP;
}

static struct notifier_block trap_notifier = {.notifier_call = on_trap};

static void load_filters(struct unit *unit)
{
    struct perf_addr_filters_head *head = perf_event_addr_filters(unit->event);
    struct perf_addr_filter *filter;
    unit->range_count = 0;
    raw_spin_lock(&head->lock);
    list_for_each_entry(filter, &head->list, entry)
    {
        unit->ranges[unit->range_count] = unit->event->addr_filter_ranges[unit->range_count];
        unit->range_count++;
    }
    raw_spin_unlock(&head->lock);
}

static void event_start(struct perf_event *event, int flags)
{
    struct unit *unit = this_cpu_ptr(&units);
    *unit = (struct unit){.event = event, .last_ip = ~0ULL, .tnt = 1, .tips = unit->tips};
    open_output(unit);
    event->hw.state = unit->buffer ? 0 : PERF_HES_STOPPED;
    if (!unit->buffer) {
        unit->event = NULL;
        return;
    }
    load_filters(unit);
    if (suppressed)
        close_output(unit, PERF_AUX_FLAG_PARTIAL);
    /* hw.config says that the event has started before, and hw.last_tag holds the byte count. */
    unit->since_psb = event->hw.last_tag;
    if (!event->hw.config) {
        event->attach_state |= PERF_ATTACH_ITRACE;
        event->hw.config = 1;
        put_psb(unit);
        unit->last_ip = ~0ULL;
    }
    unit->on_return.on_user_return = on_user_return;
    user_return_notifier_register(&unit->on_return);
}

static void event_stop(struct perf_event *event, int flags)
{
    struct unit *unit = this_cpu_ptr(&units);
    if (unit->event != event)
        return;
    user_return_notifier_unregister(&unit->on_return);
    leave_user_mode(unit);
    close_output(unit, 0);
    event->hw.last_tag = unit->since_psb;
    event->hw.state = PERF_HES_STOPPED;
    unit->event = NULL;
}

static int event_add(struct perf_event *event, int flags)
{
    if (this_cpu_read(units.event))
        return -EBUSY;
    event->hw.state = PERF_HES_STOPPED;
    if (!(flags & PERF_EF_START))
        return 0;
    event_start(event, 0);
    return event->hw.state ? -EINVAL : 0;
}

static void event_ignore(struct perf_event *event)
{
}

static int event_init(struct perf_event *event)
{
    const u64 pt = BIT(0), tsc = BIT(10), noretcomp = BIT(11), branch = BIT(13);
    u64 config = event->attr.config;
    if (event->attr.type != pmu.type)
        return -ENOENT;
    return config & ~(pt | tsc | noretcomp | branch) || (config & (pt | branch)) == branch ? -EINVAL
                                                                                           : 0;
}

static void *setup_aux(struct perf_event *event, void **pages, int count, bool overwrite)
{
    struct buffer *buffer =
        overwrite ? NULL : kmalloc(struct_size(buffer, pages, count), GFP_KERNEL);
    if (!buffer)
        return NULL;
    buffer->size = count * PAGE_SIZE;
    buffer->region = PAGE_SIZE << page_private(virt_to_page(pages[0]));
    memcpy(buffer->pages, pages, count * sizeof *pages);
    return buffer;
}

static void free_aux(void *buffer)
{
    kfree(buffer);
}

static int validate_filters(struct list_head *list)
{
    struct perf_addr_filter *filter;
    unsigned count = 0;
    list_for_each_entry(filter, list, entry)
    {
        if (filter->action != PERF_ADDR_FILTER_ACTION_FILTER || ++count > filters)
            return -EOPNOTSUPP;
    }
    return 0;
}

#define TEXT_FILE(name, text)                                                                 \
    (&(struct perf_pmu_events_attr){__ATTR(name, 0444, perf_event_sysfs_show, NULL), 0, text} \
          .attr.attr)

static struct attribute *format_files[] = {
    TEXT_FILE(pt, "config:0"),
    TEXT_FILE(tsc, "config:10"),
    TEXT_FILE(noretcomp, "config:11"),
    TEXT_FILE(branch, "config:13"),
    NULL,
};
static struct attribute *caps_files[] = {
    TEXT_FILE(topa_output, "1"),  TEXT_FILE(topa_multiple_entries, "1"),
    TEXT_FILE(ip_filtering, "1"), TEXT_FILE(psb_cyc, "0"),
    TEXT_FILE(mtc, "0"),          NULL,
};
static const struct attribute_group *groups[] = {
    &(struct attribute_group){.name = "format", .attrs = format_files},
    &(struct attribute_group){.name = "caps", .attrs = caps_files},
    NULL,
};

static int __init standin_init(void)
{
    if (filters > MAX_FILTERS)
        return -EINVAL;
    pmu = (struct pmu){
        .module = THIS_MODULE,
        .capabilities = PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
        .attr_groups = groups,
        .task_ctx_nr = perf_sw_context,
        .event_init = event_init,
        .add = event_add,
        .del = event_stop,
        .start = event_start,
        .stop = event_stop,
        .read = event_ignore,
        .setup_aux = setup_aux,
        .free_aux = free_aux,
        .addr_filters_validate = validate_filters,
        .addr_filters_sync = event_ignore,
        .nr_addr_filters = filters,
    };
    return perf_pmu_register(&pmu, "intel_pt", -1) ?: register_die_notifier(&trap_notifier);
}

static void __exit standin_exit(void)
{
    perf_pmu_unregister(&pmu);
    unregister_die_notifier(&trap_notifier);
    /* Buffers are freed after a grace period, by free_aux(). */
    rcu_barrier();
}

module_init(standin_init);
module_exit(standin_exit);
MODULE_DESCRIPTION("A stand-in for Intel PT, for tests");
MODULE_LICENSE("GPL");
