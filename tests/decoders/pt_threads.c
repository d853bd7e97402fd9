/* Several threads must give just what one gives. Tiny sections make small traces count as large. */
#include <inttypes.h>

#include "base/file.h"
#include "tests/decoders/decoding.h"

enum {
    STREAMS = 2,
    TINY_SECTION = 16,
};

struct outcome_of_feeds {
    struct decoded decoded;
    uint64_t visits; /* a sum over those of missing code */
};

static void add_visit(void *context, UNUSED const struct space *space, uint64_t address)
{
    *(uint64_t *)context += address;
}

static int meddle(struct trace_stream *stream, const struct machine_run runs[STREAMS], size_t own,
                  uint64_t chance)
{
    if (chance == 0)
        return pipeline_lose(stream);
    return chance < 20 ? pipeline_switch(stream, runs[chance == 1 ? !own : own].space) : 0;
}

/* Feeds the runs in turn, in pieces of any size, with some losses and changes of space. */
static struct outcome_of_feeds feed_runs(const struct machine_run runs[STREAMS], uint64_t seed,
                                         size_t threads)
{
    struct outcome_of_feeds outcome = {0};
    struct pipeline_options options = {.scoped = seed % 2,
                                       .threads = threads,
                                       .section_size = TINY_SECTION << seed % 3,
                                       .on_missing_code = add_visit,
                                       .context = &outcome.visits};
    struct trace_format format = {TRACE_PT, {seed % 3 ? 0 : 6, 0x8f}};
    struct pipeline *pipeline;
    struct trace_stream *streams[STREAMS];
    size_t done[STREAMS] = {0};
    assert_ok(pipeline_create(&options, &pipeline));
    for (size_t i = 0; i < STREAMS; i++)
        assert_ok(pipeline_open(pipeline, &format, runs[i].space, 0, &streams[i]));
    int result = 0;
    for (size_t i = 0; result == 0 && done[i] < runs[i].trace.bytes.count; i = (i + 1) % STREAMS) {
        size_t size = next_random(&seed) % 700;
        size = MIN(size, runs[i].trace.bytes.count - done[i]);
        result = pipeline_feed(streams[i], runs[i].trace.bytes.items + done[i], size);
        result = result ?: meddle(streams[i], runs, i, next_random(&seed) % 40);
        done[i] += size;
    }
    for (size_t i = 0; i < STREAMS; i++)
        assert_ok(result ?: pipeline_close(streams[i]));
    outcome.decoded = collect(pipeline);
    pipeline_destroy(pipeline);
    return outcome;
}

Test(pt_threads, damaged_streams_give_what_one_thread_gives)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        struct machine_run runs[STREAMS];
        uint64_t state = seed;
        for (size_t i = 0; i < STREAMS; i++) {
            struct pt_writer *trace = &runs[i].trace;
            machine_run(next_random(&state), next_random(&state) & MACHINE_FEATURES, 40000,
                        &runs[i]);
            for (size_t flips = seed % 4 * 20; flips; flips--)
                trace->bytes.items[next_random(&state) % trace->bytes.count] ^= 1 << flips % 8;
        }
        struct outcome_of_feeds one = feed_runs(runs, seed, 1), three = feed_runs(runs, seed, 3);
        cr_assert(strcmp(one.decoded.edges, three.decoded.edges) == 0, "seed %" PRIu64, seed);
        cr_assert_arr_eq(&one.decoded.losses, &three.decoded.losses, sizeof one.decoded.losses);
        cr_assert_eq(one.visits, three.visits);
        for (size_t i = 0; i < STREAMS; i++)
            machine_run_finish(&runs[i]);
    }
}

Test(pt_threads, the_edges_that_ran_come_out_of_full_caches)
{
    for (unsigned seed = 0; seed < 8; seed++) {
        struct machine_run run;
        machine_run(seed, TIMING | INTERRUPTS | FILTER | seed, 40000, &run);
        struct pipeline_options options = {
            .threads = 2, .section_size = TINY_SECTION, .cache_limit = 100};
        struct decoded decoded = decode(&options, &(struct pt_format){0}, run.space, &run.trace);
        cr_assert(strcmp(decoded.edges, edges_as_text(&run.edges)) == 0, "seed %u", seed);
        cr_assert_eq(trace_losses_total(&decoded.losses), 0);
        machine_run_finish(&run);
    }
}

/* No CPU compresses a return across a PSB, but libipt reads such traces. */
Test(pt_threads, a_return_finds_a_call_many_sections_before)
{
    static const uint8_t code[] = {
        0xe8, 0x02, 0x00, 0x00, 0x00, /* 1000: call 1007 */
        0x74, 0xf9,                   /* 1005: je 1000 */
        0x74, 0xfe,                   /* 1007: je 1007 */
        0xc3,                         /* 1009: ret */
    };
    struct space *space;
    struct pt_writer trace = {0};
    assert_ok(space_create(&space));
    assert_ok(space_add(space, &(struct placement){{0x1000, 0x1000 + sizeof code}, code}));
    write_psb(&trace, ISA_X86_64, 0x1000);
    for (int call = 0; call < 100; call++) {
        write_tnt(&trace, "NTT");
        for (int i = 0; i < 10; i++) {
            write_tnt(&trace, "T");
            write_psb(&trace, ISA_X86_64, 0x1007);
        }
    }
    struct pipeline_options options = {.threads = 2, .section_size = TINY_SECTION};
    struct decoded decoded = decode(&options, &(struct pt_format){0}, space, &trace);
    cr_assert_str_eq(decoded.edges, "0x1005 0x1000 100\n0x1007 0x1007 1000\n0x1007 0x1009 100\n");
    cr_assert_eq(trace_losses_total(&decoded.losses), 0);
    vec_finish(&trace.bytes);
    space_destroy(space);
}

static void expect_the_same_with_any_number_of_jobs(const char *arguments)
{
    struct outcome one = shell(HWCOV " decode -j 1 --edges - --map one %s", arguments);
    struct outcome three =
        shell(HWCOV " decode -j 3 --edges - --map three %s && cmp one three", arguments);
    cr_assert_eq(three.code, 0, "%s", three.err);
    cr_assert(strstr(one.err, "2124 edges taken 34571300 times"), "%s", one.err);
    cr_assert(strcmp(one.out, three.out) == 0);
    cr_assert_str_eq(one.err, three.err);
}

/* At this size, threads read the file itself and not a copy. */
Test(pt_threads, a_large_file_gives_the_same_with_any_number_of_jobs)
{
    const char *folder = recording_path("pt/mruby");
    cr_assert_eq(shell("for i in $(seq 100); do cat '%s/trace.pt'; done >trace", folder).code, 0);
    expect_the_same_with_any_number_of_jobs(format("--pages '%s/pages' trace", folder));
}

Test(pt_threads, a_large_recording_may_end_each_stream_by_unmapping_it)
{
    struct pt_writer trace = {0};
    struct space *space;
    struct numbering *numbering;
    struct pipeline *pipeline;
    assert_ok(space_create(&space));
    assert_ok(space_add(space, &(struct placement){{0x1000, 0x1002}, (const void *)"\x75\xfe"}));
    assert_ok(numbering_create(space, 0, &numbering));
    write_psb(&trace, ISA_X86_64, 0x1000);
    while (trace.bytes.count < 4 * KIB)
        write_tnt(&trace, "TTTTTT");
    struct pipeline_options options = {.numbering = numbering, .record_folder = scratch("folder")};
    assert_ok(pipeline_create(&options, &pipeline));
    static const size_t periods[] = {17000, 100};
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        struct trace_stream *stream;
        assert_ok(pipeline_open(pipeline, &(struct trace_format){TRACE_PT}, space, i, &stream));
        for (size_t left = periods[i]; left && result == 0; left--)
            result = pipeline_feed(stream, trace.bytes.items, trace.bytes.count);
        assert_ok(result ?: pipeline_close(stream));
    }
    const char *edges = collect(pipeline).edges;
    assert_ok(pipeline_save_recording(pipeline));
    cr_assert_str_eq(edges, format("0x1000 0x1000 %d\n", 17100 * 6 * (4096 - 23)));
    cr_assert_str_eq(shell(HWCOV " decode -j 3 --strict --edges - folder").out, edges);
    pipeline_destroy(pipeline);
    numbering_destroy(numbering);
    space_destroy(space);
    vec_finish(&trace.bytes);
}
