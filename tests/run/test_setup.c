/* hwcov as users get it: installed, without privilege, and asked what works. */
#include <unistd.h>

#include "tests/run/oracle.h"

#define BRANCHES PROGRAMS "branches"

static void assert_traces(const char *hwcov, const char *program)
{
    decision_list wanted = observe_stepped(program).decisions;
    struct outcome run = run_under(format("%s run --source soft --edges edges --", hwcov), program);
    cr_assert_eq(run.code, 7, "code %d: %s", run.code, run.err);
    assert_same_decisions(read_decisions("edges"), wanted, hwcov);
}

Test(setup, works_once_installed)
{
    struct outcome installed =
        shell("meson install -C " BUILD_ROOT " --no-rebuild --quiet --destdir '%s' && "
              "ln -s \"$(find \"$PWD\" -path '*/bin/hwcov')\" link",
              scratch("a prefix"));
    cr_assert_eq(installed.code, 0, "%s%s", installed.out, installed.err);
    assert_traces("./link", BRANCHES);
}

Test(setup, needs_no_privilege)
{
    shell("cp " HWCOV " " BRANCHES " . && chmod 777 . hwcov branches");
    const char *as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups ./hwcov";
    assert_traces(geteuid() == 0 ? as_nobody : "./hwcov", "./branches");
}

Test(setup, streams_pass_through)
{
    struct outcome run = shell("echo in | " HWCOV " run -- sh -c 'cat; echo error >&2; exit 9'");
    assert_same_outcome(run, (struct outcome){9, "in\n"}, "run");
    assert_contains(run.err, "error\n");
}

Test(setup, outputs_are_private)
{
    struct outcome modes =
        shell("umask 0; " HWCOV " run --source soft-pt --edges e --map m "
              "--record r -- " BRANCHES " >/dev/null; ls -d e m r; find e m r -perm /077");
    cr_assert_str_eq(modes.out, "e\nm\nr\n");
}

Test(doctor, reports_on_every_source)
{
    struct outcome text = shell(HWCOV " doctor");
    cr_assert_eq(text.code, 0, "%s", text.err);
    assert_contains(text.out, "etm");
    assert_contains(text.out, "soft-pt");
    struct outcome json = shell(HWCOV " doctor --json -- " BRANCHES " | python3 -m json.tool");
    cr_assert_eq(json.code, 0, "%s", json.err);
    assert_contains(json.out, "soft-pt");
}

Test(doctor, fails_on_a_bad_program)
{
    struct outcome tried = shell(HWCOV " doctor -- ./absent 2>&1");
    cr_assert_eq(tried.code, 1);
    assert_contains(tried.out, "./absent");
}
