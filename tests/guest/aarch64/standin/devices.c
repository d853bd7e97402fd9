// SPDX-License-Identifier: GPL-2.0
/* Stand-ins for CoreSight devices, for tests in an emulated guest only. They register with the
 * stock CoreSight core, so the cs_etm PMU is the real one. Each CPU gets a source, which
 * single-steps the tasks that are traced and writes the ETMv4 packets that their execution calls
 * for, and a sink like TRBE. All share a second sink, which is like an ETR: it writes frames, keeps
 * the newest trace, and serves one owner at a time. */
#include <asm/esr.h>
#include <linux/pagemap.h>
#include <linux/perf_event.h>
#include <linux/platform_device.h>
#include <linux/uaccess.h>

#include "versions.h"

#define COMPARATORS 2
#define SYNC_PERIOD 4096
#define TRBE_ALIGNMENT 64
#define FRAME_SIZE 16
#define FRAME_PAYLOAD 14
#define EXCLUSIVE_SIZE 16
#define PID_SLOTS 4096

/* Exported by the core, but declared in its private headers. */
int etm_perf_symlink(struct coresight_device *csdev, bool link);
void coresight_set_percpu_sink(int cpu, struct coresight_device *csdev);

static unsigned long step_function;
static unsigned padding, overflow_period;
static bool busy;
module_param(step_function, ulong, 0);
MODULE_PARM_DESC(step_function, "the address that hook_steps() needs");
module_param(padding, uint, 0644);
MODULE_PARM_DESC(padding,
                 "Ignore packets after each target address, to fill a buffer in few steps");
module_param(overflow_period, uint, 0644);
MODULE_PARM_DESC(overflow_period, "replace every Nth target address by an overflow");
module_param(busy, bool, 0644);
MODULE_PARM_DESC(busy, "another tracer holds every sink");

enum exception {
    EXCEPTION_CALL = 2,
    EXCEPTION_IRQ = 14,
};

enum kind {
    OTHER,
    CONDITIONAL,
    DIRECT, /* ISB too */
    INDIRECT,
    SYSTEM_CALL,
};

struct buffer {
    unsigned long size;
    pid_t owner;
    u8 *staged; /* as many bytes as `size`, written round and round */
    void *pages[];
};

struct unit {
    struct perf_addr_filter_range ranges[COMPARATORS];
    unsigned range_count;

    struct buffer *buffer; /* of the sink that is enabled */
    unsigned long written;

    bool enabled, in_range;
    u8 trace_id;
    pid_t task; /* that took the last step */
    u64 ip;     /* of the instruction that runs next */
    u32 instruction;
    u8 exclusive_bytes[EXCLUSIVE_SIZE]; /* what the last load-exclusive read */
    unsigned since_sync, targets;
};

static DEFINE_PER_CPU(struct unit, units);
static u64 next_ips[PID_SLOTS];
static struct coresight_device *shared_sink;
static DEFINE_RAW_SPINLOCK(shared_lock);
static unsigned shared_users;
static pid_t shared_owner;

/* Packets. */

static void put(struct unit *unit, u64 bytes, unsigned count)
{
    for (; count; count--, bytes >>= 8, unit->since_sync++)
        unit->buffer->staged[unit->written++ & (unit->buffer->size - 1)] = bytes;
}

static void put_address(struct unit *unit, u64 ip, bool with_context)
{
    put(unit, with_context ? 0x85 : 0x9d, 1);
    put(unit, (ip >> 2 & 0x7f) | (ip >> 9 & 0x7f) << 8 | (ip & ~0xffffULL), 8);
    if (with_context)
        put(unit, 0x30, 1); /* EL0, AArch64, non-secure */
}

static void put_sync(struct unit *unit)
{
    put(unit, 0, 11);
    put(unit, 0x000180, 3); /* the end of A-sync, and Trace Info */
    unit->since_sync = 0;
    if (unit->in_range)
        put_address(unit, unit->ip, true);
}

static void put_atom(struct unit *unit, bool executed)
{
    put(unit, 0xf6 | executed, 1);
}

static void put_target(struct unit *unit, u64 ip)
{
    if (overflow_period && ++unit->targets % overflow_period == 0) {
        put(unit, 0x0500, 2); /* Overflow */
        unit->in_range = false;
        put_sync(unit);
        return;
    }
    put_address(unit, ip, false);
    for (unsigned i = 0; i < padding; i++)
        put(unit, 0x70, 1);
}

/* The source. */

static bool passes(const struct unit *unit, u64 ip)
{
    for (unsigned i = 0; i < unit->range_count; i++)
        if (ip - unit->ranges[i].start < unit->ranges[i].size)
            return true;
    return unit->range_count == 0;
}

/* `target` is set for a direct or conditional branch. */
static enum kind classify(u32 word, u64 ip, u64 *target)
{
    if ((word & 0x7c000000) == 0x14000000) {
        *target = ip + 4 * sign_extend64(word, 25);
        return DIRECT;
    }
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
        *target = ip + 4 * sign_extend64(word >> 5, (word & 0x7e000000) == 0x36000000 ? 13 : 18);
        return CONDITIONAL;
    }
    *target = ip + 4;
    if ((word & 0xfffff0ff) == 0xd50330df)
        return DIRECT;
    if ((word & 0xfe000000) == 0xd6000000)
        return INDIRECT;
    return (word & 0xffe0001f) == 0xd4000001 ? SYSTEM_CALL : OTHER;
}

static void leave_user_mode(struct unit *unit, const struct pt_regs *regs)
{
    u64 target;
    /* A step that has completed, as that of SVC does, clears the SS bit. */
    bool called = classify(unit->instruction, unit->ip, &target) == SYSTEM_CALL &&
                  !(regs->pstate & DBG_SPSR_SS);
    if (!unit->in_range)
        return;
    put(unit, 0x06 | ((called ? EXCEPTION_CALL : EXCEPTION_IRQ) << 1 | 1) << 8, 2);
    put_address(unit, called ? target : unit->ip, false);
    unit->in_range = false;
}

/* One instruction has run. It was the one at unit->ip, unless a signal came in between. */
static void retire(struct unit *unit, const struct pt_regs *regs)
{
    u64 target;
    enum kind kind = classify(unit->instruction, unit->ip, &target);
    if (!unit->in_range)
        return;
    if (kind != INDIRECT && regs->pc != target &&
        (kind != CONDITIONAL || regs->pc != unit->ip + 4)) {
        leave_user_mode(unit, regs);
    } else if (kind == INDIRECT) {
        put_atom(unit, true);
        put_target(unit, regs->pc);
    } else if (kind == CONDITIONAL || kind == DIRECT) {
        put_atom(unit, regs->pc == target);
    }
}

static void arrive(struct unit *unit, u64 ip)
{
    bool was_in_range = unit->in_range;
    unit->task = current->pid;
    unit->ip = next_ips[current->pid % PID_SLOTS] = ip;
    unit->instruction = 0;
    copy_from_user_nofault(&unit->instruction, (void __user *)ip, sizeof unit->instruction);
    unit->in_range = passes(unit, ip);
    if (unit->in_range && !was_in_range) {
        put(unit, 0x04, 1); /* Trace On */
        put_address(unit, ip, true);
    }
    if (unit->since_sync >= SYNC_PERIOD)
        put_sync(unit);
}

static bool is_exclusive(u32 word, bool load)
{
    bool is_casp = (word & 0x80200000) == 0x00200000;
    return (word & 0x3fc00000) == (load ? 0x08400000 : 0x08000000) && !is_casp;
}

/* What the registers of an exclusive access hold, as it lies in memory. Gives its size. */
static unsigned exclusive_data(const struct pt_regs *regs, u32 word, u8 *bytes)
{
    unsigned part = 1 << (word >> 30), is_pair = word >> 21 & 1;
    memcpy(bytes, &(u64){pt_regs_read_reg(regs, word & 31)}, part);
    memcpy(bytes + part, &(u64){pt_regs_read_reg(regs, word >> 10 & 31)}, part);
    return part << is_pair;
}

/* Every step clears the exclusive monitor, so a store-exclusive would fail for ever. */
static void emulate_store_exclusive(struct pt_regs *regs, u32 word, const u8 *expected)
{
    u8 old[EXCLUSIVE_SIZE], new[EXCLUSIVE_SIZE];
    unsigned base = word >> 5 & 31, size = exclusive_data(regs, word, new);
    void __user *address = (void __user *)untagged_addr(base == 31 ? regs->sp : regs->regs[base]);
    bool failed = copy_from_user_nofault(old, address, size) || memcmp(old, expected, size);
    if (!failed && copy_to_user_nofault(address, new, size)) {
        /* Copy-on-write: a fault that may sleep, after which the task tries again. */
        preempt_enable();
        local_irq_enable();
        fault_in_safe_writeable(address, size);
        local_irq_disable();
        preempt_disable();
        failed = true;
    }
    pt_regs_write_reg(regs, word >> 16 & 31, failed);
    regs->pc += 4;
}

/* Also called, with ISV clear, on a return to user mode with the SS bit clear. */
static int on_step(struct pt_regs *regs, unsigned long esr)
{
    struct unit *unit = this_cpu_ptr(&units);
    if (!unit->enabled)
        return test_thread_flag(TIF_SINGLESTEP) ? DBG_HOOK_ERROR : DBG_HOOK_HANDLED;
    if (esr & ESR_ELx_ISV) {
        /* Between tasks with like events, perf swaps the contexts and leaves the unit running. */
        if (unit->task != current->pid) {
            leave_user_mode(unit, regs);
            arrive(unit, next_ips[current->pid % PID_SLOTS]);
        }
        if (is_exclusive(unit->instruction, true))
            exclusive_data(regs, unit->instruction, unit->exclusive_bytes);
        retire(unit, regs);
    } else {
        leave_user_mode(unit, regs);
    }
    arrive(unit, regs->pc);
    if (is_exclusive(unit->instruction, false))
        emulate_store_exclusive(regs, unit->instruction, unit->exclusive_bytes);
    else if (unit->instruction)
        regs->pstate |= DBG_SPSR_SS;
    return DBG_HOOK_HANDLED;
}

static int load_filters(struct unit *unit, struct perf_event *event)
{
    struct perf_addr_filters_head *head = perf_event_addr_filters(event);
    struct perf_addr_filter *filter;
    unsigned count = 0;
    raw_spin_lock(&head->lock);
    list_for_each_entry(filter, &head->list, entry)
    {
        if (count < COMPARATORS)
            unit->ranges[count] = event->addr_filter_ranges[count];
        count++;
    }
    raw_spin_unlock(&head->lock);
    unit->range_count = count;
    return count > COMPARATORS ? -ENOSPC : 0;
}

/* Stepping is turned on for the CPU, not for the task, so nothing of it outlives tracing. */
static int source_enable(struct perf_event *event, u8 trace_id)
{
    struct unit *unit = this_cpu_ptr(&units);
    int result = event ? load_filters(unit, event) : -EINVAL;
    if (result < 0)
        return result;
    unit->enabled = true;
    unit->trace_id = trace_id;
    put_sync(unit);
    current_pt_regs()->pstate &= ~DBG_SPSR_SS;
    sysreg_clear_set(mdscr_el1, 0, DBG_MDSCR_SS);
    return 0;
}

static void source_disable(struct coresight_device *device, struct perf_event *event)
{
    struct unit *unit = this_cpu_ptr(&units);
    sysreg_clear_set(mdscr_el1, DBG_MDSCR_SS, 0);
    leave_user_mode(unit, current_pt_regs());
    unit->enabled = false;
}

static int source_cpu(struct coresight_device *device)
{
    return to_platform_device(device->dev.parent)->id;
}

/* The sinks. */

static void *sink_alloc(struct coresight_device *device, struct perf_event *event, void **pages,
                        int count, bool overwrite)
{
    struct buffer *buffer = kzalloc(struct_size(buffer, pages, count), GFP_KERNEL);
    if (!buffer || overwrite || !(buffer->staged = kmalloc(count * PAGE_SIZE, GFP_KERNEL))) {
        kfree(buffer);
        return NULL;
    }
    buffer->size = count * PAGE_SIZE;
    buffer->owner = task_pid_nr(event->owner);
    memcpy(buffer->pages, pages, count * sizeof *pages);
    return buffer;
}

static void sink_free(void *config)
{
    kfree(((struct buffer *)config)->staged);
    kfree(config);
}

static void store(const struct buffer *buffer, unsigned long position, u8 byte)
{
    position &= buffer->size - 1;
    ((u8 *)buffer->pages[position / PAGE_SIZE])[position % PAGE_SIZE] = byte;
}

/* Like TRBE's driver, which writes no record for these bytes. */
static void align_start(const struct buffer *buffer, struct perf_output_handle *handle)
{
    unsigned long size = min(-handle->head % TRBE_ALIGNMENT, handle->size);
    for (unsigned long i = 0; i < size; i++)
        store(buffer, handle->head + i, 0x70);
    perf_aux_output_skip(handle, size);
}

static int sink_enable(struct coresight_device *device, trace_mode mode, void *handle)
{
    struct unit *unit = this_cpu_ptr(&units);
    struct buffer *buffer = ((struct event_data *)perf_get_aux(handle))->buffer;
    bool taken = busy;
    if (!taken && device == shared_sink) {
        raw_spin_lock(&shared_lock);
        taken = shared_users && shared_owner != buffer->owner;
        if (!taken) {
            shared_users++;
            shared_owner = buffer->owner;
        }
        raw_spin_unlock(&shared_lock);
    }
    if (!taken && device != shared_sink)
        align_start(buffer, handle);
    unit->buffer = buffer;
    unit->written = 0;
    return taken ? -EBUSY : 0;
}

static int sink_disable(struct coresight_device *device)
{
    raw_spin_lock(&shared_lock);
    shared_users -= device == shared_sink;
    raw_spin_unlock(&shared_lock);
    return 0;
}

static u8 staged_at(const struct unit *unit, unsigned long index)
{
    return index < unit->written ? unit->buffer->staged[index & (unit->buffer->size - 1)] : 0x70;
}

static unsigned long update_raw(struct coresight_device *device, struct perf_output_handle *handle,
                                void *config)
{
    struct unit *unit = this_cpu_ptr(&units);
    unsigned long size = min(unit->written, handle->size);
    /* After a lap the oldest bytes, which TRBE would have kept, are gone. */
    bool lapped = unit->written > unit->buffer->size;
    for (unsigned long i = 0; i < size; i++)
        store(unit->buffer, handle->head + i, lapped ? 0x70 : staged_at(unit, i));
    perf_aux_output_flag(handle, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW |
                                     (size < unit->written ? PERF_AUX_FLAG_TRUNCATED : 0));
    return size;
}

/* A frame that names the ID, and then has only data. */
static void store_frame(const struct unit *unit, unsigned long position, unsigned long start)
{
    u8 low_bits = 0;
    store(unit->buffer, position, unit->trace_id << 1 | 1);
    for (unsigned i = 1; i <= FRAME_PAYLOAD; i++) {
        u8 byte = staged_at(unit, start + i - 1);
        store(unit->buffer, position + i, i % 2 ? byte : byte & ~1);
        low_bits |= i % 2 ? 0 : (byte & 1) << i / 2;
    }
    store(unit->buffer, position + FRAME_SIZE - 1, low_bits);
}

static unsigned long update_framed(struct coresight_device *device,
                                   struct perf_output_handle *handle, void *config)
{
    struct unit *unit = this_cpu_ptr(&units);
    unsigned long frames = DIV_ROUND_UP(unit->written, FRAME_PAYLOAD);
    unsigned long kept = min(frames, handle->size / FRAME_SIZE);
    for (unsigned long i = 0; i < kept; i++)
        store_frame(unit, handle->head + i * FRAME_SIZE, (frames - kept + i) * FRAME_PAYLOAD);
    if (kept < frames) {
        for (unsigned i = 0; kept && i < FRAME_SIZE; i++)
            store(unit->buffer, handle->head + i, i % 4 == 3 ? 0x7f : 0xff); /* the barrier */
        perf_aux_output_flag(handle, PERF_AUX_FLAG_TRUNCATED);
    }
    return kept * FRAME_SIZE;
}

/* Registration. */

#define SINK_OPS(update)                                             \
    {                                                                \
        .sink_ops = &(struct coresight_ops_sink)                     \
        {                                                            \
            sink_enable, sink_disable, sink_alloc, sink_free, update \
        }                                                            \
    }

static const struct coresight_ops raw_ops = SINK_OPS(update_raw);
static const struct coresight_ops framed_ops = SINK_OPS(update_framed);
static const struct coresight_ops source_ops = {
    .source_ops = &(struct coresight_ops_source){
        .cpu_id = source_cpu, .enable = enable_source, .disable = source_disable}};

#define TEXT_FILE(name, text)                                                                 \
    (&(struct perf_pmu_events_attr){__ATTR(name, 0444, perf_event_sysfs_show, NULL), 0, text} \
          .attr.attr)

/* ETMv4.3, which has Ignore packets; 64-bit addresses; no speculation. */
static struct attribute *id_files[] = {
    TEXT_FILE(trcidr0, "0x28000ea1"),
    TEXT_FILE(trcidr1, "0x4100f433"),
    TEXT_FILE(trcidr2, "0x488"),
    TEXT_FILE(trcidr8, "0x0"),
    NULL,
};
static struct attribute *management_files[] = {TEXT_FILE(trcauthstatus, "0xcc"), NULL};
static struct attribute *top_files[] = {TEXT_FILE(nr_addr_cmp, "0x" __stringify(COMPARATORS)),
                                        NULL};
static const struct attribute_group *source_groups[] = {
    &(struct attribute_group){.name = "trcidr", .attrs = id_files},
    &(struct attribute_group){.name = "mgmt", .attrs = management_files},
    &(struct attribute_group){.attrs = top_files},
    NULL,
};

/* The core takes a reference to the driver of each device's parent. */
static struct platform_driver driver = {.driver.name = "standin"};

/* `next` is the device behind its one output, or NULL. */
static struct coresight_device *add_device(struct device *parent, struct coresight_desc desc,
                                           struct coresight_device *next)
{
    struct coresight_device *device;
    desc.dev = parent;
    desc.pdata = devm_kzalloc(parent, sizeof *desc.pdata, GFP_KERNEL | __GFP_NOFAIL);
    device = coresight_register(&desc);
    BUG_ON(IS_ERR(device));
    if (next)
        connect(device, next);
    return device;
}

static void equip_cpu(int cpu)
{
    struct platform_device *platform = platform_device_register_simple("standin", cpu, NULL, 0);
    struct device *parent = &platform->dev;
    struct coresight_desc shared = {CORESIGHT_DEV_TYPE_SINK, .ops = &framed_ops,
                                    .name = "tmc_etr0"};
    struct coresight_desc sink = {CORESIGHT_DEV_TYPE_SINK, .ops = &raw_ops};
    struct coresight_desc source = {CORESIGHT_DEV_TYPE_SOURCE, .ops = &source_ops,
                                    .groups = source_groups};
    BUG_ON(IS_ERR(platform));
    shared.subtype.sink_subtype = CORESIGHT_DEV_SUBTYPE_SINK_SYSMEM;
    sink.subtype.sink_subtype = CORESIGHT_DEV_SUBTYPE_SINK_PERCPU_SYSMEM;
    sink.name = devm_kasprintf(parent, GFP_KERNEL, "trbe%d", cpu);
    source.subtype.source_subtype = CORESIGHT_DEV_SUBTYPE_SOURCE_PROC;
    source.name = devm_kasprintf(parent, GFP_KERNEL, "etm%d", cpu);
    shared_sink = shared_sink ?: add_device(parent, shared, NULL);
    coresight_set_percpu_sink(cpu, add_device(parent, sink, NULL));
    BUG_ON(etm_perf_symlink(add_device(parent, source, shared_sink), true));
}

static int __init standin_init(void)
{
    int cpu, result = step_function ? platform_driver_register(&driver) : -EINVAL;
    result = result ?: hook_steps(step_function);
    if (result < 0)
        return result;
    for_each_online_cpu(cpu) equip_cpu(cpu);
    return 0;
}

module_init(standin_init);
MODULE_DESCRIPTION("Stand-ins for CoreSight devices, for tests");
MODULE_LICENSE("GPL");
