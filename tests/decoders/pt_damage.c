/* Traces of the model CPU, cut and damaged at random. */
#include <inttypes.h>

#include "tests/decoders/decoding.h"

static const unsigned features = RETURN_COMPRESSION | TIMING | INTERRUPTS | FILTER;

static uint64_t total_of(const struct edge_set *edges)
{
    uint64_t total = 0;
    vec_each (edge, &edges->edges)
        total += edge->count;
    return total;
}

static bool ran(const struct machine_run *run, const struct edge *edge)
{
    vec_each (known, &run->edges.edges)
        if (known->from.address == edge->from.address && known->to.address == edge->to.address)
            return edge->count <= known->count;
    return false;
}

/* Gives the share of the decisions that were found. */
static double expect_no_invention(enum decoder_kind kind, const struct machine_run *run,
                                  uint64_t seed, struct trace_losses *losses)
{
    struct pipeline *pipeline;
    struct trace_stream *stream;
    struct edge_set edges = {0};
    assert_ok(pipeline_create(&(struct pipeline_options){kind}, &pipeline));
    assert_ok(pipeline_open(pipeline, &(struct trace_format){TRACE_PT}, run->space, 0, &stream));
    assert_ok(pipeline_feed(stream, run->trace.bytes.items, run->trace.bytes.count));
    assert_ok(pipeline_close(stream));
    assert_ok(pipeline_collect(pipeline, NULL, &edges, losses));
    size_t invented = 0;
    vec_each (edge, &edges.edges)
        invented += !ran(run, edge);
    cr_expect_eq(invented, 0, "seed %" PRIu64 ", decoder %d", seed, kind);
    double share = (double)total_of(&edges) / (double)total_of(&run->edges);
    edge_set_finish(&edges);
    pipeline_destroy(pipeline);
    return share;
}

Test(pt_damage, a_cut_at_any_byte_invents_nothing)
{
    struct machine_run run;
    machine_run(1, features | LONG_TNT | DEFERRED_TIPS, 1000, &run);
    each_decoder (kind) {
        double before = 0;
        for (size_t size = run.trace.bytes.count, cut = 0; cut <= size; cut++) {
            struct trace_losses losses = {0};
            run.trace.bytes.count = cut;
            double share = expect_no_invention(kind, &run, cut, &losses);
            cr_assert(share >= before && !losses.damage, "cut at %zu, decoder %d", cut, kind);
            before = share;
        }
        cr_assert_eq(before, 1);
    }
    machine_run_finish(&run);
}

Test(pt_damage, noise_costs_a_period_and_invents_nothing)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct machine_run run;
        machine_run(seed, features, 10000, &run);
        uint64_t state = seed;
        size_t start = 20 + next_random(&state) % (run.trace.bytes.count - 100);
        for (size_t i = start; i < start + 40; i++)
            run.trace.bytes.items[i] = seed % 4 ? next_random(&state) : 0xff;
        each_decoder (kind) {
            struct trace_losses losses = {0};
            cr_expect_gt(expect_no_invention(kind, &run, seed, &losses), 0.6);
            cr_expect_gt(trace_losses_total(&losses), 0, "seed %" PRIu64, seed);
        }
        machine_run_finish(&run);
    }
}

Test(pt_damage, however_it_is_split_the_result_is_the_same)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct machine_run run;
        uint64_t state = seed;
        machine_run(seed, next_random(&state) & MACHINE_FEATURES, 5000, &run);
        for (int i = 0; i < 10; i++)
            run.trace.bytes.items[next_random(&state) % run.trace.bytes.count] ^= 1 << i % 8;
        struct pipeline_options options = {.scoped = seed % 2};
        struct decoded whole = decode(&options, &(struct pt_format){0}, run.space, &run.trace);
        struct pipeline *pipeline;
        struct trace_stream *stream;
        int result =
            pipeline_create(&options, &pipeline)
                ?: pipeline_open(pipeline, &(struct trace_format){TRACE_PT}, run.space, 0, &stream);
        for (size_t i = 0; i < run.trace.bytes.count && result == 0; i++)
            result = pipeline_feed(stream, run.trace.bytes.items + i, 1);
        assert_ok(result ?: pipeline_close(stream));
        struct decoded split = collect(pipeline);
        cr_assert(strcmp(whole.edges, split.edges) == 0, "seed %" PRIu64, seed);
        cr_assert_arr_eq(&whole.losses, &split.losses, sizeof whole.losses);
        pipeline_destroy(pipeline);
        machine_run_finish(&run);
    }
}

Test(pt_damage, a_long_loop_loses_its_last_1024_packets_however_it_is_split)
{
    static const uint8_t spin[] = {0x75, 0xfe}; /* jne to itself */
    struct space *space;
    struct pt_writer trace = {0};
    assert_ok(space_create(&space)
                  ?: space_add(space, &(struct placement){{0x1000, 0x1002}, spin}));
    write_psb(&trace, ISA_X86_64, 0x1000);
    for (int i = 0; i < 1024 + 2001; i++)
        write_tnt(&trace, "TTTTTT");
    write_ip(&trace, TIP, 0x1000);
    for (size_t piece = 1; piece < 4 * trace.bytes.count; piece = 3 * piece + 1) {
        struct pipeline *pipeline;
        struct trace_stream *stream;
        int result =
            pipeline_create(&(struct pipeline_options){0}, &pipeline)
                ?: pipeline_open(pipeline, &(struct trace_format){TRACE_PT}, space, 0, &stream);
        for (size_t at = 0; at < trace.bytes.count && result == 0; at += piece)
            result =
                pipeline_feed(stream, trace.bytes.items + at, MIN(piece, trace.bytes.count - at));
        assert_ok(result ?: pipeline_close(stream));
        /* The TIP that does not fit is one of them. */
        cr_assert_str_eq(collect(pipeline).edges, "0x1000 0x1000 12012\n", "by %zu", piece);
        pipeline_destroy(pipeline);
    }
    vec_finish(&trace.bytes);
    space_destroy(space);
}

/* Fed a byte at a time, every packet is parsed; fed whole, a known layout is only compared. */
Test(pt_damage, a_flipped_bit_in_a_familiar_psb_counts_as_in_a_new_one)
{
    static const char status[] = "\x19time..."            /* TSC */
                                 "\x02\x73\x01\x01\0\1\0" /* TMA */
                                 "\x0f\x04\x59\x07\0\0"   /* CYC, MTC and padding */
                                 "\x02\x43page.."         /* PIP */
                                 "\x02\xc8vmcs."          /* VMCS */
                                 "\x02\x03\x20\0\x99\x20" /* CBR and MODE.TSX */
                                 "\x02\x23";
    struct space *space;
    struct pt_writer trace = {0};
    assert_ok(space_create(&space));
    assert_ok(space_add(space, &(struct placement){{0x1000, 0x1002}, (const void *)"\x75\xfe"}));
    for (int i = 0; i < 6; i++) {
        write_psb(&trace, ISA_X86_64, 0x1000);
        trace.bytes.count -= 2; /* its PSBEND */
        write_raw(&trace, status);
        write_tnt(&trace, "TT");
    }
    struct pipeline *pipeline;
    struct trace_format format = {TRACE_PT};
    assert_ok(pipeline_create(&(struct pipeline_options){0}, &pipeline));
    cr_assert_str_eq(decode(&(struct pipeline_options){0}, &format.pt, space, &trace).edges,
                     "0x1000 0x1000 12\n");
    size_t size = trace.bytes.count;
    for (size_t bit = 8 * size / 3; bit < 8 * size / 2; bit++) {
        struct decoded decoded[2];
        trace.bytes.items[bit / 8] ^= 1 << bit % 8;
        for (int whole = 0; whole < 2; whole++) {
            struct trace_stream *stream;
            int result = pipeline_open(pipeline, &format, space, 0, &stream);
            for (size_t at = 0, piece = whole ? size : 1; at < size && result == 0; at += piece)
                result = pipeline_feed(stream, trace.bytes.items + at, piece);
            assert_ok(result ?: pipeline_close(stream));
            decoded[whole] = collect(pipeline);
        }
        cr_assert_str_eq(decoded[0].edges, decoded[1].edges, "bit %zu", bit);
        cr_assert_arr_eq(&decoded[0].losses, &decoded[1].losses, sizeof decoded[0].losses);
        trace.bytes.items[bit / 8] ^= 1 << bit % 8;
    }
    pipeline_destroy(pipeline);
    vec_finish(&trace.bytes);
    space_destroy(space);
}
