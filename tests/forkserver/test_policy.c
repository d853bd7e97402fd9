#include "forkserver/runner/policy.h"
#include "tests/support/support.h"

static const struct attempt undone = {.result.process_survives = true};
static const struct attempt spoiled = {.retired = RETIRE_TOO_MUCH};

static struct policy policy_for(enum reset_kind wanted, struct loop_options loop,
                                const char *obstacle)
{
    struct policy policy;
    assert_ok(policy_init(&policy, wanted, &loop, obstacle));
    return policy;
}

static enum reset_way way_after(enum reset_kind wanted, const struct attempt *first,
                                const struct attempt *second)
{
    struct policy policy = policy_for(wanted, (struct loop_options){0}, NULL);
    for (int run = 0; run < 1000; run++)
        policy_note_run(&policy, run % 2 ? first : second);
    cr_assert_eq(policy.why_fork[0] != '\0', policy.way == RESET_BY_FORK);
    return policy.way;
}

Test(policy, starts_with_the_fastest_reset_that_is_allowed)
{
    struct loop_options none = {0}, loop = {.enabled = true};
    struct loop_options restoring = {.enabled = true, .restores_memory = true};
    cr_expect_eq(policy_for(RESET_AUTO, none, NULL).way, RESET_BY_SNAPSHOT);
    cr_expect_eq(policy_for(RESET_AUTO, loop, "an obstacle").way, RESET_BY_LOOP);
    cr_expect_eq(policy_for(RESET_AUTO, restoring, NULL).way, RESET_BY_SNAPSHOT);
    cr_expect_eq(policy_for(RESET_FORK, loop, NULL).way, RESET_BY_FORK);
}

Test(policy, an_obstacle_is_an_error_only_if_snapshots_are_demanded)
{
    struct policy policy = policy_for(RESET_AUTO, (struct loop_options){0}, "an obstacle");
    cr_assert_eq(policy.way, RESET_BY_FORK);
    assert_contains(policy.why_fork, "an obstacle");
    cr_assert_eq(policy_init(&policy, RESET_SNAPSHOT, &(struct loop_options){0}, "an obstacle"),
                 -ERROR_UNSUPPORTED);
    assert_contains(error_message(), "an obstacle");
}

Test(policy, snapshots_give_way_only_if_most_runs_spoil_them)
{
    const struct attempt routine = {.retired = RETIRE_ROUTINE},
                         crashed = {.result.status = SIGSEGV};
    cr_expect_eq(way_after(RESET_AUTO, &spoiled, &spoiled), RESET_BY_FORK);
    cr_expect_eq(way_after(RESET_AUTO, &spoiled, &undone), RESET_BY_SNAPSHOT);
    cr_expect_eq(way_after(RESET_AUTO, &routine, &crashed), RESET_BY_SNAPSHOT);
    cr_expect_eq(way_after(RESET_SNAPSHOT, &spoiled, &spoiled), RESET_BY_SNAPSHOT);
}

Test(policy, one_disagreement_may_be_chance)
{
    struct policy policy = policy_for(RESET_AUTO, (struct loop_options){0}, NULL);
    policy_note_disagreement(&policy);
    cr_assert_eq(policy.way, RESET_BY_SNAPSHOT);
    policy_note_disagreement(&policy);
    cr_assert_eq(policy.way, RESET_BY_FORK);
}

Test(policy, a_loop_that_needs_its_memory_back_gets_a_snapshot_or_a_fork)
{
    struct loop_options loop = {.enabled = true};
    struct policy plain = policy_for(RESET_AUTO, loop, NULL);
    struct policy hindered = policy_for(RESET_AUTO, loop, "an obstacle");
    policy_restore_memory(&plain);
    policy_restore_memory(&hindered);
    cr_assert(plain.way == RESET_BY_SNAPSHOT && hindered.way == RESET_BY_FORK);
}
