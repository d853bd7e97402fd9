/* --sysroot, on a device image whose loader, library and settings this machine lacks. */
#include "tests/i386/tools/build.h"

#define DEVICE SOURCE_ROOT "/tests/i386/tools/programs/device.c"
#define RUN HWCOV " run --sysroot root "

/* As in real images, the links are absolute. */
static void make_image(unsigned bits)
{
    const char *cc = bits == 32 ? CC_I386 : "cc";
    must(shell("mkdir -p root/lib root/usr/lib root/bin root/etc root/opt && cd root && "
               "for name in %s libc.so.6; do "
               "    cp $(%s -print-file-name=$name) lib || exit; "
               "done && mv lib/ld-linux* opt/loader && ln -s /opt/loader lib/ld-device.so.1 && "
               "%s -shared -fPIC -DLIBRARY " DEVICE " -o usr/lib/libdevice.so && "
               "%s " DEVICE " -Lusr/lib -ldevice -Wl,--dynamic-linker=/lib/ld-device.so.1 "
               "-o opt/multi && ln -s /opt/multi bin/device && "
               "cp usr/lib/libdevice.so lib/libplugin.so && echo model-7 >etc/device.conf",
               bits == 32 ? "ld-linux.so.2" : "ld-linux-x86-64.so.2", cc, cc, cc));
}

static void check_runs(unsigned bits)
{
    static const char *const commands[] = {"--source soft -- root/bin/device",
                                           "--source none -- /bin/device",
                                           "--source soft-pt -- device exec /bin/device"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        cr_assert_str_eq(must(shell("printf A | " RUN "%s", commands[i])),
                         format("model-7\n65 %u\n", bits / 8), "%s", commands[i]);
    assert_contains(must(shell(RUN "-- device self")), "/root/opt/multi 1\n");
}

static void check_tools(void)
{
    must(shell("mkdir in && printf '!' >in/bad && printf A >in/good"));
    assert_contains(
        must(shell(HWCOV " triage --sysroot root --runs 1 --no-minimize --timeout 60000 "
                         "--module 'libdevice*' -i in -o store -- device")),
        "heap-buffer-overflow in device_check");
    assert_contains(shell("cd / && " HWCOV " regress %s", scratch("store")).out, "heap-buffer");
    assert_contains(shell(RUN "--call 'device_check(text)' -- libdevice.so in/good").err,
                    "returned 65");
}

Test(sysroot, of_a_32_bit_device)
{
    make_image(32);
    check_runs(32);
    check_tools();
}

Test(slow_sysroot, under_the_debugger)
{
    require_program("gdb");
    make_image(32);
    check_tools();
    const char *stack = shell(HWCOV " debug store/heap* --batch --ex backtrace").out;
    assert_contains(stack, " in device_check ");
    assert_contains(stack, " in main ");
}

Test(sysroot, of_a_64_bit_device)
{
    make_image(64);
    check_runs(64);
}

Test(slow_sysroot, with_the_tools_in_64_bits)
{
    make_image(64);
    check_tools();
}

Test(sysroot, finds_each_file_on_its_side)
{
    make_image(32);
    must(shell("echo mine >file && ln -s ../../../../etc/device.conf root/etc/climbs && "
               "ln -s loop root/etc/loop && ln -s /etc/passwd root/etc/escapes && "
               "printf '#!/bin/device show\\n' >root/bin/script && chmod +x root/bin/script"));
    const char *const cases[][2] = {
        {"show /etc/climbs", "model-7\n"},
        {"show /etc/loop", "nothing\n"},
        {"show /etc/escapes", "nothing\n"},
        {"open /etc/climbs", "a link\n"},
        {"open /etc/device.conf", "no link\n"},
        {"show file", "mine\n"},
        {format("show %s", scratch("file")), "mine\n"},
        {"exec /bin/script", "#!/bin/device show\n"},
        {"exec /bin/echo of the machine", "of the machine\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(must(shell(RUN "-- device %s", cases[i][0])), cases[i][1], "%s",
                         cases[i][0]);
    assert_contains(
        must(shell("QEMU_LD_PREFIX=root AFL_PATH=" BUILD_ROOT "/cli/afl AFL_DEBUG_CHILD=1"
                   " afl-showmap -Q -t 60000 -o map -- root/opt/multi <file")),
        "model-7");
}

Test(sysroot, names_what_is_missing)
{
    make_image(32);
    must(shell("mkdir -p empty other/lib && cp /lib64/ld-linux-x86-64.so.2 other/lib/ld-device.so.1"
               " && rm root/usr/lib/libdevice.so"));
    static const char *const cases[][2] = {
        {"-- root/opt/multi", "needs the loader /lib/ld-device.so.1, which is missing; install it, "
                              "or give the root folder that has it to --sysroot"},
        {"--sysroot empty -- root/opt/multi", "/empty; give --sysroot the folder that holds lib/"},
        {"--sysroot other -- root/opt/multi", "is for another architecture"},
        {"--sysroot absent -- root/opt/multi", "--sysroot: cannot open 'absent'"},
        {"--sysroot root/opt/multi -- true", "is no folder; unpack or mount"},
        {"--sysroot root -- absent", "no such program was found on PATH in "},
        {"--sysroot root -- device", "libdevice.so: cannot open"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = shell(HWCOV " run %s", cases[i][0]);
        cr_assert_neq(outcome.code, 0, "%s", cases[i][0]);
        assert_contains(outcome.err, cases[i][1]);
    }
}
