/* The buffer of --input-args is a checked block. */
#include <string.h>

#include "forkserver/runner.h"
#include "tests/shadow/ways.h"

#define LOOP "--heap --persistent take_buffer --input-args 1,2 -- " PROGRAMS "harness"

static void expect_status(struct runner *runner, const char *input, int expected)
{
    struct run_result result;
    assert_ok(runner_run(runner, input, strlen(input), 0, &result));
    cr_expect_eq(result.status & ~WCOREFLAG, expected, "'%.20s' gave %#x", input, result.status);
}

static void try_buffer(enum source_kind source, enum reset_kind reset)
{
    struct target target = {.argv = (const char *const[]){PROGRAMS "harness", NULL},
                            .source = source,
                            .reset = reset,
                            .persistent = "take_buffer",
                            .input_args = "1,2",
                            .heap.leaks = true};
    struct runner *runner;
    assert_ok(runner_create(&(struct runner_options){.target = &target}, &runner));
    static char largest[MIB + 1];
    memset(largest, 'r', MIB);
    const char *const correct[] = {"rrr", "", "f", "r", largest, "rrrrrrrrrrrrrrrr"};
    for (size_t i = 0; i < COUNT_OF(correct); i++)
        expect_status(runner, correct[i], 0);
    if (reset != RESET_FORK)
        cr_expect_eq(runner_stats(runner)->forks, 1);
    static const char *const faulty[] = {"R", "R234567890123456", "W23", "B", "M2345"};
    for (size_t i = 0; i < COUNT_OF(faulty); i++) {
        expect_status(runner, faulty[i], SIGABRT);
        expect_status(runner, "rr", 0);
    }
    runner_destroy(runner);
}

Test(input, has_its_exact_size_with_every_source_and_reset)
{
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++)
        for (enum reset_kind reset = RESET_AUTO; reset <= RESET_SNAPSHOT; reset++)
            try_buffer(source, reset);
}

Test(input, an_over_read_in_a_checked_function_is_triaged)
{
    struct outcome outcome =
        shell("printf M2345 >long; " HWCOV " triage -j1 --no-minimize -i long -o store " LOOP);
    assert_contains(outcome.out, "heap-buffer-overflow");
    assert_contains(outcome.out, "0 bytes to the right of 5-byte region");
    const char *record = shell("cat store/*/crash.json").out;
    assert_contains(record, "\"function\": \"__interceptor_memcpy\"");
}

/* With no frame in scope, the checked function names the bucket. Stores of 0.1.0 have its bare
 * name, and find their buckets again by that. */
Test(input, a_signature_has_no_interceptor_prefix)
{
    shell("printf M2345 >long; " HWCOV
          " triage -j1 --no-minimize -i long -o store --module 'ld-*' " LOOP);
    assert_contains(shell("sed -n '/\"signature\"/,/}/p' store/*/crash.json").out,
                    "\"function\": \"memcpy\"");
}
