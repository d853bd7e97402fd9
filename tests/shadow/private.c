/* --allocator. */
#include <string.h>

#include "tests/shadow/ways.h"

#define RUN NAMELESS "'" HWCOV "' run "
#define POOL                                                                             \
    "--allocator 'pool_get=malloc(_,size)' --allocator 'pool_put = free( _, pointer )' " \
    "--allocator 'pool_zeros=calloc(size)' --allocator 'pool_change=realloc(_,pointer,_,size)' "

static void check_pool(const char *way)
{
    static const char *const kinds[][2] = {{"overflow", "heap-buffer-overflow"},
                                           {"stale", "heap-use-after-free"},
                                           {"twice", "double-free"}};
    size_t found = 0;
    for (const struct case_result *each = run_cases(way, "pool"); each->name; each++) {
        if (strncmp(each->name, "ok_", 3) == 0)
            expect_clean(each);
        for (size_t i = 0; i < COUNT_OF(kinds); i++) {
            if (strcmp(each->name, kinds[i][0]) != 0)
                continue;
            expect_finding(each, kinds[i][1]);
            found++;
        }
    }
    cr_assert_eq(found, COUNT_OF(kinds));
}

Test(private, a_pool_is_checked_once_it_is_named)
{
    assert_contains(run_case(UNDER("soft"), "pool", "overflow").err, "--allocator names");
    check_pool(RUN "--source soft --heap-leaks " POOL "-- ");
    check_pool(RUN "--source none " POOL "-- ");
}

Test(private, a_program_may_have_its_own_malloc)
{
    const char *way = RUN "--allocator malloc=malloc --allocator free=free -- ";
    assert_clean(way, "own-allocator", "text");
    assert_clean(way, "own-allocator-hidden", "");
}

Test(private, serves_a_stripped_static_program)
{
    require_program("strip");
    require_program("nm");
    const char *options = shell("strip -o bare '" PROGRAMS "faults-static' && nm '" PROGRAMS
                                "faults-static' | awk '$3 ~ /^(malloc|calloc|realloc|free)$/ "
                                "{ printf \"--allocator 0x%%s=%%s \", $1, $3 }'")
                              .out;
    struct outcome refused = shell(UNDER("soft") "./bare read_after_free");
    cr_assert_eq(refused.code, 125);
    assert_contains(refused.err, "it is static, and has no symbol malloc");
    assert_contains(refused.err, "--allocator");
    cr_assert_str_eq(kind_in(shell(RUN "%s -- ./bare read_after_free", options).err),
                     "heap-use-after-free");
}

Test(private, refuses_bad_descriptions)
{
    static const char *const bad[][2] = {
        {"pool_get", "LOCATION=KIND"},
        {"pool_get=", "none of malloc"},
        {"pool_get=new", "none of malloc"},
        {"pool_get=malloc(_)", "needs the argument 'size'"},
        {"pool_get=malloc(size,size)", "no use for this 'size'"},
        {"pool_get=malloc(pool,size)", "none of pointer"},
        {"pool_get=malloc(size", "must end with ')'"},
        {"pool_get=malloc(_,_,_,_,_,_,size)", "up to 6 arguments"},
        {"pool_put=free", "no function that allocates"},
        {"absent=malloc", "none of the modules"},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct outcome outcome =
            run_case(format(RUN "--allocator '%s' -- ", bad[i][0]), "pool", "");
        cr_assert_neq(outcome.code, 0, "%s", bad[i][0]);
        assert_contains(outcome.err, bad[i][1]);
    }
}
