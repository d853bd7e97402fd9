#include "image/space.h"

#include <pthread.h>

#include "tests/image/fixtures.h"

static int add_text(struct space *space, uint64_t address, const char *text)
{
    return space_add(space,
                     &(struct placement){{address, address + strlen(text)}, (const uint8_t *)text});
}

Test(space, keeps_what_came_first)
{
    struct space *space;
    char text[16] = "";
    assert_ok(space_create(&space));
    assert_ok(add_text(space, 12, "AB"));
    assert_ok(add_text(space, 15, "C"));
    assert_ok(add_text(space, 10, "01234567"));
    cr_assert_eq(space_read(space, 11, (uint8_t *)text, sizeof text), 7);
    cr_assert_str_eq(text, "1AB4C67");
    cr_assert_eq(space_count(space), 5);
    cr_assert_null(space_find(space, 9));
    cr_assert_null(space_find(space, 18));
    cr_assert_lt(add_text(space, UINT64_MAX - 1, "wraps"), 0);
    space_destroy(space);
}

enum {
    PIECES = 20000
};

static void *add_pieces(void *space)
{
    for (uint64_t i = 0; i < PIECES; i++)
        if (add_text(space, i * 7919 % PIECES * 4, "abc") < 0)
            abort();
    return NULL;
}

Test(space, is_read_while_it_grows)
{
    struct space *space;
    pthread_t writer;
    assert_ok(space_create(&space));
    pthread_create(&writer, NULL, add_pieces, space);
    for (size_t seen = 0; seen < PIECES;) {
        if (seen == space_count(space))
            continue;
        const struct placement *placement = space_at(space, seen++);
        if (space_find(space, placement->addresses.end - 1) != placement ||
            space_find(space, placement->addresses.end))
            cr_assert_fail("piece %zu", seen);
    }
    pthread_join(writer, NULL);
    space_destroy(space);
}

Test(space, forks_without_a_replaced_module)
{
    const struct module *old = open_module("/bin/sh"), *new = open_module("/bin/cat");
    struct range part = {old->entry, old->entry + 1};
    struct space *space, *forked;
    assert_ok(space_create(&space));
    assert_ok(space_add_module(space, old, GIB, &(range_list){&part, 1}));
    assert_ok(space_add_module(space, old, 2 * GIB, NULL));
    cr_assert(space_find(space, GIB + old->entry)->in_scope);
    cr_assert_not(space_find(space, GIB + old->entry + 1)->in_scope);
    cr_assert_not(space_conflicts(space, old, GIB));
    cr_assert_not(space_conflicts(space, new, 3 * GIB));
    cr_assert(space_conflicts(space, old, GIB + 4096));
    cr_assert(space_conflicts(space, new, GIB));
    assert_ok(space_fork(space, new, GIB, &forked));
    cr_assert_eq(space_count(forked), 1);
    cr_assert_eq(space_at(forked, 0)->base, 2 * GIB);
    space_destroy(space);
    space_destroy(forked);
}
