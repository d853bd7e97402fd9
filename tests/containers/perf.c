#include <elf.h>
#include <string.h>

#include "config.h"
#include "decoders/containers/perf/file.h"
#include "decoders/perf_abi.h"
#include "tests/containers/perf_writer.h"

#define DECODE "HOME=$PWD " HWCOV " decode --edges - perf.data"
#define BASE 0x400000
#define ENTRY (BASE + TEXT_OFFSET)
/* Programs "a" and "b" both start with a conditional branch, but to different places. */
#define A_EDGE(count) "0x402000 0x402008 " #count "\n"
#define B_EDGE(count) "0x402000 0x40200c " #count "\n"

static struct perf_writer writer = {.pid = 100, .time = 1000};

static void expect_with(const char *options, int code, const char *edges, const char *message)
{
    save_perf_data(&writer);
    struct outcome outcome = shell(DECODE " %s", options);
    cr_assert_eq(outcome.code, code, "%s", outcome.err);
    cr_assert_str_eq(outcome.out, edges, "%s%s", outcome.out, outcome.err);
    assert_contains(outcome.err, message);
}

static void expect(const char *edges)
{
    expect_with("--strict --sysroot root --repeat 2", 0, edges, "edge");
    if (HAVE_LIBIPT && HAVE_OPENCSD)
        expect_with("--strict --sysroot root --decoder reference", 0, edges, "edge");
}

static void start_pt(bool is_snapshot)
{
    /* jz; then system calls. */
    uint8_t code[] = {0x74, 6, 0x0f, 5, 0x0f, 5, 0x0f, 5, 0x0f, 5, 0x0f, 5, 0x0f, 5};
    write_program("root/bin/a", EM_X86_64, 0xaa, code, sizeof(code));
    code[1] = 10;
    write_program("root/bin/b", EM_X86_64, 0xbb, code, sizeof(code));
    write_pt_info(&writer, is_snapshot);
}

/* A PSB+, with the time unless it is 0. */
static byte_list pt_sync(uint64_t tsc)
{
    byte_list trace = {0};
    for (int i = 0; i < 8; i++)
        put(&trace, 0x02, 0x82);
    if (tsc) {
        put(&trace, 0x19, tsc, tsc >> 8, tsc >> 16, 0, 0, 0, 0);
        put(&trace, 0x02, 0x73, 0, 0, 0, 0, 0); /* TMA */
    }
    put(&trace, 0x02, 0x03, 0x20, 0x00, 0x99, 0x01, 0x02, 0x23); /* CBR, 64-bit, PSBEND */
    return trace;
}

/* TIP.PGE at the entry, a taken branch, and TIP.PGD. */
static void put_pt_run(byte_list *trace)
{
    put(trace, 0x51, ENTRY & 0xff, ENTRY >> 8 & 0xff, ENTRY >> 16, 0, 0x06, 0x01);
}

static byte_list pt_run(void)
{
    byte_list trace = pt_sync(0);
    put_pt_run(&trace);
    return trace;
}

static void write_pt_run(void)
{
    byte_list trace = pt_run();
    write_trace(&writer, &trace, 0);
}

static void write_simple_pt(uint8_t id)
{
    start_pt(false);
    write_mapping(&writer, "/bin/a", BASE, id);
    write_pt_run();
}

static void become(uint32_t pid, uint32_t cpu, uint64_t time)
{
    writer.pid = pid;
    writer.cpu = cpu;
    writer.time = time;
}

Test(perf, code_is_found_by_path_and_then_by_name)
{
    write_simple_pt(0);
    write_build_id(&writer, "/bin/a", 0xaa);
    expect(A_EDGE(1));
    expect_with("--sysroot root/bin", 0, A_EDGE(1), "1 edge");
    expect_with("--image root/bin/b@0x400000", 0, B_EDGE(1), "1 edge");
    expect_with("", 0, "", "no code for /bin/a: not found");
}

Test(perf, code_is_found_in_the_cache_that_perf_keeps)
{
    require_program("perf");
    write_simple_pt(0xaa);
    /* perf reads build ids from sections, so it files a real program, and ours takes its place. */
    struct outcome filed = shell(
        "HOME=$PWD perf buildid-cache --add " HWCOV " && cd .debug/.build-id && "
        "cp --remove-destination ../../root/bin/a */*/elf && mv */* ../link && mkdir -p aa && "
        "mv ../link aa/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa");
    cr_assert_eq(filed.code, 0, "%s", filed.err);
    expect_with("--strict", 0, A_EDGE(1), "1 edge");
}

Test(perf, a_build_id_mismatch_is_an_error)
{
    write_simple_pt(0);
    write_build_id(&writer, "/bin/a", 0xcc);
    expect_with("--sysroot root", 1, "", "build-id mismatch: root/bin/a has aaaa");
    write_program("root/a", EM_X86_64, 0xcc, (const uint8_t[]){0x74, 6, 0, 0, 0, 0, 0, 0, 0x0f, 5},
                  10);
    expect(A_EDGE(1));
}

Test(perf, the_pipe_layout_has_build_ids_as_records)
{
    writer.is_pipe = true;
    write_simple_pt(0);
    expect(A_EDGE(1));
    write_build_id(&writer, "/bin/a", 0xcc);
    expect_with("--sysroot root", 1, "", "build-id mismatch");
}

Test(perf, records_may_be_compressed)
{
    start_pt(false);
    for (uint32_t i = 0; i < 2; i++) {
        size_t start = writer.records.count;
        become(100 + i, i, 1000);
        write_mapping(&writer, i ? "/bin/b" : "/bin/a", BASE, 0);
        compress_records(&writer, start, i ? PERF_TOOL_COMPRESSED2 : PERF_TOOL_COMPRESSED);
        write_pt_run();
    }
    expect(A_EDGE(1) B_EDGE(1));
}

Test(perf, a_large_file_is_decoded_on_several_threads)
{
    start_pt(false);
    byte_list trace = {0};
    for (int period = 0; period < 100; period++) {
        byte_list sync = pt_sync(0);
        vec_each (byte, &sync)
            put(&trace, *byte);
        for (int run = 0; run < 500; run++)
            put_pt_run(&trace);
    }
    for (uint32_t i = 0; i < 20; i++) {
        become(100 + i % 2, i % 2, 1000 + i);
        if (i < 2)
            write_mapping(&writer, i ? "/bin/b" : "/bin/a", BASE, 0);
        write_trace(&writer, &trace, 0);
    }
    expect_with("--strict --sysroot root -j 3 --repeat 2", 0, A_EDGE(500000) B_EDGE(500000),
                "edge");
}

Test(perf, a_packet_may_run_on_into_the_next_record)
{
    writer.cpu = NO_CPU;
    start_pt(false);
    write_mapping(&writer, "/bin/a", BASE, 0);
    byte_list trace = pt_run();
    write_trace(&writer, &(byte_list){trace.items, trace.count - 5}, 0);
    write_trace(&writer, &(byte_list){trace.items + trace.count - 5, 5}, 0);
    expect(A_EDGE(1));
}

Test(perf, lost_bytes_are_gaps)
{
    write_simple_pt(0);
    byte_list trace = pt_run(), unsynced = {0};
    put_pt_run(&unsynced);
    write_trace(&writer, &trace, PERF_AUX_FLAG_TRUNCATED);
    write_trace(&writer, &unsynced, 0);
    write_pt_run();
    writer.offsets[0] += 4096;
    write_trace(&writer, &unsynced, 0);
    expect_with("--sysroot root", 0, A_EDGE(3), "2 gaps (lost bytes: 2)");
}

Test(perf, snapshots_that_overlap_count_once)
{
    start_pt(true);
    write_mapping(&writer, "/bin/a", BASE, 0);
    byte_list trace = pt_run();
    write_auxtrace(&writer, &trace);
    put_pt_run(&trace);
    writer.offsets[0] = 0;
    write_auxtrace(&writer, &trace);
    expect(A_EDGE(2));
}

static void write_switch(uint32_t pid, uint64_t time)
{
    become(writer.pid, 0, time - 1);
    write_record(&writer, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, NULL, 0);
    become(pid, 0, time);
    write_record(&writer, PERF_RECORD_SWITCH, 0, NULL, 0);
}

/* A parent forks, and the child runs first the same program and then another at the same address.
 * All is in one AUX record, and only MTC packets tell the time. */
static void write_tasks_on_one_cpu(void)
{
    const struct {
        uint32_t pid, parent, tid, parent_tid;
        uint64_t time;
    } fork = {200, 100, 200, 100, 2500};
    const struct {
        uint32_t pid, tid;
        char name[8];
    } exec = {200, 200, "b"};
    start_pt(false);
    write_mapping(&writer, "/bin/a", BASE, 0);
    write_switch(100, 1500);
    writer.time = fork.time;
    write_record(&writer, PERF_RECORD_FORK, 0, &fork, sizeof(fork));
    write_switch(200, 3000);
    writer.time = 5000;
    write_record(&writer, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &exec, sizeof(exec));
    write_mapping(&writer, "/bin/b", BASE, 0);
    write_switch(100, 6500);
    write_switch(200, 8000);
    byte_list trace = pt_sync(2000);
    for (uint8_t period = 2; period <= 10; period += 2) {
        put_pt_run(&trace);
        put(&trace, 0x59, period - 1, 0x59, period);
    }
    writer.time = 12000;
    write_trace(&writer, &trace, 0);
}

Test(perf, tasks_on_one_cpu_are_told_apart_by_time)
{
    write_tasks_on_one_cpu();
    expect(A_EDGE(3) B_EDGE(2));
}

Test(perf, perf_itself_tells_those_tasks_apart_the_same_way)
{
    require_program("perf");
    write_tasks_on_one_cpu();
    save_perf_data(&writer);
    struct outcome script = shell("HOME=$PWD perf script -f --symfs root --itrace=b | "
                                  "sed -n 's/.* 402000 .*=> *\\([0-9a-f]*\\).*/\\1/p' | xargs");
    cr_assert_str_eq(script.out, "402008 402008 40200c 402008 40200c\n", "%s%s", script.out,
                     script.err);
}

Test(perf, a_library_may_take_the_place_of_another)
{
    writer.cpu = NO_CPU;
    write_simple_pt(0);
    writer.time += 10;
    write_mapping(&writer, "/bin/b", BASE, 0);
    write_pt_run();
    expect(A_EDGE(1) B_EDGE(1));
}

Test(perf, records_count_by_time_and_not_by_their_place)
{
    start_pt(false);
    become(100, 0, 2000);
    write_mapping(&writer, "/bin/b", BASE, 0);
    become(100, 1, 1000);
    write_mapping(&writer, "/bin/a", BASE, 0);
    byte_list trace = pt_run();
    write_auxtrace(&writer, &trace);
    expect(B_EDGE(1));
}

Test(perf, a_cut_file_gives_what_it_has_and_the_offset)
{
    enum {
        FEATURE_TABLE_SIZE = 16,
        AUXTRACE_SIZE = 48 + 32,
    };
    write_simple_pt(0);
    write_pt_run();
    save_perf_data(&writer);
    size_t whole;
    read_file(scratch("perf.data"), &whole);
    struct outcome outcome = shell("truncate -s -30 perf.data; " DECODE " --sysroot root");
    cr_assert_eq(outcome.code, 1);
    cr_assert_str_eq(outcome.out, A_EDGE(1));
    size_t offset = whole - FEATURE_TABLE_SIZE - AUXTRACE_SIZE;
    assert_contains(outcome.err,
                    format("perf.data, offset %zu (%#zx): the file is cut", offset, offset));
    for (int size = 760; size > 0; size -= 23) {
        outcome = shell("truncate -s %d perf.data; " DECODE " --format perf", size);
        cr_assert_eq(outcome.code, 1);
        assert_contains(outcome.err, "perf.data, offset ");
    }
}

Test(perf, a_file_without_a_trace_says_how_to_record_one)
{
    write_mapping(&writer, "/bin/a", BASE, 0);
    expect_with("", 1, "", "record with -e intel_pt//");
}

Test(perf, ways_of_recording_that_give_no_edges_are_named)
{
    start_pt(false);
    writer.sample_type = PERF_SAMPLE_AUX;
    expect_with("", 1, "", "record without --aux-sample");
    writer.sample_type = 0;
    writer.config = 1ULL << 55;
    expect_with("", 1, "", "record without notnt");
    writer.config = 1ULL << 13;
    expect_with("", 0, "", "record without branch=0");
}

Test(perf, a_kcore_folder_has_the_code_of_the_kernel)
{
    start_pt(false);
    byte_list trace = pt_sync(0);
    put(&trace, 0x51, TEXT_OFFSET & 0xff, TEXT_OFFSET >> 8, 0, 0, 0x06, 0x01);
    write_trace(&writer, &trace, 0);
    save_perf_data(&writer);
    struct outcome outcome =
        shell("mkdir -p folder/kcore_dir && mv perf.data folder/data && "
              "mv root/bin/a folder/kcore_dir/kcore && " HWCOV " decode --strict --edges - folder");
    cr_assert_str_eq(outcome.out, "0x2000 0x2008 1\n", "%s", outcome.err);
    outcome = shell("echo >folder/kcore_dir/kcore; " HWCOV " decode folder");
    cr_assert_eq(outcome.code, 1);
    assert_contains(outcome.err, "kcore is no ELF core file");
}

Test(perf, a_crowd_of_processes_is_spread_over_several_layouts)
{
    start_pt(false);
    for (uint32_t pid = 1000; pid < 10000; pid++) {
        writer.pid = pid;
        write_mapping(&writer, "/bin/b", (uint64_t)pid << 24, 0);
    }
    writer.pid = 100;
    write_mapping(&writer, "/bin/a", BASE, 0);
    write_pt_run();
    expect_with("--strict --sysroot root", 0, A_EDGE(1), "1 edge");
}

Test(perf, a_compression_bomb_is_refused)
{
    enum {
        BLOCKS = 15000 /* of 128 KiB */
    };
    write_simple_pt(0);
    byte_list bomb = {0};
    put(&bomb, 0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x38); /* a frame of unknown size */
    for (int i = 0; i < BLOCKS; i++)
        put(&bomb, 0x02, 0x00, 0x10, 0x08); /* one byte, repeated */
    write_record(&writer, PERF_TOOL_COMPRESSED, 0, bomb.items, bomb.count);
    expect_with("--sysroot root", 1, A_EDGE(1), "or 2048 times its size");
}

static void start_etm(bool is_ete)
{
    write_program("root/bin/a", EM_AARCH64, 0xaa, (const uint32_t[]){A64_B_EQ(2)}, 4);
    write_program("root/bin/b", EM_AARCH64, 0xbb, (const uint32_t[]){A64_B_EQ(3)}, 4);
    write_etm_info(&writer, is_ete);
    write_mapping(&writer, "/bin/a", BASE, 0xaa);
}

static byte_list etm_run(uint8_t trace_id)
{
    struct etm_writer etm = {0};
    byte_list frames = {0};
    write_sync(&etm, ENTRY, AARCH64_CONTEXT);
    write_atoms(&etm, "E");
    write_frames(&frames, trace_id, &etm.bytes);
    return trace_id ? frames : etm.bytes;
}

Test(perf, etm_pieces_are_framed_or_raw)
{
    start_etm(false);
    byte_list framed = etm_run(0x10), other = etm_run(0x12), raw = etm_run(0);
    put_bytes(&framed, other.items, other.count);
    write_trace(&writer, &framed, 0);
    writer.cpu = 1;
    write_trace(&writer, &raw, AUX_FLAG_CORESIGHT_RAW);
    expect(A_EDGE(3));
    expect_with("--sysroot root --trace-id 0x10", 0, A_EDGE(1), "1 edge");
}

Test(perf, the_padding_of_trbe_is_no_piece)
{
    start_etm(true);
    byte_list raw = etm_run(0), buffer = {0};
    for (int i = 0; i < 2; i++) {
        write_aux(&writer, buffer.count, raw.count, AUX_FLAG_CORESIGHT_RAW);
        put_bytes(&buffer, raw.items, raw.count);
        while (buffer.count % 61)
            put(&buffer, 0x70);
    }
    write_auxtrace(&writer, &buffer);
    expect(A_EDGE(2));
    cr_assert_str_eq(shell(HWCOV " decode --stats perf.data | cut -d' ' -f2").out,
                     "offset=0\noffset=61\n");
}

Test(perf, ete_snapshots_from_an_etr_have_frames)
{
    start_etm(true);
    byte_list framed = etm_run(0x10);
    write_trace(&writer, &framed, PERF_AUX_FLAG_OVERWRITE);
    expect(A_EDGE(1));
}

Test(perf, the_kernel_may_hand_out_trace_ids)
{
    start_etm(false);
    const uint64_t trace_id = 5;
    write_record(&writer, RECORD_HARDWARE_ID, 0, &trace_id, sizeof(trace_id));
    byte_list raw = etm_run(0);
    write_trace(&writer, &raw, AUX_FLAG_CORESIGHT_RAW);
    expect_with("--sysroot root --stats", 0, A_EDGE(1), "trace_id=0x5 async=1 atoms=1 ");
}

Test(perf, etm_tasks_are_told_apart_by_context_id)
{
    enum {
        HAS_CONTEXT_ID = 0x80
    };
    start_etm(false);
    writer.pid = 200;
    write_mapping(&writer, "/bin/b", BASE, 0xbb);
    struct etm_writer etm = {0};
    write_sync(&etm, ENTRY, AARCH64_CONTEXT);
    for (int i = 0; i < 3; i++) {
        put(&etm.bytes, TRACE_ON);
        write_address_with_context(&etm, ENTRY, AARCH64_CONTEXT | HAS_CONTEXT_ID);
        put(&etm.bytes, i == 1 ? 200 : 100, 0, 0, 0, ATOM_E);
    }
    write_trace(&writer, &etm.bytes, AUX_FLAG_CORESIGHT_RAW);
    expect(A_EDGE(2) B_EDGE(1));
}

Test(perf, simpleperf_compresses_the_trace_too)
{
    start_etm(false);
    byte_list frames = etm_run(0x10), packed = zstd_compress(frames.items, frames.count);
    write_aux(&writer, 0, frames.count, 0);
    compress_records(&writer, 0, PERF_TOOL_COMPRESSED);
    write_auxtrace(&writer, &packed);
    expect(A_EDGE(1));
}
