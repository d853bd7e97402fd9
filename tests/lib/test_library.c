/* The public library. */
#include <sys/wait.h>

#include "cli/cli.h"
#include "tests/support/support.h"

#define EXAMPLES BUILD_ROOT "/tests/lib/"
#define MAGIC BUILD_ROOT "/tests/programs/magic"
#define assert_done(call) cr_assert_eq(call, 0, "%s", hwcov_error_message())

Test(library, the_fuzzer_example_finds_a_crash)
{
    cr_assert_str_eq(shell(EXAMPLES "fuzz " MAGIC " @@ | head -c 3").out, "BUG");
    struct outcome refused = shell(EXAMPLES "fuzz ./absent");
    cr_assert_eq(refused.code, 1);
    assert_contains(refused.err, "./absent");
}

Test(library, the_decoder_example_reads_a_recording)
{
    struct outcome outcome = shell("echo BU | " HWCOV " run --record trace --edges ran -- " MAGIC
                                   " && test -s ran && " EXAMPLES "decode trace | cmp - ran");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
}

Test(library, decodes_bytes_fed_in_pieces_again_and_again)
{
    size_t size;
    const char *trace = read_file(recording_path("pt/unzip/trace.pt"), &size);
    struct hwcov_decoder_options options = {
        sizeof options, .pages = format("%s/pages", recording_path("pt/unzip"))};
    struct hwcov_decoder *decoder;
    assert_done(hwcov_decoder_create(&options, &decoder));
    for (size_t piece = 7; piece < size; piece *= 30) {
        const struct hwcov_coverage *coverage;
        for (size_t done = 0; done < size; done += piece)
            assert_done(hwcov_decoder_feed(decoder, trace + done, MIN(piece, size - done)));
        assert_done(hwcov_decoder_collect(decoder, &coverage));
        uint64_t total = 0;
        for (size_t i = 0; i < coverage->edge_count; i++)
            total += coverage->edges[i].count;
        cr_assert_eq(coverage->edge_count, 368);
        cr_assert_eq(total, 45999);
    }
    hwcov_decoder_destroy(decoder);
}

Test(library, gives_status_map_and_edges_of_a_run)
{
    struct hwcov_target_options options = {sizeof options, (const char *const[]){MAGIC, NULL},
                                           .flags = HWCOV_TARGET_EDGES};
    struct hwcov_target *target;
    const struct hwcov_run *run;
    assert_done(hwcov_target_create(&options, &target));
    assert_done(hwcov_target_run(target, "hang", 4, 20, &run));
    cr_assert(run->timed_out);
    assert_done(hwcov_target_run(target, "exit", 4, 0, &run));
    cr_assert_eq(WEXITSTATUS(run->status), 42);
    uint8_t balance = 0;
    for (size_t i = 0; i < run->coverage->map_size; i++)
        balance += run->coverage->map[i];
    for (size_t i = 0; i < run->coverage->edge_count; i++)
        balance -= run->coverage->edges[i].count;
    cr_assert_gt(run->coverage->edge_count, 0);
    cr_assert_eq(balance, 0);
    assert_contains(run->coverage->edges[0].from_module, "magic");
    hwcov_target_destroy(target);
}

Test(library, takes_options_of_other_versions)
{
    struct {
        struct hwcov_target_options known;
        uint64_t newer;
    } options = {{sizeof options, (const char *const[]){MAGIC, NULL}}, 1};
    struct hwcov_target *target;
    cr_assert_eq(hwcov_target_create(&options.known, &target), -HWCOV_ERROR_UNSUPPORTED);
    options.newer = 0;
    assert_done(hwcov_target_create(&options.known, &target));
    hwcov_target_destroy(target);
    options.known.size = offsetof(struct hwcov_target_options, environment);
    options.known.source = UINT32_MAX;
    assert_done(hwcov_target_create(&options.known, &target));
    hwcov_target_destroy(target);
}

Test(library, programs_of_the_first_release_still_work)
{
    const char *fields = shell(EXAMPLES "fields-0.1").out;
    assert_contains(fields, "target_options.unconfirmed_folder");
    cr_assert_str_eq(shell(EXAMPLES "fields").out, fields);
    cr_assert_str_eq(shell(EXAMPLES "fuzz-0.1 " MAGIC " @@ | head -c 3").out, "BUG");
    struct outcome outcome = shell("echo BU | " HWCOV " run --record trace --edges ran -- " MAGIC
                                   " && test -s ran && " EXAMPLES "decode-0.1 trace | cmp - ran");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    /* A program names the version of each symbol that it uses. */
    cr_assert_str_eq(
        shell("nm -Dj " BUILD_ROOT "/lib/libhwcov.so | sed -n 's/@@HWCOV_0.1$//p' | sort").out,
        shell("grep -o 'hwcov_[a-z_]*(' " SOURCE_ROOT
              "/tests/lib/release-0.1/hwcov.h | tr -d '(' | sort -u")
            .out);
}

Test(library, edges_of_two_modules_at_one_address_share_a_line)
{
    const struct hwcov_edge edges[] = {
        {0x20, 0x22, 1}, {0x20, 0x30, 1, "a"}, {0x20, 0x30, 6, "b"}, {0x100, 0xab, 1ULL << 32}};
    struct hwcov_coverage coverage = {.edges = edges, .edge_count = COUNT_OF(edges)};
    assert_ok(cli_write_coverage(&coverage, scratch("edges"), NULL));
    cr_assert_str_eq(read_file(scratch("edges"), NULL),
                     "0x20 0x22 1\n0x20 0x30 7\n0x100 0xab 4294967296\n");
}

Test(library, links_statically_through_pkg_config)
{
    /* Only the archive is in this folder, so the linker cannot take the shared library. */
    struct outcome outcome = shell(
        "cp " BUILD_ROOT "/lib/libhwcov.a . && " LINK_COMMAND " -I" SOURCE_ROOT
        "/include -L. " SOURCE_ROOT "/examples/decode.c "
        "$(pkg-config --static --libs " BUILD_ROOT "/meson-private/hwcov.pc) && ./a.out absent");
    cr_assert_eq(outcome.code, 1);
    assert_contains(outcome.err, "absent");
}

Test(library, exports_its_header_and_nothing_else)
{
    const char *declared =
        shell("grep -o 'hwcov_[a-z_]*(' " SOURCE_ROOT "/include/hwcov.h | tr -d '(' | sort -u").out;
    assert_contains(declared, "hwcov_version\n");
    /* Every defined symbol of any type, but for the names of the versions themselves. */
    cr_assert_str_eq(shell("nm -Dj --defined-only " BUILD_ROOT "/lib/libhwcov.so | "
                           "sed -E '/^HWCOV_[0-9.]+$/d; s/@@HWCOV_[0-9.]+$//; t; s/$/ unversioned/'"
                           " | sort")
                         .out,
                     declared);
    cr_assert_str_eq(
        shell("nm -gj --defined-only " BUILD_ROOT "/lib/libhwcov.a | grep -v ^___asan_ | sort").out,
        declared);
}

Test(library, serves_a_host_with_threads_signals_and_children_of_its_own)
{
    static const char *const habits[] = {"plain", "reaps", "ignores", "closes"};
    for (size_t i = 0; i < COUNT_OF(habits); i++) {
        struct outcome outcome = shell(EXAMPLES "host %s " MAGIC, habits[i]);
        cr_expect_eq(outcome.code, 0, "%s: %s", habits[i], outcome.err);
        cr_expect_str_empty(format("%s%s", outcome.out, outcome.err));
    }
}
