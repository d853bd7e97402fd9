/* Real recordings, with edges and packet counts from OpenCSD and libipt. */
#include <glob.h>
#include <string.h>

#include "base/text.h"
#include "config.h"
#include "tests/support/support.h"

static void for_each_case(const char *folder, void (*check)(const char *path))
{
    glob_t found;
    cr_assert_eq(glob(format("%s/*", recording_path(folder)), GLOB_ONLYDIR, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        check(found.gl_pathv[i]);
    globfree(&found);
}

static void assert_edges(const char *path, struct outcome outcome)
{
    cr_assert_eq(outcome.code, 0, "%s: %s", path, outcome.err);
    cr_assert(!strcmp(outcome.out, read_file(format("%s/edges.txt", path), NULL)),
              "%s: other edges", path);
    bool lacks_code = strstr(read_file(format("%s/case.ini", path), NULL), "missing_code = yes");
    cr_assert_eq(strstr(outcome.err, " gap") != NULL, lacks_code, "%s: %s", path, outcome.err);
}

static void check_tuned(const char *path)
{
    assert_edges(path, shell(HWCOV " decode --repeat 2 --edges - '%s'", path));
}

Test(recordings, tuned_decoder_gives_every_etm_case)
{
    for_each_case("etm", check_tuned);
}

#if HAVE_OPENCSD
static void check_reference(const char *path)
{
    struct outcome outcome = shell(HWCOV " decode --decoder reference --edges - '%s'", path);
    const char *name = text_base_name(path);
    const char *extension = !strcmp(name, "ete-cmpbr")      ? "FEAT_CMPBR"
                            : !strcmp(name, "ete-pauth-lr") ? "FEAT_PAuth_LR"
                                                            : NULL;
    if (extension && outcome.code == 1)
        assert_contains(outcome.err, format("does not know the %s", extension));
    else
        assert_edges(path, outcome);
}

Test(recordings, opencsd_gives_every_etm_case_or_names_what_it_lacks)
{
    for_each_case("etm", check_reference);
}
#endif

static void check_packets(const char *path)
{
    const char *expected = read_file(format("%s/packets.txt", path), NULL);
    struct outcome outcome = shell(HWCOV " decode --stats '%s/perf.data'", path);
    cr_assert_eq(outcome.code, 0, "%s: %s", path, outcome.err);
    cr_assert_str_eq(outcome.out, expected);
    cr_assert_str_eq(shell("cat '%s/perf.data' | " HWCOV " decode --stats -", path).out, expected);
}

Test(recordings, packet_counts_match_in_every_perf_case)
{
    for_each_case("perf", check_packets);
}

Test(recordings, missing_code_and_trace_are_named)
{
    assert_contains(shell(HWCOV " decode '%s'", recording_path("perf/etm-user/perf.data")).err,
                    "no code for /data/local/tmp/etm_test_loop");
    assert_contains(
        shell(HWCOV " decode '%s'", recording_path("perf/ete-no-payload/perf.data")).err,
        "6 AUX records announce 1535344 bytes");
}
