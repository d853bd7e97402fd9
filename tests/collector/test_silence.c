/* A trace unit that opens and writes nothing. */
#include <sys/wait.h>
#include <unistd.h>

#include "collector/perf/trial.h"
#include "collector/source.h"
#include "tests/support/support.h"

#define SILENCED "LD_PRELOAD=" BUILD_ROOT "/tests/collector/libsilent-unit.so " HWCOV

static void require_events(void)
{
    if (trial_run(pmu_discover_pt, &(struct trial){0}) < 0)
        cr_skip_test("perf events are refused here: %s", error_message());
}

TestSuite(silence, .init = require_events);

Test(silence, auto_takes_the_software_source)
{
    if (source_find(SOURCE_SOFT)->check() < 0)
        cr_skip_test("%s", error_message());
    struct outcome chosen = shell(SILENCED " run --edges auto -- true");
    cr_assert_eq(chosen.code, 0, "%s", chosen.err);
    assert_contains(chosen.err, "writes no trace");
    cr_assert_eq(shell("test -s auto").code, 0);
}

Test(silence, the_named_source_is_an_error)
{
    struct outcome named = shell(SILENCED " run --source pt -- touch ran");
    cr_assert_eq(named.code, 125);
    assert_contains(named.err, "writes no trace");
    cr_assert_neq(access(scratch("ran"), F_OK), 0);
}

Test(silence, doctor_says_so)
{
    assert_contains(shell(SILENCED " doctor | tr -s '\\n ' ' '").out, "writes no trace");
}

static int trace_child(struct source *source, const struct space *space,
                       struct source_output *output)
{
    int gate[2];
    cr_assert_eq(pipe(gate), 0);
    pid_t pid = fork();
    if (pid == 0)
        _exit(read(gate[0], &(char){0}, 1) != 1);
    int result = source->ops->begin(source, pid, space);
    cr_assert_eq(write(gate[1], "", 1), 1);
    waitpid(pid, NULL, 0);
    close(gate[0]);
    close(gate[1]);
    *output = (struct source_output){0};
    return result ?: source->ops->end(source, output);
}

/* As when the unit falls silent after the check. */
Test(silence, each_run_is_lost_and_many_are_an_error)
{
    struct space *space;
    struct numbering *numbering;
    struct source *source;
    struct source_output output;
    assert_ok(space_create(&space));
    assert_ok(numbering_create(space, 0, &numbering));
    assert_ok(source_find(SOURCE_PT)->create(&(struct source_config){numbering}, &source));
    for (int run = 0; run < 16; run++) {
        assert_ok(trace_child(source, space, &output));
        cr_assert(output.is_silent);
        cr_assert_eq(trace_losses_total(&output.losses), 1);
    }
    cr_assert_lt(trace_child(source, space, &output), 0);
    assert_contains(error_message(), "no trace for 17 runs");
    source->ops->destroy(source);
    numbering_destroy(numbering);
    space_destroy(space);
}
