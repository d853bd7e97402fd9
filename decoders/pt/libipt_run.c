#include <intel-pt.h>
#include <string.h>

#include "base/error.h"
#include "decoders/pt/journal.h"
#include "decoders/pt/libipt.h"
#include "decoders/pt/packet.h"

enum {
    MAX_DOUBTED = 4096
};

static const uint64_t NO_IP = UINT64_MAX;

struct decision {
    uint64_t from, to;
    enum edge_kind kind;
    enum isa isa;
    bool counts;
};

struct run {
    struct flow *flow;
    struct libipt_progress *progress;
    struct libipt_outcome *outcome;
    int error;
    bool damage_follows;
    struct pt_insn branch; /* if `in_branch`: it waits to see where it went */
    bool in_branch;
    uint64_t landmark, hops; /* to find an endless loop, by Brent's method */
    /* Edges are counted late, so that those just before damage can be left out. */
    size_t found, counted, fits[PT_DOUBTED_FITS + 1];
    struct decision doubted[MAX_DOUBTED];
};

static void count_up_to(struct run *run, size_t end)
{
    for (; run->counted < end && !run->error; run->counted++) {
        const struct decision *edge = &run->doubted[run->counted % MAX_DOUBTED];
        if (!libipt_is_new(run->progress))
            continue;
        if (edge->counts)
            run->error = flow_count(run->flow, edge->from, edge->to, edge->kind, edge->isa);
        else
            flow_observe(run->flow, edge->from, edge->to, edge->kind);
    }
}

static enum isa isa_of(const struct pt_insn *insn)
{
    if (insn->mode == ptem_16bit)
        return ISA_X86_16;
    return insn->mode == ptem_32bit ? ISA_X86_32 : ISA_X86_64;
}

static void add_edge(struct run *run, uint64_t to, enum edge_kind kind, bool counts)
{
    if (run->found - run->counted == MAX_DOUBTED)
        count_up_to(run, run->counted + 1);
    run->doubted[run->found++ % MAX_DOUBTED] =
        (struct decision){run->branch.ip, to, kind, isa_of(&run->branch), counts};
}

static void use_trace(struct run *run)
{
    run->outcome->used++;
    run->outcome->passed_psb = false;
    run->landmark = NO_IP;
    run->hops = 0;
}

static void use_fitting_packet(struct run *run)
{
    memmove(run->fits, run->fits + 1, PT_DOUBTED_FITS * sizeof *run->fits);
    run->fits[PT_DOUBTED_FITS] = run->found;
    count_up_to(run, run->fits[0]);
    use_trace(run);
}

/* libipt does not say whether a jump or call is direct. No prefix is one of their opcodes. */
static bool needs_trace(const struct pt_insn *insn)
{
    if (insn->iclass != ptic_jump && insn->iclass != ptic_call)
        return insn->iclass != ptic_other && insn->iclass != ptic_ptwrite;
    for (size_t i = 0; i < insn->size && insn->raw[i] != 0xff; i++)
        if (insn->raw[i] == 0xe8 || insn->raw[i] == 0xe9 || insn->raw[i] == 0xeb)
            return false;
    return true;
}

static void add_transfer(struct run *run, uint64_t to, bool traced)
{
    if (run->branch.iclass == ptic_jump || run->branch.iclass == ptic_call)
        add_edge(run, to, EDGE_INDIRECT, traced);
    else if (run->branch.iclass == ptic_return)
        add_edge(run, to, EDGE_RETURN, false);
}

static void arrive(struct run *run, uint64_t address)
{
    if (!run->in_branch)
        return;
    run->in_branch = false;
    if (run->branch.iclass == ptic_cond_jump) {
        add_edge(run, address,
                 address == run->branch.ip + run->branch.size ? EDGE_NOT_TAKEN : EDGE_TAKEN, true);
        use_trace(run);
        return;
    }
    add_transfer(run, address, true);
    use_fitting_packet(run);
}

static void take_event(struct run *run, const struct pt_event *event)
{
    switch (event->type) {
    case ptev_async_branch:
        arrive(run, event->variant.async_branch.from);
        use_fitting_packet(run);
        break;
    case ptev_async_disabled:
        arrive(run, event->variant.async_disabled.at);
        use_fitting_packet(run);
        break;
    case ptev_disabled:
        if (run->in_branch && !event->ip_suppressed)
            add_transfer(run, event->variant.disabled.ip, false);
        run->in_branch = false;
        use_fitting_packet(run);
        break;
    case ptev_enabled:
        use_trace(run);
        break;
    default:
        break;
    }
}

/* Each gives libipt's status. */
static int next_event(struct run *run, struct pt_insn_decoder *libipt)
{
    struct pt_event event;
    int status = pt_insn_event(libipt, &event, sizeof event);
    if (status < 0)
        return status;
    /* The MODE.Exec in PSB+ is told once the flow has come to the PSB's IP. */
    if (event.status_update && event.type == ptev_exec_mode) {
        if (!event.ip_suppressed)
            arrive(run, event.variant.exec_mode.ip);
        run->outcome->passed_psb = true;
        count_up_to(run, run->found);
    }
    /* From 2.1, libipt also tells whether PSB+ had tracing on, which no packet has changed. */
    if (!event.status_update)
        take_event(run, &event);
    return status;
}

static int next_instruction(struct run *run, struct pt_insn_decoder *libipt)
{
    struct pt_insn insn = {.ip = NO_IP};
    int status = pt_insn_next(libipt, &insn, sizeof insn);
    if (insn.ip != NO_IP)
        arrive(run, insn.ip);
    run->outcome->address = insn.ip;
    if (status < 0)
        return status;
    if (insn.ip == run->landmark)
        return -pte_bad_query;
    run->hops++;
    if (!(run->hops & (run->hops - 1)))
        run->landmark = insn.ip;
    run->branch = insn;
    run->in_branch = needs_trace(&insn);
    return status;
}

static int read_code(uint8_t *buffer, size_t size, UNUSED const struct pt_asid *asid, uint64_t ip,
                     void *flow)
{
    size_t available = space_read(((struct flow *)flow)->space, ip, buffer, size);
    return available ? (int)available : -pte_nomap;
}

static struct pt_config make_config(const struct pt_format *format, uint8_t *bytes, size_t size)
{
    struct pt_config config;
    pt_config_init(&config);
    config.begin = bytes;
    config.end = bytes + size;
    if (format->family) {
        config.cpu = (struct pt_cpu){pcv_intel, format->family, format->model, format->stepping};
        pt_cpu_errata(&config.errata, &config.cpu); /* an unknown model has none */
    }
    /* Most CPUs have this one, and its workaround harms no other. */
    config.errata.bdm70 = 1;
    return config;
}

static bool is_at_syscall(const struct run *run)
{
    uint8_t bytes[INSN_MAX_SIZE];
    struct insn insn;
    uint64_t pc = run->outcome->address;
    size_t size =
        run->flow->tally.scoped ? space_read(run->flow->space, pc, bytes, sizeof bytes) : 0;
    return size && insn_classify(ISA_X86_64, bytes, size, pc, &insn) && insn.class == INSN_FAR;
}

static enum libipt_stop explain(const struct run *run, int status)
{
    uint8_t bytes[INSN_MAX_SIZE];
    switch (-status) {
    case pte_eos:
        return LIBIPT_END;
    case pte_nomap:
        return LIBIPT_NO_CODE;
    case pte_retstack_empty:
        return LIBIPT_NO_CALL;
    case pte_bad_insn:
        if (space_read(run->flow->space, run->outcome->address, bytes, sizeof bytes) < sizeof bytes)
            return LIBIPT_NO_CODE;
        return LIBIPT_MISMATCH;
    default:
        return is_at_syscall(run) ? LIBIPT_AT_SYSCALL : LIBIPT_MISMATCH;
    }
}

/* Missing code, or the end, is damage too if a bad packet comes before the next PSB. */
static bool is_doubted(const struct run *run, const struct pt_insn_decoder *libipt, bool at_end)
{
    if (run->outcome->stop == LIBIPT_MISMATCH && !at_end)
        return true;
    const struct pt_config *config = pt_insn_get_config(libipt);
    uint64_t offset = 0;
    pt_insn_get_offset(libipt, &offset);
    const uint8_t *rest = config->begin + offset;
    return run->damage_follows && !memmem(rest, config->end - rest, pt_psb, PT_PSB_SIZE);
}

static void follow(struct run *run, struct pt_insn_decoder *libipt)
{
    pt_image_set_callback(pt_insn_get_image(libipt), read_code, run->flow);
    int status = pt_insn_sync_set(libipt, 0);
    bool at_end = false;
    while (status >= 0 && !run->error) {
        at_end = status & pts_eos;
        status =
            status & pts_event_pending ? next_event(run, libipt) : next_instruction(run, libipt);
    }
    run->outcome->stop = explain(run, status);
    if (!is_doubted(run, libipt, at_end))
        count_up_to(run, run->found);
}

int libipt_run(struct decoder *decoder, uint8_t *bytes, size_t size, bool damage_follows,
               struct libipt_progress *progress, struct libipt_outcome *outcome)
{
    struct pt_config config = make_config(&decoder->context.format->pt, bytes, size);
    struct pt_insn_decoder *libipt = pt_insn_alloc_decoder(&config);
    struct run *run = malloc(sizeof *run);
    int result = libipt && run ? 0 : fail_memory();
    if (result == 0) {
        memset(run, 0, offsetof(struct run, doubted));
        *outcome = (struct libipt_outcome){0};
        run->flow = decoder->context.flow;
        run->progress = progress;
        run->outcome = outcome;
        run->damage_follows = damage_follows;
        run->landmark = NO_IP;
        follow(run, libipt);
        result = run->error;
    }
    free(run);
    pt_insn_free_decoder(libipt);
    return result;
}
