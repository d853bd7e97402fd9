#include "decoders/edges.h"
#include "tests/image/fixtures.h"

/* Loads the modules in this order, each at a base of its own, all in scope. */
static struct numbering *number(const struct module *const *modules, size_t count, uint32_t limit)
{
    static uint64_t base;
    struct space *space;
    struct numbering *numbering;
    assert_ok(space_create(&space));
    for (size_t i = 0; i < count; i++)
        assert_ok(space_add_module(space, modules[i], base += GIB, NULL));
    assert_ok(numbering_create(space, limit, &numbering));
    space_destroy(space);
    return numbering;
}

Test(numbering, is_free_of_collisions_in_any_order)
{
    const struct module *sh = open_module("/bin/sh"), *cat = open_module("/bin/cat");
    const struct module *modules[] = {sh, cat, sh};
    struct numbering *one = number(modules, 2, 0), *other = number(modules + 1, 2, 0);
    struct numbering *twice = number(modules, 3, numbering_layout(one)->size);
    const struct numbering_layout *layout = numbering_layout(one);
    bool *used = calloc(layout->size, sizeof *used);
    cr_assert(layout->size == layout->wanted && layout->size % 64 == 0);
    for (size_t i = 0; i < 4; i++) {
        vec_each (offset, &sweep_of(modules[i / 2])->branches) {
            uint32_t slot = numbering_conditional(one, modules[i / 2], *offset, i % 2);
            if (slot < NUMBERING_RESERVED || slot >= layout->hashed_start || used[slot] ||
                slot != numbering_conditional(other, modules[i / 2], *offset, i % 2) ||
                slot != numbering_conditional(twice, modules[i / 2], *offset, i % 2))
                cr_assert_fail("slot %u", slot);
            used[slot] = true;
        }
    }
    cr_assert_null(memchr(used + NUMBERING_RESERVED, 0, layout->hashed_start - NUMBERING_RESERVED));
    free(used);
    numbering_destroy(one);
    numbering_destroy(other);
    numbering_destroy(twice);
}

Test(numbering, stays_within_any_limit)
{
    const struct module *sh = open_module("/bin/sh"), *late = open_module("/bin/cat");
    static const uint32_t limits[] = {64, 100, 4096, 8192, 0};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct numbering *numbering = number(&sh, 1, limits[i]);
        const struct numbering_layout *layout = numbering_layout(numbering);
        struct range hashed = {layout->hashed_start, layout->size};
        cr_assert(limits[i] ? layout->size <= limits[i] && layout->wanted > layout->size
                            : layout->hashed_size >= 4096);
        vec_each (offset, &sweep_of(sh)->branches) {
            struct edge indirect = {{0, sh, *offset}, {0, late, *offset}, 1, EDGE_INDIRECT};
            if (numbering_conditional(numbering, sh, *offset, true) >= hashed.start ||
                !range_holds(hashed, numbering_conditional(numbering, sh, *offset + 1, true)) ||
                !range_holds(hashed, numbering_conditional(numbering, late, *offset, true)) ||
                !range_holds(hashed, edge_slot(&indirect, numbering)))
                cr_assert_fail("offset %#x with a limit of %u", *offset, limits[i]);
        }
        numbering_destroy(numbering);
    }
}

static void keep_message(void *context, UNUSED enum log_level level, const char *message)
{
    *(const char **)context = format("%s", message);
}

Test(numbering, says_by_how_much_it_folds)
{
    const struct module *sh = open_module("/bin/sh");
    const char *warning = "";
    log_set_sink(keep_message, &warning);
    numbering_destroy(number(&sh, 1, 0));
    cr_assert_str_empty(warning);
    numbering_destroy(number(&sh, 1, 64));
    assert_contains(warning,
                    format("%zu branches share the slots of 26", sweep_of(sh)->branches.count));
}

Test(numbering, spreads_a_flat_dump_over_64_kib)
{
    struct numbering *numbering = number(NULL, 0, 0);
    static bool used[64 * KIB];
    size_t distinct = 0;
    cr_assert_eq(numbering_layout(numbering)->size, sizeof used);
    for (uint64_t i = 0; i < 1000; i++) {
        bool *slot = &used[numbering_conditional(numbering, NULL, 0xffffffff81000000 + 16 * i, 0)];
        distinct += !*slot;
        *slot = true;
    }
    cr_assert_gt(distinct, 970);
    numbering_destroy(numbering);
}

Test(edges, are_kept_by_module_and_written_by_address)
{
    const struct module *sh = open_module("/bin/sh");
    const struct edge edges[] = {
        {{0x100, NULL, 0x100}, {0xab, NULL, 0xab}, 1ULL << 32},
        {{0x20, NULL, 0x20}, {0x30, NULL, 0x30}, 1},
        {{0x20, sh, 0x10}, {0x30, sh, 0x20}, 2},
        {{0x20, sh, 0x10}, {0x30, sh, 0x20}, 4},
        {{0x20, NULL, 0x20}, {0x22, NULL, 0x22}, 1},
    };
    struct edge_set set = {0};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        assert_ok(edge_set_add(&set, &edges[i]));
    cr_assert_eq(set.edges.count, 4);
    cr_assert_str_eq(edges_as_text(&set), "0x20 0x22 1\n0x20 0x30 7\n0x100 0xab 4294967296\n");
    edge_set_finish(&set);
}
