/* Programs that link another allocator. Their native run is the judge of what is correct. */
#include <string.h>

#include "tests/shadow/ways.h"

static void build(const char *command)
{
    struct outcome outcome = shell("cc -w -fno-builtin -D_GNU_SOURCE %s", command);
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
}

static void expect_each_case(const char *way, bool is_checked)
{
    const char *line = shell("%s./app all", way).out;
    cr_assert_str_not_empty(line);
    for (; *line; line = strchr(line, '\n') + 1) {
        const char *name = format("%.*s", (int)strcspn(line, " "), line);
        struct case_result result = {name, read_file(scratch(name), NULL),
                                     atoi(line + strlen(name))};
        if (strncmp(name, "bad_", 4) != 0)
            expect_clean(&result);
        else if (is_checked)
            expect_finding(&result, "heap-buffer-overflow");
    }
}

static void try_allocator(const char *name, const char *library)
{
    build(format("-DALLOCATOR_%s -o app '" SOURCE_ROOT "/tests/shadow/programs/allocators.c' %s",
                 name, system_library(library)));
    expect_each_case("", false);
    expect_each_case(NAMELESS UNDER("soft"), true);
    expect_each_case(NAMELESS UNDER("none"), true);
}

Test(allocators, jemalloc)
{
    try_allocator("jemalloc", "libjemalloc.so.2");
}

Test(allocators, tcmalloc)
{
    try_allocator("tcmalloc", "libtcmalloc_minimal.so.4");
}

Test(allocators, mimalloc)
{
    bool has_newer = shell("test -e \"$(cc -print-file-name=libmimalloc.so.3)\"").code == 0;
    try_allocator("mimalloc", has_newer ? "libmimalloc.so.3" : "libmimalloc.so.2");
}

Test(allocators, an_unrelated_function_of_a_plugin_keeps_its_name)
{
    shell("echo 'int tc_free(char *text) { return *text; } "
          "int use(char *text) { return tc_free(text) + *text; }' >plugin.c; "
          "echo 'void *dlopen(), *dlsym(); char *strdup(); int main(void) { "
          "int (*use)(char *) = dlsym(dlopen(\"./plugin.so\", 2), \"use\"); "
          "return use(strdup(\"!\")); }' >app.c");
    build("-shared -fPIC -o plugin.so plugin.c");
    build("-o app app.c");
    cr_assert_eq(shell(UNDER("soft") "./app").code, 2 * '!');
}
