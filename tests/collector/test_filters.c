#include "collector/perf/filters.h"
#include "tests/support/support.h"

static struct filters filters;

static void add(uint64_t start, uint64_t end, bool in_scope)
{
    static const uint8_t code[0x1000];
    struct space *space;
    assert_ok(space_create(&space));
    assert_ok(space_add(space, &(struct placement){{start, end}, code, .in_scope = in_scope}));
    assert_ok(filters_add(&filters, space));
    static VEC(struct space *) borrowed;
    assert_ok(vec_push(&borrowed, space));
}

static const char *cover(size_t limit)
{
    filters_cover(&filters, limit);
    return filters.text;
}

Test(filters, the_widest_gaps_stay_out)
{
    add(0x90000, 0x90100, true);
    add(0x1000, 0x1100, true);
    add(0x5000, 0x5100, true);
    add(0x1100, 0x1200, true);
    add(0x1080, 0x1180, true);
    add(0x91000, 0x91100, true);
    add(0x100000, 0x100100, false);
    cr_assert_str_eq(cover(1), "filter 0x1000/0x90100");
    cr_assert_str_eq(cover(2), "filter 0x1000/0x4100,filter 0x90000/0x1100");
    cr_assert_str_eq(cover(3), "filter 0x1000/0x200,filter 0x5000/0x100,filter 0x90000/0x1100");
    cr_assert_str_eq(cover(8), "filter 0x1000/0x200,filter 0x5000/0x100,filter 0x90000/0x100,"
                               "filter 0x91000/0x100");
}

Test(filters, an_empty_scope_lets_nothing_through)
{
    add(0x1000, 0x1100, true);
    filters_clear(&filters);
    add(0x2000, 0x2100, false);
    cr_assert_str_eq(cover(2), "filter 0x10/0x10");
}
