#include "collector/source.h"
#include "tests/support/support.h"

Test(source, a_named_source_is_that_source_or_an_error_that_names_it)
{
    for (enum source_kind kind = SOURCE_PT; source_names[kind]; kind++) {
        const struct source_ops *ops;
        if (source_choose(kind, &ops) == 0)
            cr_assert_eq(ops->kind, kind);
        else
            assert_contains(error_message(), format("source '%s'", source_names[kind]));
    }
}

Test(source, auto_gives_coverage_or_says_what_still_works)
{
    const struct source_ops *ops;
    /* A request that no trace unit can meet. */
    setenv("HWCOV_TRACE_BUFFER", "1", true);
    bool has_translator = source_find(SOURCE_SOFT)->check() == 0;
    int result = source_choose(SOURCE_AUTO, &ops);
    if (has_translator)
        cr_assert(result == 0 && ops->kind == SOURCE_SOFT);
    else
        assert_contains(error_message(), "--source none");
}
