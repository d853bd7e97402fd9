/* Writes what an Intel PT unit with an address filter would, into the thread's lane. Translated
 * code collects the outcomes of conditional branches in the lane's `bits`; everything else comes
 * here. */
#include "agent/code/code.h"
#include "arch/x86_64/pt_packets.h"

enum {
    PSB_PERIOD = 4096,
    MTC_PERIOD = 8, /* transfers */
    BUS_RATIO = 24,
};

/* One visit's packets, which the supervisor sees all together or not at all. */
struct packets {
    struct thread *thread;
    struct pt_writer *pt;
    uint8_t *start, *cursor;
};

static inline void put(struct packets *out, uint64_t value, unsigned size)
{
    __builtin_memcpy(out->cursor, &value, sizeof value);
    out->cursor += size;
}

static inline void put_ip(struct packets *out, enum pt_opcode packet, uint64_t ip)
{
    uint64_t changed = ip ^ out->pt->last_ip;
    bool is_signed = (uint64_t)((int64_t)(ip << 16) >> 16) == ip;
    unsigned size = 8, form = PT_IP_WHOLE;
    if (!(changed >> 16)) {
        size = 2;
        form = PT_IP_LOW_16;
    } else if (!(changed >> 32)) {
        size = 4;
        form = PT_IP_LOW_32;
    } else if (is_signed) {
        size = 6;
        form = PT_IP_SIGNED_48;
    }
    put(out, packet | form, 1);
    put(out, ip, size);
    out->pt->last_ip = ip;
}

static inline void put_outcomes(struct packets *out, uint64_t bits)
{
    out->cursor = pt_pack_outcomes(out->cursor, bits);
}

/* Hardware forgets the last IP and the call stack wherever a decoder might begin. */
static void forget_history(struct pt_writer *pt)
{
    pt->last_ip = 0;
    pt->depth = 0;
}

static void put_sync(struct packets *out)
{
    struct pt_writer *pt = out->pt;
    for (int i = 0; i < 8; i++)
        put(out, PT_OPCODE_PSB, 2);
    forget_history(pt);
    if (agent.boot->pt.timing) {
        put(out, PT_OPCODE_TSC | (pt->transfers + 1) << 16, 8);
        put(out, PT_OPCODE_TMA | (pt->transfers / MTC_PERIOD % 256) << 16, 7);
        put(out, PT_OPCODE_CBR | BUS_RATIO << 16, 4);
    }
    put(out, PT_OPCODE_MODE | CPU_PT_MODE << 8, 2);
    if (pt->tracing)
        put_ip(out, PT_OPCODE_FUP, out->thread->head.cpu.pc);
    put(out, PT_OPCODE_PSBEND, 2);
    pt->started = true;
    pt->sync_at = out->thread->lane->head + PSB_PERIOD;
}

static inline void sync_if_due(struct packets *out)
{
    if (UNLIKELY(!out->pt->started || out->thread->lane->head >= out->pt->sync_at))
        put_sync(out);
}

static inline struct packets begin(struct thread *thread)
{
    struct lane *lane = thread->lane;
    if (UNLIKELY(lane->head - lane->tail > PT_RING_SIZE - PT_RING_SLACK))
        ASK(thread, REQUEST_DRAIN, .drain.ends_stream = false);
    uint8_t *start = lane->data + lane->head % PT_RING_SIZE;
    struct packets out = {thread, &thread->pt, start, start};
    put_outcomes(&out, lane->bits);
    return out;
}

static inline void commit(struct packets *out)
{
    /* In this order, so that the supervisor can tell at any moment where the bits are. */
    volatile struct lane *lane = out->thread->lane;
    uint8_t *ring = out->thread->lane->data;
    if (UNLIKELY(out->cursor > ring + PT_RING_SIZE))
        memcpy(ring, ring + PT_RING_SIZE, out->cursor - (ring + PT_RING_SIZE));
    __atomic_signal_fence(__ATOMIC_RELEASE);
    lane->head_before = lane->head + 1;
    lane->head += out->cursor - out->start;
    lane->bits = 1;
    lane->head_before = 0;
}

static void put_enable(struct packets *out)
{
    sync_if_due(out);
    put_ip(out, PT_OPCODE_TIP_PGE, out->thread->head.cpu.pc);
    out->pt->tracing = true;
}

static void put_interruption(struct packets *out, bool by_instruction)
{
    if (!by_instruction)
        put_ip(out, PT_OPCODE_FUP, out->thread->head.cpu.pc);
    put(out, PT_OPCODE_TIP_PGD, 1);
    out->pt->tracing = false;
    out->pt->depth = 0;
}

void pt_enable(struct thread *thread)
{
    struct packets out = begin(thread);
    put_enable(&out);
    commit(&out);
}

void pt_disable(struct thread *thread, bool by_instruction)
{
    if (!thread->pt.tracing)
        return;
    struct packets out = begin(thread);
    put_interruption(&out, by_instruction);
    commit(&out);
}

void pt_flush(struct thread *thread)
{
    struct packets out = begin(thread);
    sync_if_due(&out);
    commit(&out);
}

static void push_call(struct thread *thread)
{
    struct pt_writer *pt = &thread->pt;
    uint64_t return_address, sp;
    cpu_return_point(&thread->head.cpu, &return_address, &sp);
    if (return_address == thread->head.cpu.pc && thread->head.site == SITE_DIRECT)
        return;
    pt->depth %= PT_CALL_DEPTH;
    pt->calls[pt->depth++] = return_address;
}

/* Decoders differ on what an uncompressed return does to their stacks, so after one, this writer
 * compresses no return of an earlier call. */
static void put_return(struct packets *out, uint64_t to)
{
    struct pt_writer *pt = out->pt;
    if (pt->depth && pt->calls[--pt->depth] == to) {
        put_outcomes(out, 3);
        return;
    }
    pt->depth = 0;
    put_ip(out, PT_OPCODE_TIP, to);
}

static void put_transfer(struct packets *out, enum exit_reason reason, bool to_traced)
{
    struct thread *thread = out->thread;
    uint64_t to = thread->head.cpu.pc;
    bool is_indirect =
        (reason == EXIT_INDIRECT || reason == EXIT_TRACED_CALL) && thread->head.site != SITE_DIRECT;
    if (to_traced) {
        if (reason == EXIT_TRACED_CALL)
            push_call(thread);
        if (reason == EXIT_RETURN)
            put_return(out, to);
        else if (is_indirect)
            put_ip(out, PT_OPCODE_TIP, to);
    } else if (is_indirect || reason == EXIT_RETURN || reason == EXIT_LEAVE) {
        put_ip(out, PT_OPCODE_TIP_PGD, to);
        out->pt->tracing = false;
        out->pt->depth = 0;
    } else {
        put_interruption(out, false);
    }
}

static bool is_due(const struct pt_writer *pt, uint64_t period)
{
    return period && pt->transfers % period == 0;
}

/* What perf's defaults and a busy machine add to a trace. */
static void put_transfer_with_noise(struct packets *out, enum exit_reason reason, bool to_traced)
{
    const struct pt_writer_options *options = &agent.boot->pt;
    struct pt_writer *pt = out->pt;
    pt->transfers++;
    if (options->timing) {
        put(out, PT_OPCODE_CYC | (pt->transfers % 31 + 1) << 3, 1);
        if (is_due(pt, MTC_PERIOD))
            put(out, PT_OPCODE_MTC | (pt->transfers / MTC_PERIOD % 256) << 8, 2);
    }
    if (is_due(pt, options->overflow_period)) {
        put(out, PT_OPCODE_OVF, 2);
        forget_history(pt);
        pt->tracing = to_traced;
        if (to_traced)
            put_ip(out, PT_OPCODE_FUP, out->thread->head.cpu.pc);
        return;
    }
    put_transfer(out, reason, to_traced);
    if (pt->tracing && is_due(pt, options->interrupt_period)) {
        put_interruption(out, false);
        put_enable(out);
    }
}

void pt_transfer(struct thread *thread, enum exit_reason reason, bool to_traced)
{
    const struct pt_writer_options *options = &agent.boot->pt;
    if (!thread->pt.tracing) {
        if (to_traced)
            pt_enable(thread);
        return;
    }
    struct packets out = begin(thread);
    if (UNLIKELY(options->timing || options->interrupt_period || options->overflow_period))
        put_transfer_with_noise(&out, reason, to_traced);
    else
        put_transfer(&out, reason, to_traced);
    sync_if_due(&out);
    commit(&out);
}
