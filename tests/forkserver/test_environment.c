#include "forkserver/process/environment.h"
#include "tests/support/support.h"

#define VARIABLES(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct environment environment;

Test(environment, is_the_callers_by_default)
{
    setenv("SOME", "thing", true);
    assert_ok(environment_init(&environment, NULL));
    cr_assert_str_eq(environment_take(&environment, "SOME"), "thing");
    cr_assert_str_eq(getenv("SOME"), "thing");
}

Test(environment, a_variable_is_taken_by_its_whole_name)
{
    assert_ok(environment_init(&environment, VARIABLES("AB=1", "A=2=3")));
    cr_assert_str_eq(environment_take(&environment, "A"), "2=3");
    cr_assert_str_empty(environment_take(&environment, "A"));
    assert_ok(environment_complete(&environment));
    cr_assert_str_eq(environment.variables.items[0], "AB=1");
    cr_assert_null(environment.variables.items[1]);
}

Test(environment, afl_target_env_is_read_as_a_shell_would)
{
    const char *settings = " A=1\tB='x y'  C=\"it's\" D= ";
    assert_ok(environment_init(&environment,
                               VARIABLES("A=0", "D=0", format("AFL_TARGET_ENV=%s", settings))));
    cr_assert_eq(environment.variables.count, 4);
    for (const char *const *name = VARIABLES("A", "B", "C", "D"); *name; name++)
        cr_expect_str_eq(environment_take(&environment, *name),
                         shell("%s; printf %%s \"$%s\"", settings, *name).out);
}

Test(environment, a_word_that_assigns_nothing_is_named)
{
    cr_assert_eq(environment_init(&environment, VARIABLES("AFL_TARGET_ENV=A=1 stray")),
                 -ERROR_USAGE);
    assert_contains(error_message(), "stray");
}

Test(environment, hwcovs_library_is_preloaded_first_and_afls_last)
{
    assert_ok(environment_init(&environment, VARIABLES("LD_PRELOAD=a.so", "AFL_PRELOAD=b.so")));
    assert_ok(environment_preload(&environment, "c.so"));
    cr_assert_eq(environment_preload(&environment, "my d.so"), -ERROR_INPUT);
    cr_assert_str_eq(environment_take(&environment, "LD_PRELOAD"), "c.so:a.so:b.so");
}

Test(environment, what_afl_fuzz_has_preloaded_is_not_added_again)
{
    assert_ok(environment_init(&environment, VARIABLES("LD_PRELOAD=b.so", "AFL_PRELOAD=b.so")));
    cr_assert_str_eq(environment_take(&environment, "LD_PRELOAD"), "b.so");
}
