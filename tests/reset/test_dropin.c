/* hwcov as afl-qemu-trace, under the real AFL++ tools. */
#include "tests/reset/bed.h"
#include "tests/run/afl_client.h"

#define PARSER RESET_PROGRAMS "parser"
#define QEMU_ADDRESS(symbol) \
    "$(printf %%#x $((0x4000000000 + 0x$(nm " PARSER " | sed -n 's/ T " symbol "$//p'))))"

static void set_up(void)
{
    require_program("afl-showmap");
    setenv("AFL_PATH", BUILD_ROOT "/cli/afl", true);
    setenv("AFL_DEBUG_CHILD", "1", true);
    shell("mkdir in; printf one >in/1; printf second >in/2");
}

TestSuite(dropin, .init = set_up);

Test(dropin, gives_the_map_of_hwcov_afl)
{
    struct outcome outcome =
        shell("afl-showmap -Q -t 60000 -o qemu -- " PARSER " in/1 &&"
              "afl-showmap -t 60000 -o own -- " HWCOV " afl -- " PARSER " in/1 &&"
              "test -s own && cmp qemu own");
    cr_assert_eq(outcome.code, 0, "%s%s", outcome.out, outcome.err);
}

Test(dropin, takes_qemu_addresses_for_the_loop_and_its_hook)
{
    struct outcome outcome = shell(
        "AFL_QEMU_PERSISTENT_ADDR=" QEMU_ADDRESS("parse") " AFL_QEMU_PERSISTENT_RET=" QEMU_ADDRESS(
            "finish") " AFL_QEMU_PERSISTENT_HOOK=" RESET_PROGRAMS "libhook.so"
                      " afl-showmap -Q -t 60000 -i in -o maps -- " PARSER " @@ 2>&1");
    assert_contains(outcome.out, "call 2: second 3.0\nreturned\n");
    cr_assert_null(strstr(outcome.out, "finish\n"));
}

Test(dropin, honours_ranges_and_the_exit_point)
{
    struct outcome outcome =
        shell("AFL_EXITPOINT=" QEMU_ADDRESS("finish") " AFL_QEMU_EXCLUDE_RANGES=" QEMU_ADDRESS(
            "parse") "-" QEMU_ADDRESS("finish") " afl-showmap -Q -t 60000 -o less -- " PARSER
                                                " in/1 2>&1");
    assert_contains(outcome.out, "returned");
    cr_assert_null(strstr(outcome.out, "finish\n"));
    cr_assert_eq(shell("AFL_EXITPOINT=finish afl-showmap -Q -t 60000 -o all -- " PARSER " in/1;"
                       "test $(wc -l <less) -lt $(wc -l <all)")
                     .code,
                 0);
}

Test(dropin, warns_of_what_it_cannot_honour)
{
    struct outcome outcome =
        shell("AFL_INST_RATIO=50 afl-showmap -Q -t 60000 -o map -- " PARSER " in/1 2>&1");
    assert_contains(outcome.out, "AFL_INST_RATIO is ignored");
    outcome =
        shell("AFL_ENTRYPOINT=0x4001851000 afl-showmap -Q -t 60000 -o map -- " PARSER " in/1 2>&1");
    assert_contains(outcome.out, "library.so+0xOFFSET");
}

static uint32_t announced_size(const char *settings)
{
    static struct afl_client client;
    struct afl_client_options options = {
        .command = format(
            "exec env %s AFL_INST_LIBS=1 " BUILD_ROOT "/cli/afl/afl-qemu-trace " PARSER, settings),
        .input_path = scratch("input"),
        .modern = true,
    };
    assert_ok(afl_client_init(&client, &options));
    uint32_t size = client.map_size;
    afl_client_finish(&client, 0);
    return size;
}

Test(dropin, keeps_to_the_map_that_the_python_cmin_assumes)
{
    cr_assert_gt(announced_size("-u AFL_MAP_SIZE"), 65536);
    cr_assert_eq(announced_size("-u AFL_MAP_SIZE AFL_QUIET=1"), 65536);
    cr_assert_gt(announced_size("AFL_MAP_SIZE=1000000 AFL_QUIET=1"), 65536);
}
