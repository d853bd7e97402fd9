/* Programs that a loader or a packer starts, judged by the same programs started directly. */
#include "tests/run/serving.h"

#define LOADER "/lib64/ld-linux-x86-64.so.2 "
#define MAGIC PROGRAMS "magic"

static void assert_map_of(const char *options, const char *direct, const char *indirect)
{
    static const char run[] = "printf BU | " HWCOV " run --map %s %s -- %s";
    struct outcome wanted = shell(run, "wanted", options, direct);
    struct outcome got = shell(run, "got", options, indirect);
    assert_same_outcome(got, wanted, indirect);
    cr_assert_str_empty(got.err);
    cr_assert_neq(shell("tr -d '\\0' <wanted").out[0], 0);
    cr_assert_eq(shell("cmp wanted got").code, 0, "%s %s", options, indirect);
}

static void build_overflow(void)
{
    struct outcome built = shell(
        "echo '#include <stdlib.h>\nvoid overflow(char *p) { p[8] = 1; }\n"
        "int main(void) { overflow(malloc(8)); }' >overflow.c && cc -g -O0 overflow.c -o overflow");
    cr_assert_eq(built.code, 0, "%s", built.err);
}

Test(loader, its_program_has_the_same_map)
{
    assert_map_of("", MAGIC, LOADER MAGIC);
    assert_map_of("--source soft-pt", MAGIC, LOADER "--inhibit-cache --argv0 other " MAGIC);
    assert_map_of("--entry main", MAGIC, LOADER MAGIC);
    assert_map_of("", PROGRAMS "branches-no-pie", LOADER PROGRAMS "branches-no-pie");
    assert_map_of("", PROGRAMS "linked", LOADER "--library-path " PROGRAMS " " PROGRAMS "linked");
}

Test(loader, may_have_any_name_and_its_program_need_not_be_executable)
{
    shell("cp " LOADER " start; cp " MAGIC " app; chmod -x app");
    assert_map_of("", MAGIC, "./start ./app");
}

Test(loader, of_musl)
{
    require_program("musl-gcc");
    struct outcome built = shell("musl-gcc -D_GNU_SOURCE -I" SOURCE_ROOT " " SOURCE_ROOT
                                 "/tests/programs/magic.c -o app");
    cr_assert_eq(built.code, 0, "%s", built.err);
    assert_map_of("", "./app", "/lib/ld-musl-x86_64.so.1 --library-path . -- ./app");
}

Test(loader, in_a_wrapper_script)
{
    assert_map_of("--module magic", "sh -c 'exec " MAGIC "'", "sh -c 'exec " LOADER MAGIC "'");
}

Test(loader, without_a_program_runs_as_it_is)
{
    assert_same_outcome(shell(HWCOV " run -- " LOADER "--version"), shell(LOADER "--version"), "");
    assert_contains(shell(HWCOV " run -- " LOADER "--list " MAGIC).out, "libc.so");
    assert_contains(shell(HWCOV " run -- " LOADER "./absent").err, "cannot run ./absent");
}

Test(loader, heap_findings_name_the_program)
{
    build_overflow();
    struct outcome checked = shell(HWCOV " run --heap -- " LOADER "./overflow");
    assert_contains(checked.err, "heap-buffer-overflow");
    assert_contains(checked.err, "overflow.c:2");
}

static void pack(const char *program)
{
    cr_assert_eq(shell("ln -sf %s payload", program).code, 0);
}

Test(packer, of_upx_is_passed_before_the_entry_point)
{
    pack(MAGIC);
    assert_map_of("", MAGIC, PROGRAMS "packer-marked");
    assert_map_of("--source soft-pt", MAGIC, PROGRAMS "packer-marked");
    shell("touch shared");
    assert_map_of("", MAGIC, PROGRAMS "packer-marked");
}

Test(packer, of_upx_takes_the_heap_checker)
{
    build_overflow();
    pack("overflow");
    assert_contains(shell(HWCOV " run --heap -- " PROGRAMS "packer-marked").err,
                    "heap-buffer-overflow");
}

static void assert_decisions_of(const char *program)
{
    pack(program);
    decision_list wanted = observe_stepped(program).decisions;
    cr_assert_gt(wanted.count, 0);
    assert_same_decisions(observe_hwcov("--module '*.unpacked'", PROGRAMS "packer").decisions,
                          wanted, "soft");
    assert_same_decisions(
        observe_hwcov("--source soft-pt --module '*.unpacked'", PROGRAMS "packer").decisions,
        wanted, "soft-pt");
}

Test(packer, of_any_kind_gives_the_edges_of_single_stepping)
{
    assert_decisions_of(PROGRAMS "branches");
    assert_decisions_of(PROGRAMS "branches-no-pie");
    shell("touch shared");
    assert_decisions_of(PROGRAMS "branches");
}

Test(packer, of_any_kind_gives_steady_maps_that_tell_inputs_apart)
{
    pack(MAGIC);
    /* The packer's own C library is in scope, and takes other paths at other addresses. */
    static const char run[] =
        "printf %s | " HWCOV " run --module '*.unpacked' --map %s -- " PROGRAMS "packer";
    cr_assert_str_empty(shell(run, "xx", "first").err);
    shell(run, "xx", "again");
    shell(run, "BU", "deeper");
    cr_assert_eq(shell("cmp first again").code, 0);
    cr_assert_eq(shell("cmp first deeper").code, 1);
}

Test(packer, reports_keep_the_unpacked_program)
{
    pack(MAGIC);
    shell("mkdir in; printf BU >in/a");
    struct outcome direct = shell(HWCOV " cov -i in -o direct -- " MAGIC);
    struct outcome packed = shell(HWCOV " cov -i in -o packed -- " PROGRAMS "packer-marked");
    cr_assert_eq(packed.code, 0, "%s%s", direct.err, packed.err);
    static const char blocks[] = "sed 's/.*+//' %s/coverage.modoff";
    cr_assert_str_not_empty(shell(blocks, "direct").out);
    cr_assert_str_eq(shell(blocks, "packed").out, shell(blocks, "direct").out);
}

Test(packer, reports_keep_a_program_that_runs_from_a_memfd)
{
    struct outcome built =
        shell("echo 'int main(int c, char **v, char **e) { int fd = memfd_create(\"inner\", 1); "
              "sendfile(fd, open(v[1], 0), 0L, 1L << 30); fexecve(fd, v + 2, e); }' | "
              "cc -w -D_GNU_SOURCE -include fcntl.h -include sys/mman.h -include sys/sendfile.h "
              "-include unistd.h -xc - -o outer; mkdir in; printf BU >in/a; printf xx >in/b");
    cr_assert_eq(built.code, 0, "%s", built.err);
    shell(HWCOV " cov -i in -o direct -- " MAGIC);
    shell(HWCOV " cov -i in -o packed -- ./outer " MAGIC " magic");
    const char *wanted = shell("sed 's/.*+//' direct/coverage.modoff").out;
    cr_assert_str_not_empty(wanted);
    cr_assert_str_eq(shell("sed -n 's/.*inner.*+//p' packed/coverage.modoff").out, wanted);
}

Test(generated, in_a_files_own_code_is_named_by_the_reports)
{
    struct outcome outcome = shell(HWCOV " cov -o out -- " PROGRAMS "generated patched-branch");
    assert_contains(outcome.err, "has changed in generated");
    assert_contains(outcome.out, "1 ran generated code");
}

Test(generated, is_counted_in_the_reports)
{
    static const char *const ways[] = {"rwx", "wx", "dual"};
    shell("mkdir in; for i in 1 2 3 4 5; do echo $i >in/$i; done");
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        assert_contains(
            shell(HWCOV " cov -j 2 -i in -o %s -- " PROGRAMS "generated %s", ways[i], ways[i]).out,
            "5 ran generated code");
    assert_contains(shell(HWCOV " merge -o sum wx dual").out, "10 ran generated code");
    assert_contains(read_file(scratch("sum/report.json"), NULL), "\"generated\"");
    cr_assert_null(strstr(shell(HWCOV " cov -i in -o none -- " PROGRAMS "vdso").out, "generated"));
}

Test(generated, is_reported_as_not_covered)
{
    static const char *const ways[] = {"rwx", "wx", "dual"};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        assert_contains(shell(HWCOV " run -- " PROGRAMS "generated %s", ways[i]).err,
                        "not covered");
    cr_assert_str_empty(shell(HWCOV " run --clock fixed -- " PROGRAMS "vdso").err);
}
