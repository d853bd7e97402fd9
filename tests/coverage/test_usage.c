/* What every command shares: help, suggestions, limits and completion. */
#include "tests/coverage/fixture.h"

#define COMMANDS "$(" HWCOV " --help | sed -n 's/^  \\([a-z]*\\) .*/\\1/p')"

Test(usage, every_command_has_an_example_of_itself)
{
    must("set -e; set -- " COMMANDS "; test $# -ge 11; for command; do " HWCOV
         " help $command | sed -n '/^Example/,$p' | grep -q \"hwcov $command \"; done");
}

Test(usage, a_slip_gets_the_right_suggestion)
{
    static const char *const cases[][2] = {
        {"fuz", "did you mean fuzz?"},
        {"rnu", "did you mean run?"},
        {"coverage", "did you mean cov?"},
        {"--verison", "did you mean --version?"},
        {"minimize", "see `hwcov --help`"},
        {"afl --persist f", "did you mean --persistent?"},
        {"decode --egdes=-", "did you mean --edges?"},
        {"cov --fail_under 5", "did you mean --fail-under?"},
        {"regress -json x", "did you mean --json?"},
        {"merge --hlep", "did you mean --help?"},
        {"triage --zzz", "see `hwcov triage --help`"},
        {"cov -i in ./app -a @@", "the program comes after --"},
        {"cov -t 99999999999999999 -- true", "--timeout must be from 1 to 86400000"},
        {"fuzz -j 0", "--jobs must be from 1 to 1024"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(shell(HWCOV " %s", cases[i][0]), 2, cases[i][1]);
}

Test(usage, messages_stay_text_and_lost_output_is_a_failure)
{
    assert_refused(shell(HWCOV " frontier \"$(printf 'é\\033[2J')\""), 1, "é\\x1b[2J");
    assert_refused(shell(HWCOV " cov --help > /dev/full"), 1, "standard output: No space left");
    assert_refused(shell(HWCOV " --version > /dev/full"), 1, "standard output: No space left");
}

Test(usage, lost_output_is_told_beside_another_failure)
{
    build_app("maze.c", "-O1");
    struct outcome outcome = shell(COV " --fail-under 100 -- ./app > /dev/full");
    assert_refused(outcome, 1, "is under 100%");
    assert_contains(outcome.err, "standard output: No space left");
}

Test(usage, a_warning_is_given_once_however_often_the_program_starts)
{
    build_app("maze.c", "-O1");
    make_inputs("in", "a b c d e f");
    static const char *const commands[] = {"cov -j 4 -i in", "doctor -i in/a"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        cr_expect_str_eq(shell(HWCOV
                               " %s --exclude nothing -- ./app 2>&1 | grep -c 'warning: --exclude'",
                               commands[i])
                             .out,
                         "1\n", "%s", commands[i]);
}

static const char *complete(const char *words)
{
    return must("bash -c '. \"$0\"; COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1)); _hwcov \"$1\"; "
                "echo \"${COMPREPLY[*]}\"' '" SOURCE_ROOT "/cli/manual/hwcov.bash' " HWCOV " %s",
                words);
}

Test(usage, bash_completes_commands_options_and_choices)
{
    cr_expect_str_eq(complete("f"), "frontier fuzz\n");
    cr_expect_str_eq(complete("cov --j"), "--jobs\n");
    cr_expect_str_eq(complete("run --source s"), "soft soft-pt\n");
    cr_expect_str_eq(complete("run --reset = f"), "fork\n");
    cr_expect_str_eq(complete("run -- true --s"), "\n");
}
