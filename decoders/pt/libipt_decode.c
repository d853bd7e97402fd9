/* libipt starts only at a PSB, and reads ahead of the flow: past the next PSB, and far enough to
 * lose the last branch before an OVF or a bad packet. So it is given the bytes up to those. After
 * an error, its place is found by counting what it used, and it starts again at the next PSB, or
 * behind a PSB+ that is made up and written over bytes that are done with. */
#include <intel-pt.h>
#include <string.h>

#include "base/error.h"
#include "decoders/pt/libipt.h"
#include "decoders/pt/packet.h"

enum {
    PROLOGUE_ROOM = 64
};

struct cursor {
    struct pt_parser parser;
    struct pt_parsed packet; /* the last one read, which began at `start` */
    uint8_t *start, *next;
    enum isa isa;
};

struct job {
    struct decoder *decoder;
    struct libipt_progress *progress;
    uint8_t *begin;   /* where libipt starts next, or NULL at the end */
    uint8_t *resumed; /* the first byte after the prologue */
    uint8_t *end;
    struct cursor limit; /* at the next OVF or bad packet; at the end, its packet is a PAD */
    bool calls_unknown;
};

static bool advance(struct cursor *cursor, const uint8_t *end)
{
    cursor->start = cursor->next;
    size_t length = pt_parse(&cursor->parser, cursor->next, end - cursor->next, &cursor->packet);
    if (!length)
        cursor->packet.kind = PT_PAD;
    if (cursor->packet.kind == PT_MODE_EXEC)
        cursor->isa = cursor->packet.value;
    cursor->next += length;
    return length;
}

static struct pt_packet mode_packet(enum isa isa)
{
    struct pt_packet packet = {.type = ppt_mode, .payload.mode.leaf = pt_mol_exec};
    packet.payload.mode.bits.exec.csl = isa == ISA_X86_64;
    packet.payload.mode.bits.exec.csd = isa == ISA_X86_32;
    return packet;
}

/* Writes a PSB, the mode and `packets`, and gives their size. */
static int encode_prologue(uint8_t *prologue, enum isa isa, const struct pt_packet *packets,
                           size_t count)
{
    struct pt_config config;
    pt_config_init(&config);
    config.begin = prologue;
    config.end = prologue + PROLOGUE_ROOM;
    struct pt_encoder *encoder = pt_alloc_encoder(&config);
    if (!encoder)
        return fail_memory();
    struct pt_packet mode = mode_packet(isa);
    int size = pt_enc_next(encoder, &(struct pt_packet){.type = ppt_psb});
    size += pt_enc_next(encoder, &mode);
    for (size_t i = 0; i < count; i++)
        size += pt_enc_next(encoder, &packets[i]);
    pt_free_encoder(encoder);
    return size;
}

/* The last IP must be set even if tracing is off, which an interrupt after a TIP.PGE does. */
static int encode_position(uint8_t *prologue, enum isa isa, uint64_t ip, bool enabled)
{
    const struct pt_packet packets[] = {
        {.type = ppt_psbend},
        {.type = ppt_tip_pge, .payload.ip = {pt_ipc_full, ip}},
        {.type = ppt_fup, .payload.ip = {pt_ipc_full, ip}},
        {.type = ppt_tip_pgd},
    };
    return encode_prologue(prologue, isa, packets, enabled ? 2 : COUNT_OF(packets));
}

static int begin_with(struct job *job, const uint8_t *prologue, int size, uint8_t *rest)
{
    if (size < 0)
        return size;
    job->begin = memcpy(rest - size, prologue, size);
    job->resumed = rest;
    return 0;
}

/* `cursor` has just read the PSB. With tracing off, its PSB+ may lack the mode. */
static int begin_at_psb(struct job *job, struct cursor cursor)
{
    uint8_t *rest = cursor.next;
    while (advance(&cursor, job->end) && cursor.packet.kind != PT_PSBEND &&
           cursor.packet.kind != PT_PSB && cursor.parser.in_sync)
        continue;
    job->calls_unknown = false;
    uint8_t prologue[PROLOGUE_ROOM];
    return begin_with(job, prologue, encode_prologue(prologue, cursor.isa, NULL, 0), rest);
}

static int begin_at_next_psb(struct job *job, struct cursor cursor)
{
    cursor.parser.in_sync = false;
    while (advance(&cursor, job->end))
        if (cursor.packet.kind == PT_PSB)
            return begin_at_psb(job, cursor);
    job->begin = NULL;
    return 0;
}

/* `cursor` has just read a TIP, TIP.PGE or TIP.PGD. */
static int begin_at_ip(struct job *job, const struct cursor *cursor)
{
    uint8_t prologue[PROLOGUE_ROOM];
    int size = encode_position(prologue, cursor->isa, cursor->parser.last_ip,
                               cursor->packet.kind != PT_TIP_PGD);
    job->calls_unknown = true;
    return begin_with(job, prologue, size, cursor->next);
}

static int pass_limit(struct job *job)
{
    struct trace_losses *losses = job->decoder->context.losses;
    if (job->limit.packet.kind == PT_OVF) {
        losses->overflows += libipt_is_new(job->progress);
        const struct pt_packet packets[] = {{.type = ppt_psbend}, {.type = ppt_ovf}};
        uint8_t prologue[PROLOGUE_ROOM];
        int size = encode_prologue(prologue, job->limit.isa, packets, COUNT_OF(packets));
        return begin_with(job, prologue, size, job->limit.next);
    }
    if (job->limit.packet.kind == PT_INVALID)
        losses->damage += libipt_is_new(job->progress);
    return begin_at_next_psb(job, job->limit);
}

static void find_limit(struct job *job)
{
    struct cursor *limit = &job->limit;
    if (limit->start >= job->resumed)
        return;
    *limit = (struct cursor){.next = job->begin};
    while (advance(limit, job->end) && limit->packet.kind != PT_INVALID &&
           (limit->packet.kind != PT_OVF || limit->start < job->resumed))
        continue;
}

static bool is_tip(enum pt_kind kind)
{
    return kind == PT_TIP || kind == PT_TIP_PGE || kind == PT_TIP_PGD;
}

/* Reads up to the first packet that the flow did not use up, and leaves its unused outcomes. */
static bool find_unused(const struct job *job, const struct libipt_outcome *outcome,
                        struct cursor *cursor)
{
    *cursor = (struct cursor){.next = job->begin};
    for (uint64_t used = outcome->used; advance(cursor, job->limit.start);) {
        struct pt_parsed *packet = &cursor->packet;
        if (packet->kind == PT_PSB && !used && !outcome->passed_psb &&
            cursor->start >= job->resumed)
            return true;
        uint64_t count =
            packet->kind == PT_TNT ? pt_outcome_count(packet->value) : is_tip(packet->kind);
        if (count > used && cursor->start >= job->resumed) {
            uint64_t stop_bit = (uint64_t)1 << (count - used);
            if (packet->kind == PT_TNT)
                packet->value = stop_bit | (packet->value & (stop_bit - 1));
            return true;
        }
        used -= MIN(count, used);
    }
    return false;
}

static void report_missing_code(struct job *job, uint64_t address)
{
    if (libipt_is_new(job->progress))
        decoder_report_missing_code(job->decoder, address);
}

/* Missing code leaves by a TIP, so its outcomes are no loss: unless one is a compressed return. */
static int pass_missing_code(struct job *job, uint64_t address, struct cursor *cursor)
{
    bool may_return = !job->decoder->context.format->pt.no_return_compression;
    do {
        const struct pt_parsed *packet = &cursor->packet;
        if (packet->kind == PT_PSB)
            return begin_at_psb(job, *cursor);
        if (is_tip(packet->kind))
            return begin_at_ip(job, cursor);
        if (packet->kind == PT_TNT && packet->value & (packet->value - 1) && may_return) {
            may_return = false;
            report_missing_code(job, address);
        }
    } while (advance(cursor, job->limit.start));
    return pass_limit(job);
}

static int go_on(struct job *job, const struct libipt_outcome *outcome)
{
    struct cursor cursor;
    if (outcome->stop == LIBIPT_END || !find_unused(job, outcome, &cursor))
        return pass_limit(job);
    bool lacks_code = outcome->stop == LIBIPT_NO_CODE ||
                      (outcome->stop == LIBIPT_NO_CALL && job->calls_unknown) ||
                      (outcome->stop == LIBIPT_AT_SYSCALL && cursor.packet.kind != PT_TNT);
    if (lacks_code && job->decoder->context.flow->tally.scoped)
        return pass_missing_code(job, outcome->address, &cursor);
    if (lacks_code)
        report_missing_code(job, outcome->address);
    else
        job->decoder->context.losses->damage += libipt_is_new(job->progress);
    return cursor.packet.kind == PT_PSB ? begin_at_psb(job, cursor)
                                        : begin_at_next_psb(job, cursor);
}

int libipt_decode(struct decoder *decoder, const uint8_t *bytes, size_t size,
                  struct libipt_progress *progress)
{
    if (!size)
        return 0;
    uint8_t *copy = malloc(PROLOGUE_ROOM + size);
    if (!copy)
        return fail_memory();
    uint8_t *first = memcpy(copy + PROLOGUE_ROOM, bytes, size);
    struct job job = {decoder, progress, .end = first + size, .limit.start = copy};
    progress->results = 0;
    int result = begin_at_next_psb(&job, (struct cursor){.next = first, .isa = ISA_X86_64});
    while (result == 0 && job.begin) {
        struct libipt_outcome outcome;
        find_limit(&job);
        result = libipt_run(decoder, job.begin, job.limit.start - job.begin,
                            job.limit.packet.kind == PT_INVALID, progress, &outcome)
                     ?: go_on(&job, &outcome);
    }
    progress->ends_in_packet =
        job.limit.packet.kind == PT_PAD && job.limit.parser.in_sync && job.limit.start != job.end;
    free(copy);
    return result;
}

int libipt_summarize(const uint8_t *bytes, size_t size, uint8_t summary[LIBIPT_SUMMARY_SIZE])
{
    if (!size)
        return 0;
    struct cursor cursor = {.next = (uint8_t *)bytes, .isa = ISA_X86_64};
    while (advance(&cursor, bytes + size))
        continue;
    if (!cursor.parser.in_sync)
        return 0;
    int length = encode_position(summary, cursor.isa, cursor.parser.last_ip, false);
    if (length < 0)
        return length;
    size_t rest = bytes + size - cursor.next;
    memcpy(summary + length, cursor.next, rest);
    return length + (int)rest;
}
