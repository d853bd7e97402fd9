#include "base/table.h"
#include "base/vec.h"
#include "tests/support/support.h"

Test(vec, keeps_items_as_it_grows)
{
    VEC(size_t) numbers = {0};
    size_t expected = 0;
    for (size_t i = 0; i < 1000; i++)
        assert_ok(vec_push(&numbers, i));
    vec_each (number, &numbers)
        cr_assert_eq(*number, expected++);
    cr_assert_eq(expected, 1000);
    cr_assert_eq(vec_reserve(&numbers, SIZE_MAX / 2), -ERROR_MEMORY);
    cr_assert_eq(numbers.items[999], 999);
    vec_finish(&numbers);
}

Test(table, tells_both_keys_apart)
{
    struct table table = {0};
    cr_assert_null(table_find(&table, 0, 0));
    for (uint64_t i = 0; i < 1000; i++)
        assert_ok(table_set(&table, i / 10, i % 10, i));
    for (uint64_t i = 0; i < 1000; i++)
        cr_assert_eq(*table_find(&table, i / 10, i % 10), i);
    cr_assert_null(table_find(&table, 0, 10));
    table_clear(&table);
    cr_assert_null(table_find(&table, 0, 0));
    cr_assert_eq(*table_insert(&table, 5, 5), 0);
    table_finish(&table);
}
