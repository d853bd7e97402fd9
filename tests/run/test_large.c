/* Programs whose branches do not fit the map. A small map makes readelf one. The judge is its list
 * of edges. */
#include "tests/run/oracle.h"

#define SMALL "--map-size 4096 "
#define READELF " -- readelf "

static void set_up(void)
{
    setenv("XDG_CACHE_HOME", scratch("cache"), true);
}

TestSuite(large, .init = set_up);

static const char *succeed(const char *command)
{
    struct outcome outcome = shell("%s", command);
    cr_assert_eq(outcome.code, 0, "%s: code %d: %s", command, outcome.code, outcome.err);
    return outcome.err;
}

static size_t count_slots(const char *name)
{
    size_t size, count = 0;
    const char *map = read_file(scratch(name), &size);
    for (size_t i = 0; i < size; i++)
        count += map[i] != 0;
    return count;
}

Test(large, edges_that_run_do_not_share_slots)
{
    const char *messages =
        succeed(HWCOV " run " SMALL "--map small --edges edges" READELF "-a " PROGRAMS "phases");
    cr_expect_str_empty(messages);
    size_t edges = atol(shell("awk '$3 %% 256' edges | wc -l").out), slots = count_slots("small");
    cr_assert_gt(edges, 1000);
    cr_expect(slots <= edges && slots * 100 > edges * 99, "%zu slots, %zu edges", slots, edges);
}

Test(large, every_source_gives_one_map_whatever_the_cache)
{
    static const char *const starts[] = {
        HWCOV " run --source soft",
        HWCOV " run --source soft-pt",
        "rm -r cache; " HWCOV " run --source soft-pt --edges edges",
        "for f in cache/hwcov/*; do head -c 999 /bin/sh >$f; done; " HWCOV " run --source soft",
        "XDG_CACHE_HOME=$PWD/edges " HWCOV " run --source soft",
    };
    const char *messages = NULL;
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        messages = succeed(format("%s " SMALL "--map %zu" READELF "-a /bin/true", starts[i], i));
        succeed(format("cmp 0 %zu", i));
    }
    assert_contains(messages, "XDG_CACHE_HOME");
}

/* Each of them finds edges that the others have not seen yet. */
Test(large, processes_that_start_together_agree_with_later_ones)
{
    succeed("map() { " HWCOV " run " SMALL "--map $1$2" READELF "-$2 /bin/true >out$2; }\n"
            "for part in h l S s d r V n; do map first $part & done; wait\n"
            "for part in n V r d s S l h; do map later $part && cmp first$part later$part || exit; "
            "done");
}

Test(large, a_recording_keeps_the_slots_of_its_run)
{
    succeed(HWCOV " run " SMALL READELF "-rsd /bin/true");
    succeed(HWCOV " run " SMALL "--record recording --map run" READELF "-a /bin/true");
    succeed("rm -r cache; " HWCOV " decode --map decoded recording && cmp run decoded");
}

Test(large, afl_showmap_gives_the_same_slots_in_any_order)
{
    require_program("afl-showmap");
    succeed("mkdir in; cp /bin/true in/a; cp /bin/cat in/b; head -c 99 /bin/cat >in/c\n"
            "show() { afl-showmap -r -t 60000 \"$@\" -- " HWCOV " afl " SMALL READELF
            "-a $file; }\n"
            "file=@@; show -i in -o first && mv in/a in/z && show -i in -o second &&\n"
            "cmp first/a second/z && cmp first/b second/b && cmp first/c second/c");
}
