/* Packet counts for --stats. */
#include "decoders/pt/errata.h"
#include "decoders/pt/packet.h"
#include "decoders/pt/pt.h"

enum count {
    COUNT_PSB,
    COUNT_TNT_BITS,
    COUNT_TNT_TAKEN,
    COUNT_TIP,
    COUNT_TIP_PGE,
    COUNT_TIP_PGD,
    COUNT_FUP,
    COUNT_OVF,
    COUNT_TSC,
    COUNT_MTC,
    COUNT_CYC,
};

static const char *const names[] = {"psb", "tnt_bits", "tnt_taken", "tip", "tip_pge", "tip_pgd",
                                    "fup", "ovf",      "tsc",       "mtc", "cyc",     NULL};

static const struct {
    enum pt_kind kind;
    enum count count;
} counted[] = {
    {PT_TIP, COUNT_TIP}, {PT_TIP_PGE, COUNT_TIP_PGE}, {PT_TIP_PGD, COUNT_TIP_PGD},
    {PT_FUP, COUNT_FUP}, {PT_PSB, COUNT_PSB},         {PT_OVF, COUNT_OVF},
    {PT_TSC, COUNT_TSC}, {PT_MTC, COUNT_MTC},         {PT_CYC, COUNT_CYC},
};

struct counter {
    struct pt_parser parser;
    struct pt_joiner joiner;
    uint64_t *counts;
};

static void count_packet(uint64_t *counts, const struct pt_parsed *packet)
{
    if (packet->kind == PT_TNT) {
        counts[COUNT_TNT_BITS] += pt_outcome_count(packet->value);
        counts[COUNT_TNT_TAKEN] += __builtin_popcountll(packet->value) - 1;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(counted); i++)
        counts[counted[i].count] += counted[i].kind == packet->kind;
}

static ptrdiff_t consume(void *context, const uint8_t *bytes, size_t size)
{
    struct counter *counter = context;
    struct pt_parsed packet;
    size_t used = 0;
    for (size_t length; (length = pt_parse(&counter->parser, bytes + used, size - used, &packet));
         used += length)
        count_packet(counter->counts, &packet);
    return (ptrdiff_t)used;
}

static void feed(void *state, const struct trace_format *format, const uint8_t *bytes, size_t size,
                 uint64_t *counts)
{
    struct counter *counter = state;
    counter->counts = counts;
    counter->parser.errata = pt_errata_of(&format->pt);
    pt_join(&counter->joiner, bytes, size, consume, counter);
}

const struct packet_counter_ops pt_packet_counter = {names, sizeof(struct counter), feed};
