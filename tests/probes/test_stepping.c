/* Probes leave a program as it is. The judge is a native run. */
#include "config.h"
#include "tests/probes/rows.h"

void probe_every_instruction(const char *name)
{
    const char *program = format(PROGRAMS "%s", name);
    shell("objdump -d -j .text --no-show-raw-insn %s | awk -F: '/^ +[0-9a-f]+:/ && $2 ~ "
          "/^.(j|call|ret|loop|mov|lea|cmp|test|push |pop |add|sub|syscall|"
          "b(l?r?|[.]..)\\t|[ct]bn?z|adr|ld[rp]|st[rp])/"
          "{ print \"0x\" $1 \", inc, 0, 1\" }' | tr -d ' ' >notes",
          program);
    struct outcome native = run_under("", program);
    for (const char *const *source = (const char *[]){"none", "soft", NULL}; *source; source++) {
        const char *wrapper =
            format(HWCOV " run --source %s --ijon notes --map %s.map --", *source, *source);
        assert_same_outcome(run_under(wrapper, program), native, *source);
        shell("tail -c 69632 %s.map >%s.counts", *source, *source);
    }
    cr_assert_gt(atoi(shell("tr -d '\\0' <none.counts | wc -c").out), 30);
    cr_assert_eq(shell("cmp none.counts soft.counts").code, 0, "%s", name);
}

Test(stepping, compiled_code)
{
    probe_every_instruction("branches");
    probe_every_instruction("branches-stripped");
    probe_every_instruction("exceptions");
    probe_every_instruction("longjmp");
}

/* Under the CmpLog server, twice in one process. */
static void assert_as_native(const char *way, const char *command)
{
    struct outcome native = shell("%s", command);
    struct outcome served = shell(
        BUILD_ROOT "/tests/run/afl-drive cmplog 2 'exec " HWCOV " afl %s -- %s'", way, command);
    cr_assert_eq(served.code, native.code, "%s: %s", command, served.err);
    cr_assert_str_eq(served.out, format("%s%s", native.out, native.out), "%s", command);
}

static void programs_keep_their_ways(const char *way)
{
    static const char *const names[] = {"signal_handlers", "signal_altstack", "signal_suspend",
                                        "thread_life",     "plugins",         "exceptions-static",
                                        "branches-no-pie", "backtrace"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_as_native(way, format(PROGRAMS "%s", names[i]));
}

EACH_WAY(stepping, programs_keep_their_ways)

Test(stepping, own_traps_and_masks)
{
    assert_as_native("--probes traps", SUBJECTS "trapper");
}

Test(stepping, a_thread_that_is_older_than_the_agent)
{
    struct outcome outcome =
        shell("AWAIT_ROUNDS=1 " HWCOV " run --source none --compcov -- " SUBJECTS "early-thread");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    struct afl_client client;
    serve_cmplog(&client, 2, "--probes traps --reset fork -- " SUBJECTS "early-thread");
    for (int run = 0; run < 2; run++)
        cr_assert_not_null(find_bytes(log_run(&client, "", 0), "early", "last"));
    afl_client_finish(&client, SIGTERM);
}

/* Its tables lie among its code. */
Test(stepping, openssl_digests)
{
    require_program("openssl");
    assert_as_native("--probes traps", "openssl dgst -sha256 " SUBJECTS "maze");
    assert_as_native("--probes jumps", "openssl dgst -sha512 " SUBJECTS "maze");
}

#if HAVE_I386_LIBC
Test(slow_i386, every_instruction_is_probed)
{
    probe_every_instruction("i386/branches");
    probe_every_instruction("i386/exceptions");
    probe_every_instruction("i386/longjmp");
}

static void programs_log_as_they_run(const char *way)
{
    static const char *const names[] = {"signal_handlers", "signal_altstack", "threads",
                                        "exceptions",      "branches-static", "backtrace"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_as_native(way, format(PROGRAMS "i386/%s", names[i]));
}

EACH_WAY(slow_i386, programs_log_as_they_run)
#endif
