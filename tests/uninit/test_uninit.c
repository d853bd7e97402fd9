/* --uninit, judged by Valgrind's Memcheck. */
#include <stdio.h>
#include <string.h>

#include "config.h"
#include "tests/support/support.h"

#define USES BUILD_ROOT "/tests/uninit/uninit-uses-"
#define SHOW_MAP \
    "AFL_SKIP_BIN_CHECK=1 afl-showmap -t 20000 %s -- " HWCOV " afl --uninit -- " USES "O2 one"
#define FINDING "WARNING: MemorySanitizer: use-of-uninitialized-value"

#if HAVE_LABELS

/* What has been printed from the start of a case to the next. */
static const char *output_of(const char *all, const char *name)
{
    const char *start = strstr(all, format("case %s\n", name));
    cr_assert_not_null(start, "no %s in: %s", name, all);
    const char *end = strstr(start, "\ncase ") ?: start + strlen(start);
    return format("%.*s", (int)(end - start), start);
}

static const char *ask_memcheck(const char *program)
{
    require_program("valgrind");
    return shell("valgrind -q --read-inline-info=no %s", program).err;
}

static const char *agree(const char *theirs, const char *program)
{
    const char *ours = shell(HWCOV " run --uninit -- %s", program).err;
    unsigned count = 0;
    for (const char *at = theirs; (at = strstr(at, "case ")); at++, count++) {
        char name[32];
        cr_assert_eq(sscanf(at, "case %31s", name), 1);
        const char *judged = output_of(theirs, name), *found = output_of(ours, name);
        bool is_bad = strstr(judged, "uninitialised");
        cr_expect_eq(is_bad, name[0] == 'b', "Memcheck: %s", judged);
        cr_expect_eq(!!strstr(found, "Sanitizer"), is_bad, "%s", found);
        cr_expect(!is_bad || strstr(found, FINDING), "%s", found);
    }
    cr_assert_geq(count, 22);
    return ours;
}

static void tells_origins(const char *ours)
{
    const char *heap = strstr(output_of(ours, "bad_copied"), "created by a heap allocation");
    cr_assert(heap && strstr(heap, " in fresh "), "%s", ours);
    const char *stack = strstr(output_of(ours, "bad_frame"), "in the stack frame");
    cr_assert(stack && strstr(stack, " in bad_frame "), "%s", ours);
}

Test(uninit, agrees_with_memcheck_without_optimization)
{
    const char *theirs = ask_memcheck(USES "O0");
    tells_origins(agree(theirs, USES "O0"));
    shell("strip -o stripped " USES "O0; strip -g -o symbols " USES "O0");
    agree(theirs, "./stripped");
    agree(theirs, "./symbols");
}

Test(uninit, agrees_with_memcheck_on_optimized_code)
{
    tells_origins(agree(ask_memcheck(USES "O2"), USES "O2"));
}

Test(uninit, each_run_of_the_forkserver_has_its_own_marks)
{
    require_program("afl-showmap");
    shell("mkdir in; printf bad_leaf >in/1; printf good_strings >in/2; printf good_kernel >in/3");
    cr_assert_eq(shell(SHOW_MAP, "-i in -o maps").code, 0);
    cr_assert_eq(shell(SHOW_MAP, "-o map <in/1").code, 2);
}

Test(uninit, triage_has_a_bucket_for_each_use_and_regress_replays_it)
{
    shell("mkdir in; for name in bad_frame bad_heap_branch good_masks; do printf $name >in/$name; "
          "done");
    struct outcome triage = shell(HWCOV " triage --no-minimize -i in -o store -- " USES "O2 one");
    cr_assert_str_eq(shell("ls store | grep -c use-of-uninitialized-value").out, "2\n", "%s%s",
                     triage.out, triage.err);
    struct outcome regress = shell(HWCOV " regress store -- " USES "O2 one");
    assert_contains(regress.out, "2 open");
}

Test(uninit, says_what_it_would_need)
{
    assert_contains(shell(HWCOV " run --uninit --source none -- true").err, "use --source soft");
    shell("mkdir in; echo >in/a");
    assert_contains(shell(HWCOV " triage --uninit --reset snapshot -i in -o store -- true").err,
                    "--reset fork");
}

#else

Test(uninit, says_what_it_would_need)
{
    assert_contains(shell(HWCOV " run --uninit -- true").err, "needs the translator");
}

#endif
