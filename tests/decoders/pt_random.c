/* Both decoders against a model CPU, on seeded random programs. */
#include <inttypes.h>

#include "tests/decoders/decoding.h"

static unsigned features_for(uint64_t seed)
{
    unsigned features = next_random(&seed) & MACHINE_FEATURES;
    /* Outcomes of missing code cannot be told from its compressed returns, or from later ones. */
    if (features & MISSING_CODE)
        features = (features | SCOPED) & ~(RETURN_COMPRESSION | DEFERRED_TIPS);
    return features;
}

static struct pt_format format_for(unsigned features, uint64_t seed)
{
    return (struct pt_format){
        .family = seed % 3 ? 0 : 6,
        .model = seed % 2 ? 0x8f : 0xfe,
        .no_return_compression =
            !(features & RETURN_COMPRESSION) && (features & MISSING_CODE || seed % 5),
    };
}

static void expect_truth(const struct decoded *decoded, const struct machine_run *run,
                         uint64_t seed, enum decoder_kind kind)
{
    const struct trace_losses *losses = &decoded->losses;
    cr_assert(
        strcmp(decoded->edges, edges_as_text(&run->edges)) == 0 &&
            losses->overflows == run->overflows && trace_losses_total(losses) == run->overflows,
        "seed %" PRIu64 ", features %#x, decoder %d: damage %" PRIu64 ", missing code %" PRIu64,
        seed, features_for(seed), kind, losses->damage, losses->missing_code);
}

Test(pt_random, both_decoders_give_the_edges_that_ran)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        unsigned features = features_for(seed);
        struct pt_format format = format_for(features, seed);
        struct machine_run run;
        machine_run(seed, features, 4000, &run);
        each_decoder (kind) {
            struct pipeline_options options = {kind, features & SCOPED};
            struct decoded decoded = decode(&options, &format, run.space, &run.trace);
            expect_truth(&decoded, &run, seed, kind);
        }
        machine_run_finish(&run);
    }
}

/* With `edges`, collects now and then on the way. */
static int feed_in_pieces(struct pipeline *pipeline, struct trace_stream *stream,
                          const struct pt_writer *trace, uint64_t seed, struct edge_set *edges,
                          struct trace_losses *losses)
{
    size_t longest = (size_t)1 << seed % 9;
    int result = 0;
    for (size_t done = 0, size; done < trace->bytes.count && result == 0; done += size) {
        size = 1 + next_random(&seed) % longest;
        size = MIN(size, trace->bytes.count - done);
        /* A copy, so that the sanitizers see a read past the piece. */
        uint8_t *piece = memcpy(malloc(size), trace->bytes.items + done, size);
        result = pipeline_feed(stream, piece, size);
        free(piece);
        if (result == 0 && edges && next_random(&seed) % 512 < longest)
            result = pipeline_collect(pipeline, NULL, edges, losses);
    }
    return result;
}

Test(pt_random, splits_collections_and_full_caches_change_nothing)
{
    for (uint64_t seed = 1000; seed < 1120; seed++) {
        unsigned features = features_for(seed);
        struct trace_format format = {TRACE_PT, format_for(features, seed)};
        struct machine_run run;
        machine_run(seed, features, 4000, &run);
        each_decoder (kind) {
            struct pipeline_options options = {kind, features & SCOPED,
                                               .cache_limit = seed % 4 * 20};
            struct pipeline *pipeline;
            struct trace_stream *stream;
            struct edge_set edges = {0};
            struct decoded decoded = {0};
            assert_ok(pipeline_create(&options, &pipeline));
            assert_ok(pipeline_open(pipeline, &format, run.space, 0, &stream));
            assert_ok(feed_in_pieces(pipeline, stream, &run.trace, seed, &edges, &decoded.losses));
            assert_ok(pipeline_close(stream));
            assert_ok(pipeline_collect(pipeline, NULL, &edges, &decoded.losses));
            decoded.edges = edges_as_text(&edges);
            expect_truth(&decoded, &run, seed, kind);
            edge_set_finish(&edges);
            pipeline_destroy(pipeline);
        }
        machine_run_finish(&run);
    }
}

Test(pt_random, warm_caches_give_the_same_map_on_long_traces)
{
    for (uint64_t seed = 2000; seed < 2024; seed++) {
        unsigned features = features_for(seed);
        struct trace_format format = {TRACE_PT, format_for(features, seed)};
        struct machine_run run;
        struct numbering *numbering;
        struct pipeline *pipeline;
        machine_run(seed, features, 150000, &run);
        assert_ok(numbering_create(run.space, 0, &numbering));
        size_t size = numbering_layout(numbering)->size;
        uint8_t *expected = calloc(2, size), *map = expected + size;
        vec_each (edge, &run.edges.edges)
            expected[edge_slot(edge, numbering)] += edge->count;
        assert_ok(pipeline_create(
            &(struct pipeline_options){DECODER_TUNED, features & SCOPED, numbering}, &pipeline));
        for (int pass = 0; pass < 3; pass++) {
            struct trace_stream *stream;
            memset(map, 0, size);
            assert_ok(pipeline_open(pipeline, &format, run.space, 0, &stream));
            assert_ok(pipeline_feed(stream, run.trace.bytes.items, run.trace.bytes.count));
            assert_ok(pipeline_close(stream));
            assert_ok(pipeline_collect(pipeline, map, NULL, NULL));
            cr_assert(memcmp(map, expected, size) == 0, "seed %" PRIu64 ", pass %d", seed, pass);
        }
        free(expected);
        pipeline_destroy(pipeline);
        numbering_destroy(numbering);
        machine_run_finish(&run);
    }
}

Test(pt_random, both_decoders_give_the_same_last_branches)
{
    for (uint64_t seed = 3000; seed < 3040; seed++) {
        unsigned features = features_for(seed);
        struct trace_format format = {TRACE_PT, format_for(features, seed)};
        struct edge tails[2][PIPELINE_TAIL_SIZE];
        struct machine_run run;
        machine_run(seed, features, 4000, &run);
        each_decoder (kind) {
            struct pipeline *pipeline;
            struct trace_stream *stream;
            assert_ok(pipeline_create(
                &(struct pipeline_options){kind, features & SCOPED, .keep_tails = true},
                &pipeline));
            assert_ok(pipeline_open(pipeline, &format, run.space, 7, &stream));
            assert_ok(feed_in_pieces(pipeline, stream, &run.trace, seed, NULL, NULL));
            assert_ok(pipeline_close(stream));
            struct decoded decoded = collect(pipeline);
            expect_truth(&decoded, &run, seed, kind);
            int count = pipeline_last_edges(pipeline, 7, tails[kind], PIPELINE_TAIL_SIZE), same = 0;
            for (const struct edge *a = tails[0], *b = tails[kind]; a < tails[0] + count; a++, b++)
                same += a->from.address == b->from.address && a->to.address == b->to.address &&
                        a->kind == b->kind;
            cr_assert(count && same == count, "seed %" PRIu64 ": %d of %d", seed, same, count);
            pipeline_destroy(pipeline);
        }
        machine_run_finish(&run);
    }
}
