#include "image/scope.h"

#include "image/location.h"
#include "tests/image/fixtures.h"

static int resolve(const char *text, const struct module *module, bool is_executable,
                   uint64_t *offset)
{
    struct location location;
    int result = location_init(&location, text);
    result = result ?: location_resolve(&location, module, is_executable, offset);
    location_finish(&location);
    return result;
}

static void assert_location(const char *text, const struct module *module, const char *symbol)
{
    uint64_t offset;
    cr_assert_eq(resolve(text, module, true, &offset), 1, "%s: %s", text, error_message());
    cr_assert_eq(offset, offset_of(module, symbol), "%s", text);
}

static void assert_bad_location(const char *text, const struct module *module, const char *reason)
{
    uint64_t offset;
    cr_assert_lt(resolve(text, module, true, &offset), 0, "%s", text);
    assert_contains(error_message(), reason);
}

Test(location, takes_every_form)
{
    const struct module *module = build_module("a-c++.1", NAMES "-no-pie");
    uint64_t first = offset_of(module, "first"), offset;
    assert_location(" first\r\n", module, "first");
    assert_location("a-c++:hidden", module, "hidden");
    assert_location(format("a-c++.1+0X%lX", first), module, "first");
    assert_location(format("%#lx", module->link_base + first), module, "first");
    assert_location("shapes::area(int,int)", module, "_ZN6shapes4areaEii");
    assert_location("a-*:shapes::box::volume", module, "_ZNK6shapes3box6volumeEv");
    assert_location("shapes::box::operator-(int) const", module, "_ZNK6shapes3boxmiEi");
    assert_location("shapes::twice<int>", module, "_ZN6shapes5twiceIiEET_S1_");
    struct location location;
    assert_ok(location_init(&location, "/a:b/c:first"));
    cr_assert_str_eq(location.module, "/a:b/c");
    location_finish(&location);
    cr_assert_eq(resolve("absent", module, true, &offset), 0);
    cr_assert_eq(resolve("libz:first", module, true, &offset), 0);
    cr_assert_eq(resolve("0x401000", module, false, &offset), 0);

    assert_bad_location("shapes::area", module, "ambiguous");
    assert_bad_location("a-c++:absent", module, "no symbol 'absent'");
    assert_bad_location("counter", module, "not in the code");
    assert_bad_location(format("a-c+++%#lx", first + 2), module, "not the start");
    assert_bad_location("0x10", module, "a-c++.1+0x10");
    assert_bad_location("libz+0xg", module, "not a location");
    assert_bad_location(format("libz+0x%05000dg", 0), module, "not a location");
    assert_bad_location("libz:", module, "not a location");
}

struct selection {
    int result;
    range_list offsets;
};

/* NULL leaves an option out. The result is that of the first step to fail. */
static const struct selection *select_with(const char *pattern, const char *range,
                                           const char *exclude, const struct module *module,
                                           bool is_executable)
{
    static struct selection selection;
    struct scope_options options = {
        {&pattern, !!pattern}, {&range, !!range}, {&exclude, !!exclude}};
    struct scope *scope;
    int result = scope_create(&options, &scope);
    result = result ?: scope_select(scope, module, is_executable, &selection.offsets);
    selection.result = result ?: scope_check_matched(scope);
    scope_destroy(scope);
    return &selection;
}

static bool is_selected(const char *pattern, const char *exclude, const struct module *module)
{
    return select_with(pattern, NULL, exclude, module, false)->offsets.count;
}

static const struct module *named(const char *path)
{
    const struct module *shell = open_module("/bin/sh"), *module;
    assert_ok(module_store_add_bytes(shared_store(), path, shell->bytes, shell->size, &module));
    return module;
}

Test(scope, leaves_out_the_runtimes_by_default)
{
    static const char *const out[] = {"ld-linux-x86-64.so.2", "libc.so.6",
                                      "libc-2.31.so",         "libm.so.6",
                                      "libnss_files.so.2",    "/usr/lib/gconv/UTF-16.so",
                                      "ld-musl-x86_64.so.1",  "libstdc++.so.6.0.30",
                                      "libc++abi.so.1",       "libgcc_s.so.1",
                                      "libasan.so.8",         "[vdso]",
                                      "libhwcov-heap.so"};
    static const char *const in[] = {"libcrypto.so.3", "libc-client.so.2007", "libmagic.so.1",
                                     "librtmp.so.1",   "libdlt.so.2",         "plugin.so"};
    for (size_t i = 0; i < COUNT_OF(out); i++)
        cr_assert_not(is_selected(NULL, NULL, named(out[i])), "%s", out[i]);
    for (size_t i = 0; i < COUNT_OF(in); i++)
        cr_assert(is_selected(NULL, NULL, named(in[i])), "%s", in[i]);
    cr_assert(is_selected("libc", NULL, named("libc.so.6")));
    cr_assert_not(is_selected("*", NULL, named("libhwcov-heap.so")));
}

Test(scope, matches_modules_as_users_name_them)
{
    const struct module *module =
        build_module("libn-x.so.1.2", NAMES "-shared -fPIC -Wl,-soname,libalias.so.1");
    shell("ln -s libn-x.so.1.2 link");
    const char *const names[] = {"libn-x",          "libn-x.so.1", "libalias",      "libn*",
                                 "*/libn-x.so.?.?", "link",        scratch("link"), module->path};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cr_assert(is_selected(names[i], NULL, module), "%s", names[i]);
        cr_assert_not(is_selected("*", names[i], module), "%s", names[i]);
    }
    cr_assert_lt(select_with("libn", NULL, NULL, module, false)->result, 0);
    assert_contains(error_message(), "'libn' matches no module");
    assert_contains(error_message(), "libn-x.so.1.2");

    struct scope *scope;
    range_list offsets = {0};
    assert_ok(scope_create(&(struct scope_options){0}, &scope));
    assert_ok(scope_forbid(scope, scratch("link")));
    assert_ok(scope_select(scope, module, false, &offsets));
    cr_assert_eq(offsets.count, 0);
    scope_destroy(scope);
}

Test(scope, cuts_ranges)
{
    const struct module *module = build_module("lib-c++.so", NAMES "-shared -fPIC");
    uint64_t first = offset_of(module, "first"), third = offset_of(module, "third");
    const char *const ranges[] = {
        "first-third",
        "lib-c++:first - lib-c++:third",
        format("lib-c++.so+%#lx-lib-c++.so+%#lx", first, third),
        format("lib-c++.so+%#lx-%#lx", first, third),
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        const struct selection *selection = select_with(NULL, ranges[i], NULL, module, false);
        assert_ok(selection->result);
        cr_assert_eq(selection->offsets.count, 1);
        cr_assert(selection->offsets.items[0].start == first &&
                  selection->offsets.items[0].end == third);
        selection = select_with(NULL, NULL, ranges[i], module, false);
        cr_assert_eq(selection->offsets.count, 2);
        cr_assert(selection->offsets.items[0].end == first &&
                  selection->offsets.items[1].start == third);
    }
    const struct selection *all = select_with(NULL, "0-0xffffffff", NULL, module, true);
    cr_assert_eq(all->offsets.items[0].end, sweep_of(module)->code.end);

    static const char *const bad[][2] = {
        {"first", "two locations"},
        {"third-first", "lower address first"},
        {"first-absent", "matches nothing"},
        {"lib-c++:absent-third", "no symbol 'absent'"},
        {"lib-c++:first-libz:third", "one module"},
        {"0x7000000-0x8000000", "no code"},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_lt(select_with(NULL, bad[i][0], NULL, module, true)->result, 0, "%s", bad[i][0]);
        assert_contains(error_message(), bad[i][1]);
    }
}
