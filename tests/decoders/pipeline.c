/* Streams, spaces and recordings, as live sources use them. */
#include "tests/decoders/decoding.h"

static const uint8_t loop[] = {0x74, 0xfe, 0xff, 0xe0};      /* je .; jmp *%rax */
static const uint8_t late_loop[] = {0x90, 0x74, 0xfd, 0xc3}; /* nop; je back to it; ret */
static const struct trace_format pt = {TRACE_PT, .pt.no_return_compression = true};

static struct pt_writer writer, *const trace = &writer;

static void add_code(struct space *space, uint64_t address, const uint8_t *code)
{
    assert_ok(
        space_add(space, &(struct placement){{address, address + 4}, code, .in_scope = true}));
}

/* It lives until the test ends, unless the test destroys it. */
static struct space *space_with(const uint8_t *code)
{
    static struct space *spaces[128];
    static size_t count;
    assert_ok(space_create(&spaces[count]));
    add_code(spaces[count], 0x1000, code);
    return spaces[count++];
}

static struct pipeline *create(struct pipeline_options options)
{
    struct pipeline *pipeline;
    options.scoped = true;
    assert_ok(pipeline_create(&options, &pipeline));
    return pipeline;
}

static void send(struct trace_stream *stream)
{
    assert_ok(pipeline_feed(stream, trace->bytes.items, trace->bytes.count));
    trace->bytes.count = 0;
}

/* Opens a stream whose flow is at 0x1000. */
static struct trace_stream *open_in(struct pipeline *pipeline, const struct space *space,
                                    uint32_t task)
{
    struct trace_stream *stream;
    assert_ok(pipeline_open(pipeline, &pt, space, task, &stream));
    write_psb(trace, ISA_X86_64, 0x1000);
    return stream;
}

Test(pipeline, code_that_was_missing_counts_once_it_is_added)
{
    each_decoder (kind) {
        struct pipeline *pipeline = create((struct pipeline_options){kind});
        struct space *space = space_with(loop);
        for (int run = 0; run < 2; run++) {
            struct trace_stream *stream = open_in(pipeline, space, 0);
            write_tnt(trace, "N");
            write_ip(trace, TIP, 0x2000);
            write_tnt(trace, "T");
            send(stream);
            assert_ok(pipeline_close(stream));
            cr_assert_str_eq(collect(pipeline).edges,
                             run ? "0x1000 0x1002 1\n0x1002 0x2000 1\n0x2000 0x2000 1\n"
                                 : "0x1000 0x1002 1\n");
            add_code(space, 0x2000, loop);
        }
        pipeline_destroy(pipeline);
        space_destroy(space);
    }
}

Test(pipeline, nothing_is_joined_across_lost_bytes)
{
    each_decoder (kind) {
        struct pipeline *pipeline = create((struct pipeline_options){kind});
        struct trace_stream *stream = open_in(pipeline, space_with(loop), 0);
        write_tnt(trace, "N");
        write_raw(trace, "\x2d");
        send(stream);
        assert_ok(pipeline_lose(stream));
        write_raw(trace, "\x00\x10");
        write_psb(trace, ISA_X86_64, 0x1000);
        write_tnt(trace, "T");
        send(stream);
        struct decoded decoded = collect(pipeline);
        cr_assert_str_eq(decoded.edges, "0x1000 0x1000 1\n0x1000 0x1002 1\n");
        cr_assert_eq(trace_losses_total(&decoded.losses), 1);
        pipeline_destroy(pipeline);
    }
}

Test(pipeline, counts_outlive_the_caches_of_many_spaces)
{
    struct pipeline *pipeline = create((struct pipeline_options){0});
    struct trace_stream *first = open_in(pipeline, space_with(late_loop), 0);
    send(first);
    for (int i = 0; i < 100; i++) {
        struct space *space = space_with(loop);
        struct trace_stream *stream = open_in(pipeline, space, 0);
        write_tnt(trace, "TT");
        send(stream);
        cr_assert_eq(pipeline_forget(pipeline, space), -ERROR_USAGE);
        assert_ok(pipeline_close(stream));
        if (i % 2) {
            assert_ok(pipeline_forget(pipeline, space));
            space_destroy(space);
        }
    }
    write_tnt(trace, "T");
    send(first);
    cr_assert_str_eq(collect(pipeline).edges, "0x1000 0x1000 200\n0x1001 0x1000 1\n");
    cr_assert_str_eq(collect(pipeline).edges, "");
    pipeline_destroy(pipeline);
}

Test(pipeline, a_tail_ends_with_the_return_into_nowhere)
{
    each_decoder (kind) {
        struct pipeline *pipeline = create((struct pipeline_options){kind, .keep_tails = true});
        struct trace_stream *stream = open_in(pipeline, space_with(late_loop), 42);
        write_tnt(trace, "TTN");
        write_ip(trace, TIP_PGD, 0x41414141);
        send(stream);
        assert_ok(pipeline_close(stream));
        collect(pipeline);
        struct edge tail[2];
        cr_assert_eq(pipeline_last_edges(pipeline, 43, tail, 2), 0);
        cr_assert_eq(pipeline_last_edges(pipeline, 0, tail, 2), 2);
        cr_assert(tail[0].kind == EDGE_NOT_TAKEN && tail[1].kind == EDGE_RETURN);
        cr_assert(tail[1].from.address == 0x1003 && tail[1].to.address == 0x41414141);
        pipeline_destroy(pipeline);
    }
}

/* Two threads, of which one loses bytes and the other calls exec. */
static void run_two_threads(struct pipeline *pipeline, struct space *space)
{
    struct space *after_exec = space_with(late_loop);
    struct trace_stream *first = open_in(pipeline, space, 1);
    write_tnt(trace, "TT");
    send(first);
    assert_ok(pipeline_lose(first));
    write_tnt(trace, "N");
    send(first);
    struct trace_stream *second = open_in(pipeline, space, 2);
    write_tnt(trace, "TN");
    write_ip(trace, TIP_PGD, 0x5000);
    send(second);
    assert_ok(pipeline_switch(second, after_exec));
    write_ip(trace, TIP_PGE, 0x1000);
    write_tnt(trace, "T");
    send(second);
    assert_ok(pipeline_close(first) ?: pipeline_close(second));
    assert_ok(pipeline_forget(pipeline, after_exec));
    space_destroy(after_exec);
}

static const char two_threads_edges[] = "0x1000 0x1000 3\n0x1000 0x1002 1\n0x1001 0x1000 1\n";

Test(pipeline, a_recording_gives_the_edges_and_the_map_of_its_run)
{
    each_decoder (kind) {
        struct space *space = space_with(loop);
        struct numbering *numbering;
        assert_ok(numbering_create(space, 0, &numbering));
        const char *folder = scratch(format("récording %d", kind));
        struct pipeline *pipeline =
            create((struct pipeline_options){kind, true, numbering, folder});
        run_two_threads(pipeline, space);
        size_t size = numbering_layout(numbering)->size, decoded_size;
        uint8_t *map = calloc(1, size);
        struct edge_set edges = {0};
        assert_ok(pipeline_collect(pipeline, map, &edges, NULL));
        cr_assert_str_eq(edges_as_text(&edges), two_threads_edges);
        assert_contains(shell(HWCOV " decode '%s'", folder).err, "did not finish");
        assert_ok(pipeline_save_recording(pipeline));

        struct outcome decoded = shell(HWCOV " decode --edges - --map map '%s'", folder);
        cr_assert_str_eq(decoded.out, two_threads_edges);
        assert_contains(decoded.err, "1 gap (lost bytes: 1)");
        cr_assert(memcmp(read_file(scratch("map"), &decoded_size), map, size) == 0 &&
                  decoded_size == size);
        cr_assert_str_eq(shell("find '%s' -perm /077", folder).out, "");
        free(map);
        edge_set_finish(&edges);
        pipeline_destroy(pipeline);
        numbering_destroy(numbering);
    }
}

#define SAMPLE SOURCE_ROOT "/tests/decoders/recording-v1"

Test(pipeline, a_recording_of_version_1_is_read)
{
    cr_assert_str_eq(shell(HWCOV " decode --edges - '" SAMPLE "'").out, two_threads_edges);
}

Test(pipeline, a_bad_recording_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"sed -i 's/\"version\": 1/\"version\": 9/' recording.json", "version 9"},
        {"sed -i 's/dump-0/..\\/dump-0/' recording.json", "bad file name"},
        {"sed -i 's/\"space\": 1/\"space\": 7/' recording.json", "bad space"},
        {"truncate -s 200 recording.json", "damaged at line"},
        {"truncate -s 1 dump-0.bin", "too short"},
        {"rm stream-1.pt", "stream-1.pt"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = shell(
            "rm -rf copy; cp -r '" SAMPLE "' copy; cd copy; %s; " HWCOV " decode .", cases[i][0]);
        cr_assert_eq(outcome.code, 1, "%s", cases[i][0]);
        assert_contains(outcome.err, cases[i][1]);
    }
}

Test(pipeline, an_earlier_recording_stays_until_the_next_is_whole)
{
    cr_assert_eq(shell("cp -r '" SAMPLE "' folder && chmod -R u+w folder").code, 0);
    struct space *space;
    assert_ok(space_create(&space));
    for (int saves = 0; saves < 2; saves++) {
        struct pipeline *pipeline;
        struct trace_stream *stream;
        assert_ok(pipeline_create(&(struct pipeline_options){.record_folder = scratch("folder")},
                                  &pipeline));
        assert_ok(pipeline_open(pipeline, &(struct trace_format){TRACE_PT}, space, 0, &stream));
        assert_ok(pipeline_feed(stream, (const uint8_t *)"new", 3));
        assert_ok(pipeline_close(stream));
        cr_assert_eq(shell("diff -r -x unfinished '" SAMPLE "' folder").code, 0);
        assert_ok(saves ? pipeline_save_recording(pipeline) : 0);
        pipeline_destroy(pipeline);
        cr_assert_eq(shell("diff -r '" SAMPLE "' folder").code, saves);
    }
    cr_assert_str_eq(shell("ls folder; cat folder/stream-0.pt").out,
                     "recording.json\nstream-0.pt\nnew");
    space_destroy(space);
}
