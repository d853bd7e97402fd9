/* No false alarms: on small programs made to provoke them, and on real ones at work. */
#include <string.h>

#include "tests/shadow/ways.h"

static void expect_all_clean(const char *way, const char *program)
{
    for (const struct case_result *each = run_cases(way, program); each->name; each++)
        expect_clean(each);
}

static void run_correct_cases(const char *way)
{
    expect_all_clean(way, "correct");
    assert_clean(way, "own-operators", "ok_every_operator");
}

Test(correct, with_inline_checks)
{
    run_correct_cases(UNDER("soft"));
}

Test(correct, with_guards)
{
    run_correct_cases(PRELOADED(""));
}

Test(correct, in_a_static_program)
{
    expect_all_clean(UNDER("soft"), "correct-static");
}

Test(correct, with_musl)
{
    require_musl();
    expect_all_clean(UNDER("soft"), "correct-musl-static");
    expect_all_clean(PRELOADED(""), "correct-musl");
}

Test(correct, on_an_older_kernel)
{
    run_correct_cases(PRELOADED("guards=mprotect"));
}

/* `work` is a shell command in which "check" prefixes the program. It must print the same as it
 * does natively. */
static void assert_same_work(const char *program, const char *work)
{
    static const char *const ways[] = {PRELOADED(""), UNDER("soft")};
    require_program(program);
    struct outcome native = shell("check() { \"$@\"; }; %s", work);
    cr_assert(native.code == 0 && *native.out, "%s", native.err);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct outcome checked = shell("check() { %s\"$@\"; }; %s", ways[i], work);
        cr_assert(checked.code == 0 && !*checked.err, "%s: %s", ways[i], checked.err);
        cr_assert_str_eq(checked.out, native.out);
    }
}

Test(real, python)
{
    assert_same_work("python3", "check \"$(python3 -c 'import sys; print(sys.executable)')\" -S "
                                "-c 'import json, re, zlib; "
                                "text = json.dumps({str(i): [i] * (i % 9) for i in range(2000)}); "
                                "print(len(json.loads(text)), len(re.findall(r\"\\d+\", text)), "
                                "zlib.crc32(zlib.compress(text.encode())))'");
}

Test(real, perl)
{
    assert_same_work("perl", "check perl -e '$h{sprintf \"%x\", $_ * 7919} .= \"ab\" x ($_ % 9) "
                             "for 1..2000; $_ = join \",\", %h{sort keys %h}; "
                             "s/(ab)+/<$1>/g; print length'");
}

Test(real, sqlite)
{
    assert_same_work("sqlite3",
                     "check sqlite3 :memory: 'create table t as with recursive n(i) as (select 1 "
                     "union all select i + 1 from n where i < 2000) select i, hex(i * i) h from n; "
                     "create index x on t(h); select count(*), max(h) from t group by i % 7'");
}

Test(real, xmllint)
{
    assert_same_work("xmllint", "(echo '<a>'; seq -f '<b n=\"%g\">&lt;x</b>' 500; echo '</a>') >x; "
                                "check xmllint --format x && check xmllint --xpath 'sum(//@n)' x");
}

Test(real, git)
{
    assert_same_work("git", "export GIT_CONFIG_GLOBAL=/dev/null; rm -rf r; git init -q r; cd r; "
                            "seq 3000 >a; check git add a && sed -i /7/d a && check git diff && "
                            "check git write-tree");
}

Test(real, xz_with_threads)
{
    assert_same_work("xz", "seq 100000 >n; check xz -1 -T2 --block-size=100000 <n >n.xz && "
                           "check xz -d -T2 <n.xz >m && cksum n.xz m");
}
