/* The real afl-fuzz, with its dictionary off. Limits are in executions, so load changes nothing. */
#include <signal.h>

#include "config.h"
#include "tests/probes/rows.h"

#define SEED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuv"

static bool finds_crash(const char *seed, const char *options, const char *arguments,
                        unsigned executions)
{
    require_program("afl-fuzz");
    struct outcome outcome = shell(
        "rm -rf out; mkdir -p in; printf %s >in/seed; "
        "AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_NO_AFFINITY=1 AFL_NO_UI=1 "
        "AFL_NO_AUTODICT=1 AFL_BENCH_UNTIL_CRASH=1 AFL_DISABLE_TRIM=1 "
        "afl-fuzz -i in -o out -s 1 -t 5000 -E %u %s -- " HWCOV " afl %s",
        seed, executions, options, arguments);
    cr_assert_eq(outcome.code, 0, "%s%s", outcome.out, outcome.err);
    /* Only the abort behind the puzzle counts, and it must happen without hwcov too. */
    return shell("ulimit -c 0; cp \"$(ls out/default/crashes/id* | head -n 1)\" crash && "
                 "$(echo '%s' | sed 's/@@/crash/') <crash",
                 strstr(arguments, "-- ") + 3)
               .code == 128 + SIGABRT;
}

static void solve_puzzle(const char *way, const char *program, const char *name)
{
    cr_assert(finds_crash(SEED, "-c 0", format("%s -- %s %s @@", way, program, name), 1000000),
              "%s %s", program, name);
}

static void solve_puzzles(const char *way, const char *program, const char *static_program)
{
    static const char *const puzzles[] = {
        "chained",  "big-endian", "switch",      "memcmp",     "inlined",     "strcmp",
        "checksum", "floats",     "strncasecmp", "own-strcmp", "overlapping", "merged",
    };
    for (size_t i = 0; i < COUNT_OF(puzzles); i++)
        solve_puzzle(way, program, puzzles[i]);
    solve_puzzle(way, static_program, "strcmp");
}

Test(solving, puzzles_by_translator)
{
    solve_puzzles("--source soft", SUBJECTS "puzzles", SUBJECTS "puzzles-static");
}

Test(slow_solving, puzzles_by_traps)
{
    solve_puzzles("--probes traps", SUBJECTS "puzzles", SUBJECTS "puzzles-static");
}

static void solve_wide(const char *program, const char *name)
{
    cr_expect(finds_crash(SEED "wxyz0123456789.,:-+=/_zyxwvutsrqponmlk", "-c 0",
                          format("-- %s %s @@", program, name), 200000),
              "%s %s", program, name);
}

#define SOLVES(name, level)                                  \
    Test(wide, name##_at_O##level)                           \
    {                                                        \
        solve_wide(SUBJECTS "wide-puzzles-O" #level, #name); \
    }

SOLVES(memory_32, 2);
SOLVES(memory_70, 2);
SOLVES(long_string, 2);
SOLVES(digest, 2);
SOLVES(vectors, 2);
SOLVES(equal_128, 0);
SOLVES(equal_128, 2);
SOLVES(ordered_128, 0);
SOLVES(ordered_128, 2);
SOLVES(line, 0);
SOLVES(line, 2);
SOLVES(long_line, 2);
SOLVES(whole_string, 0);
SOLVES(two_strings, 2);
SOLVES(promoted, 0);
SOLVES(promoted, 2);
SOLVES(merged, 0);
SOLVES(merged_differences, 0);
SOLVES(far_apart, 2);

Test(solving, a_maze_by_ijon)
{
    shell("echo 'step, ijon_set, position, 4' >notes");
    cr_assert(finds_crash(SEED, "", "--ijon notes -- " SUBJECTS "maze", 20000000));
}

#if HAVE_I386_LIBC
#define I386 PROGRAMS "i386/"

/* The old build has no fcomi, and takes each outcome from the status word. */
Test(i386, floats_of_the_x87)
{
    solve_puzzle("", I386 "puzzles", "floats");
    solve_puzzle("--probes traps", I386 "puzzles-old", "floats");
}

Test(slow_i386, puzzles_by_translator)
{
    solve_puzzles("--source soft", I386 "puzzles", I386 "puzzles-old");
}

Test(slow_i386, puzzles_by_traps)
{
    solve_puzzles("--probes traps", I386 "puzzles-old", I386 "puzzles-old");
}

Test(slow_i386, puzzles_by_jumps)
{
    solve_puzzles("--probes jumps", I386 "puzzles", I386 "puzzles-old");
}

Test(slow_i386, wide_puzzles)
{
    static const char *const names[] = {
        "memory_70", "long_string",        "digest",       "equal_128",   "ordered_128",
        "line",      "long_line",          "whole_string", "two_strings", "promoted",
        "merged",    "merged_differences", "far_apart"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        solve_wide(I386 "wide-puzzles-O0", names[i]);
        solve_wide(I386 "wide-puzzles-O2", names[i]);
    }
}
#endif
