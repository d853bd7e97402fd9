/* Which edges count, where runs start and end, and recordings. */
#include "config.h"
#include "tests/run/serving.h"

#define LINKED PROGRAMS "linked"
#define PHASES PROGRAMS "phases"
#define PLUGINS PROGRAMS "plugins ab"

static struct range chosen;

static bool in_executable(struct place place)
{
    return place.role == ROLE_EXECUTABLE;
}

static bool outside_executable(struct place place)
{
    return !in_executable(place);
}

static bool in_chosen(struct place place)
{
    return range_holds(chosen, place.offset);
}

static bool outside_chosen(struct place place)
{
    return !in_chosen(place);
}

static void choose_phases(const char *first, const char *last)
{
    chosen = (struct range){symbol_address(PHASES, first), symbol_address(PHASES, last)};
}

static struct outcome assert_selects(const char *options, const char *command,
                                     bool (*is_kept)(struct place))
{
    decision_list wanted = decisions_within(observe_stepped(command).decisions, is_kept);
    cr_assert_gt(wanted.count, 0);
    struct observation soft = observe_hwcov(format("--source soft %s", options), command);
    assert_same_decisions(soft.decisions, wanted, "soft");
    struct observation packets = observe_hwcov(format("--source soft-pt %s", options), command);
    assert_same_decisions(packets.decisions, wanted, "soft-pt");
    assert_same_outcome(packets.outcome, soft.outcome, "soft-pt");
    return soft.outcome;
}

Test(scope, modules)
{
    assert_selects("--module 'liblinked*'", LINKED, outside_executable);
    assert_selects("--module linked", LINKED, in_executable);
    assert_selects("--exclude 'liblinked*'", LINKED, in_executable);
}

Test(scope, modules_loaded_late)
{
    assert_selects("--module 'libplugin-*'", PLUGINS, outside_executable);
    assert_selects("--exclude 'libplugin-*'", PLUGINS, in_executable);
}

Test(scope, ranges)
{
    choose_phases("second", "third");
    assert_selects("--range second-third", PHASES, in_chosen);
    assert_selects(format("--range %#lx-%#lX", chosen.start, chosen.end), PHASES, in_chosen);
    assert_selects(format("--range phases+%#lx-phases:third", chosen.start), PHASES, in_chosen);
    assert_selects("--exclude second-third", PHASES, outside_chosen);
}

Test(scope, the_c_library_can_be_chosen)
{
    decision_list soft = observe_hwcov("--source soft --module 'libc.so*'", PHASES).decisions;
    cr_assert_gt(soft.count, 100);
    cr_assert_eq(decisions_within(soft, in_executable).count, 0);
}

Test(entry, runs_start_and_end_there)
{
    choose_phases("second", "third");
    struct outcome outcome = assert_selects("--entry second --exit third", PHASES, in_chosen);
    assert_same_outcome(outcome, (struct outcome){0, "first 16\nsecond 19\n"}, "run");
}

static void check_served_phases(const char *source)
{
    struct afl_client client;
    serve(&client, format("--source %s --entry second --exit phases:third -- " PHASES, source));
    cr_assert_eq(serve_input(&client, ""), 0);
    cr_assert_eq(serve_input(&client, ""), 0);
    afl_client_finish(&client, SIGTERM);
    cr_assert_str_eq(read_file(scratch("served.out"), NULL), "first 16\nsecond 19\nsecond 19\n");
}

Test(entry, what_comes_before_runs_once)
{
    check_served_phases("soft");
    check_served_phases("soft-pt");
    check_served_phases("none");
}

Test(entry, in_a_library)
{
    struct outcome native = run_under("", LINKED);
    assert_same_outcome(observe_hwcov("--entry library_apply", LINKED).outcome, native, "entry");
    struct observation cut = observe_hwcov("--exit liblinked.so:library_signals", LINKED);
    assert_same_outcome(cut.outcome, (struct outcome){0, "15\n"}, "exit");
}

static void check_recording(const char *options, const char *command)
{
    shell("rm -rf recording moved");
    struct observation run =
        observe_hwcov(format("--source soft-pt --record recording --map map %s", options), command);
    cr_assert_gt(run.decisions.count, 0);
    struct outcome decoded =
        shell("mv recording moved && " HWCOV
              " decode --strict --edges again --map map-again moved && cmp edges again");
    cr_assert_eq(decoded.code, 0, "%s%s", decoded.out, decoded.err);
    size_t size;
    const char *map = read_file(scratch("map-again"), &size);
    assert_same_map((const uint8_t *)map, size, "map", "decode");
    if (HAVE_LIBIPT) {
        decoded = shell(HWCOV " decode --strict --decoder reference --edges - moved | cmp edges -");
        cr_assert_eq(decoded.code, 0, "%s%s", decoded.out, decoded.err);
    }
}

Test(record, decodes_to_the_same_edges_and_map)
{
    check_recording("", LINKED);
    check_recording("--pt-return-compression --pt-timing --pt-interrupts 5", PROGRAMS "branches");
    check_recording("--module 'liblinked*'", LINKED);
}

Test(record, threads_processes_and_plugins)
{
    check_recording("", PROGRAMS "threads");
    check_recording("", PROGRAMS "processes fork-exec");
    check_recording("", PLUGINS);
}

Test(record, needs_no_copy_of_the_program)
{
    shell("cp " PROGRAMS "branches 'my prögram'");
    observe_hwcov("--source soft-pt --record 'my recording'", "'./my prögram'");
    struct outcome decoded =
        shell("rm 'my prögram' && " HWCOV " decode --edges - 'my recording' | cmp edges -");
    cr_assert_eq(decoded.code, 0, "%s%s", decoded.out, decoded.err);
}

static void check_overflows(const char *decoder, decision_list all)
{
    struct observation lossy = observe_hwcov(
        format("--source soft-pt --pt-overflows 50 --decoder %s", decoder), PROGRAMS "branches");
    cr_assert_eq(lossy.outcome.code, 7);
    cr_assert(strstr(lossy.outcome.err, "overflow"), "the loss is not reported: %s",
              lossy.outcome.err);
    cr_assert_gt(lossy.decisions.count, all.count / 2);
    vec_each (seen, &lossy.decisions) {
        bool happened = false;
        vec_each (real, &all)
            happened |= real->from.offset == seen->from.offset &&
                        real->to.offset == seen->to.offset && real->count >= seen->count;
        cr_assert(happened, "invented: %#lx %#lx %lu", seen->from.offset, seen->to.offset,
                  seen->count);
    }
}

Test(overflows, are_reported_and_invent_no_edge)
{
    decision_list all = observe_stepped(PROGRAMS "branches").decisions;
    check_overflows("tuned", all);
    if (HAVE_LIBIPT)
        check_overflows("reference", all);
}

Test(map, adds_up_to_the_edges)
{
    struct observation run = observe_hwcov("--source soft", PROGRAMS "phases");
    run_under(HWCOV " run --source soft --map map --", PROGRAMS "phases");
    size_t size;
    const uint8_t *map = (const uint8_t *)read_file(scratch("map"), &size);
    uint64_t in_map = 0, in_edges = 0;
    for (size_t slot = 4; slot < size; slot++)
        in_map += map[slot];
    vec_each (decision, &run.decisions)
        in_edges += decision->count;
    cr_assert_eq(in_map, in_edges);
}

Test(map, folds_past_its_size_and_says_so)
{
    const char *command = "readelf -a " PHASES;
    struct outcome soft =
        run_under(HWCOV " run --source soft --map-size 1024 --map soft --", command);
    assert_contains(soft.err, "fold");
    run_under(HWCOV " run --source soft-pt --map-size 0x400 --map packets --", command);
    size_t size;
    const char *map = read_file(scratch("packets"), &size);
    cr_assert_leq(size, 1024);
    assert_same_map((const uint8_t *)map, size, "soft", "soft-pt");
}
