/* The judge itself, on programs whose decisions can be counted by hand. */
#include "tests/run/oracle.h"

/* The number of decisions taken from one symbol up to another. */
static uint64_t decisions_between(const char *program, const char *first, const char *last)
{
    struct range code = {symbol_address(program, first), symbol_address(program, last)};
    decision_list decisions = observe_stepped(program).decisions;
    uint64_t total = 0;
    vec_each (decision, &decisions)
        total += range_holds(code, decision->from.offset) ? decision->count : 0;
    return total;
}

Test(stepper, counts_every_decision)
{
    /* 9 takes 19 steps to reach 1: 20 tests for the end, and 19 for parity. */
    cr_assert_eq(decisions_between(PROGRAMS "phases", "second", "third"), 39);
}

Test(stepper, follows_threads)
{
    decision_list decisions = observe_stepped(PROGRAMS "threads_contended 50").decisions;
    uint64_t most = 0;
    vec_each (decision, &decisions)
        most = MAX(most, decision->count);
    cr_assert(most == 8 * 49UL || most == 8 * 50UL, "%lu", most);
}

Test(stepper, misses_nothing_by_its_shortcut)
{
    const char *command = PROGRAMS "linked";
    decision_list quick = observe_stepped(command).decisions;
    size_t quick_size, whole_size;
    read_file(scratch("steps"), &quick_size);
    run_under("STEP_EVERYWHERE=1 " BUILD_ROOT "/tests/run/stepper steps", command);
    read_file(scratch("steps"), &whole_size);
    cr_assert_gt(whole_size, 2 * quick_size);
    assert_same_decisions(quick, decisions_within(read_decisions("steps"), is_announced),
                          "shortcut");
}
