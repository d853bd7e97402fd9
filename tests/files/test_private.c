/* Private files as users meet them: with stock programs, crashes and kills. */
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/reset/bed.h"

#define CONVERTER BUILD_ROOT TARGETS_OF("files") "converter"
#define OPENER RESET_PROGRAMS "opener"
#define DESCRIBE "find work -printf '%%p %%y %%m %%s %%T@ %%C@\\n' | sort"

static struct bed bed, other;

static void use_own_tmpdir(void)
{
    mkdir(scratch("tmp"), 0700);
    setenv("TMPDIR", scratch("tmp"), 1);
}

/* Without protection keys, hwcov repeats some runs of native code, and each of those prints. */
static void assert_prints(const char *script, const char *once)
{
    uint64_t before = runner_stats(bed.runner)->repeats;
    const char *printed = bed_run(&bed, script), *wanted = once;
    for (uint64_t i = before; i < runner_stats(bed.runner)->repeats; i++)
        wanted = format("%s%s", wanted, once);
    cr_assert_str_eq(printed, wanted);
}

/* The input is the script. Each run must print what the first native one does, and leave `work`. */
static void assert_as_native(const char *set_up, const char *script)
{
    cr_assert_eq(shell("mkdir work && cd work && %s && cp -a . ../copy", set_up).code, 0);
    const char *before = shell(DESCRIBE).out;
    FILE *file = fopen(scratch("script"), "w");
    cr_assert(file && fputs(script, file) >= 0 && fclose(file) == 0);
    struct outcome native = shell("cd copy && sh -e ../script");
    cr_assert_eq(native.code, 0, "%s", native.err);
    for (int is_native = 0; is_native < 2; is_native++) {
        bed_init(&bed, (struct target){ARGV("/bin/sh", "-e", "@@"), scratch("work"),
                                       .source = is_native ? SOURCE_NONE : SOURCE_SOFT});
        for (int run = 0; run < 2; run++) {
            assert_prints(script, native.out);
            cr_assert_eq(bed.result.status, 0);
        }
        bed_finish(&bed);
    }
    cr_assert_str_eq(shell(DESCRIBE).out, before);
}

Test(programs, archivers)
{
    assert_as_native("mkdir -p src/sub && seq 999 >src/sub/a && ln -s sub/a src/l && "
                     "tar czf t.tgz -C src . && seq 9 >n && gzip n",
                     "gzip -d n.gz; tar xf t.tgz; ls -R; cat n; wc l; stat -c '%a %Y' . sub sub/a");
}

Test(programs, a_written_program_runs)
{
    assert_as_native("true", "mkdir bin; cp /bin/echo bin/say; bin/say one\n"
                             "printf '#!/bin/sh\\n$(dirname $0)/say two' >bin/s; chmod +x bin/s\n"
                             "bin/s; cd bin; basename $(pwd -P); exec ./s");
}

Test(programs, a_large_folder_is_merged_moved_and_removed)
{
    assert_as_native("mkdir big && (cd big && seq 2000 | xargs touch)",
                     "touch big/new; rm big/7; ls big | cksum; mv big moved; ls . moved | cksum\n"
                     "rm -r moved; ls");
}

/* Past the agent's limit, mv copies it. */
Test(programs, deep_folders_are_moved)
{
    assert_as_native("mkdir -p a/$(seq -s/ 15) b/$(seq -s/ 30); ln -s x a/$(seq -s/ 15)/l",
                     "mv a c; mv b d; find . | sort | cksum");
}

Test(programs, links_in_proc_and_devices)
{
    assert_as_native("echo old >f", "exec 3<f; echo more >>/proc/self/fd/3; cat f - <&3\n"
                                    "echo gone >/dev/null; exec 4>g; echo x >/dev/fd/4; cat g\n"
                                    "[ $(readlink /proc/self/fd/4) = $(pwd -P)/g ]");
}

Test(programs, git_commits)
{
    require_program("git");
    assert_as_native("git init -q . && echo a >a",
                     "git add a; git -c user.name=n -c user.email=e commit -qm first\n"
                     "git mv a b; git status --short; git log --format=%s");
}

Test(runs, find_what_was_open_at_the_start_after_any_end)
{
    shell("mkdir work; printf old >work/log; printf 0 >work/counter");
    const char *before = shell(DESCRIBE).out;
    for (enum reset_kind reset = RESET_FORK; reset <= RESET_SNAPSHOT; reset++) {
        bed_init(&bed, (struct target){ARGV(CONVERTER, "@@"), scratch("work"), .reset = reset});
        for (const char *const *input = ARGV("a", "b", "crash", "c", "d"); *input; input++) {
            cr_assert_str_eq(bed_run(&bed, *input), "old/1 head/1 temporary/0 /1 0 0\n");
            cr_assert_eq(bed.result.status & 0xff7f, (*input)[1] ? SIGABRT : 0);
            if (**input == 'c')
                assert_ok(runner_run(bed.runner, "hang", 4, 50, &bed.result));
        }
        cr_assert_str_eq(runner_stats(bed.runner)->start, "input");
        cr_assert_eq(runner_stats(bed.runner)->restarts, 0);
        bed_finish(&bed);
    }
    cr_assert_str_eq(shell(DESCRIBE "; cat work/log work/counter").out, format("%sold0", before));
}

Test(runs, that_remove_their_working_directory_are_told_of_once)
{
    shell("mkdir in; echo a >in/a; echo b >in/b; echo c >in/c");
    struct outcome outcome = shell("'" HWCOV "' doctor -i in -- " OPENER " folder @@");
    const char *told = strstr(outcome.err, "started afresh after each such run");
    cr_assert_not_null(told, "%s", outcome.err);
    cr_assert_null(strstr(told + 1, "started afresh after each such run"), "%s", outcome.err);
    cr_assert_neq(shell("test -e folder").code, 0);
}

Test(runs, that_start_early_are_told_of_once)
{
    shell("mkdir in; echo a >in/a");
    const char *said = shell("'" HWCOV "' doctor -i in -- " OPENER " fifo @@").err;
    const char *told = strstr(said, "runs start at the program's openat");
    cr_assert_not_null(told, "%s", said);
    cr_assert_null(strstr(told + 1, "runs start at"), "%s", said);
}

Test(runs, leave_the_store_no_larger)
{
    use_own_tmpdir();
    const char *script = "read n <$0; mkdir -p d$n/e; : >d$n/e/f; : >f$n; echo *";
    bed_init(&bed, (struct target){ARGV("/bin/sh", "-c", script, "@@"), scratch("."),
                                   .source = SOURCE_NONE});
    const char *first = NULL;
    for (int run = 0; run < 20; run++) {
        assert_contains(bed_run(&bed, format("%d\n", run)), format("d%d f%d ", run, run));
        const char *count = shell("find tmp | wc -l").out;
        first = first ?: count;
        cr_assert_str_eq(count, first);
    }
    bed_finish(&bed);
}

Test(runs, of_two_instances_do_not_meet)
{
    require_program("flock");
    const char *shared = format("/dev/shm/private-files-test-%d", getpid());
    const char *script =
        format("exec 3<lock 4<.; flock -n 3 && flock -n 4 && mkdir made %s && echo ok", shared);
    shell("touch lock");
    int file = open(scratch("lock"), O_RDONLY | O_CLOEXEC);
    int folder = open(scratch("."), O_RDONLY | O_CLOEXEC);
    cr_assert(flock(file, LOCK_EX) == 0 && flock(folder, LOCK_EX) == 0);
    struct target target = {ARGV("/bin/sh", "@@"), scratch(".")};
    bed_init(&bed, target);
    bed_init(&other, target);
    cr_assert_str_eq(bed_run(&bed, script), "ok\n");
    cr_assert_str_eq(bed_run(&other, script), "ok\n");
    cr_assert(access(scratch("made"), F_OK) < 0 && access(shared, F_OK) < 0);
    bed_finish(&bed);
    bed_finish(&other);
}

Test(runs, a_link_to_the_users_folder_does_not_mislead_the_reset)
{
    shell("mkdir -p kept d; echo mine >kept/f");
    bed_init(&bed, (struct target){ARGV("/bin/sh", "@@"), scratch(".")});
    const char *script = "touch d/f; rm -r d; ln -s $PWD/kept d; cat d/f; echo spoilt >d/f";
    cr_assert_str_eq(bed_run(&bed, script), "mine\n");
    cr_assert_str_eq(bed_run(&bed, script), "mine\n");
    bed_finish(&bed);
    cr_assert_str_eq(read_file(scratch("kept/f"), NULL), "mine\n");
}

Test(runs, a_fixed_input_path_is_a_file_like_any)
{
    shell("echo mine >rc");
    const char *script = "ls; cat rc; echo b >>rc; mv rc moved; ls; cat moved";
    bed_init(&bed,
             (struct target){ARGV("/bin/sh", "-c", script), scratch("."), .input_path = "rc"});
    shell("rm rc");
    cr_assert_str_eq(bed_run(&bed, "a\n"), "rc\na\nmoved\na\nb\n");
    cr_assert_str_eq(bed_run(&bed, "c\n"), "rc\nc\nmoved\nc\nb\n");
    bed_finish(&bed);
    script = "mkdir -p conf/app; cd conf/app; touch other; ls; cat rc";
    bed_init(&bed, (struct target){ARGV("/bin/sh", "-c", script), scratch("."),
                                   .input_path = "conf/app/rc"});
    cr_assert_str_eq(bed_run(&bed, "a\n"), "other\nrc\na\n");
    bed_finish(&bed);
}

static int run_alone(const char *script)
{
    int status;
    bed_init(&bed, (struct target){ARGV("/bin/sh", "-e", "@@"), scratch(".")});
    assert_ok(runner_run_alone(bed.runner, script, strlen(script), 60000, &status));
    bed_finish(&bed);
    return WEXITSTATUS(status);
}

#define HAS_AGENT "grep -q memfd: /proc/$$/maps"

Test(alone, a_program_keeps_the_agent_only_if_it_changes_files)
{
    shell("touch mine");
    cr_assert_eq(run_alone("echo >/dev/null; if " HAS_AGENT "; then exit 5; fi"), 0);
    cr_assert_eq(run_alone("rm mine; if " HAS_AGENT "; then exit 5; fi"), 5);
    cr_assert_eq(access(scratch("mine"), F_OK), 0);
}

Test(alone, one_that_changes_files_only_without_it_cannot)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 0)
        cr_skip_test("this kernel has no Landlock");
    shell("touch mine");
    cr_assert_eq(run_alone(HAS_AGENT " || rm mine"), 1);
    cr_assert_eq(access(scratch("mine"), F_OK), 0);
}

Test(commands, only_those_that_replay_inputs_have_private_files)
{
    shell("mkdir in; echo a >in/a");
    shell(HWCOV " run -- touch by-run; " HWCOV " cov -o r1 -- touch by-cov");
    shell(HWCOV " run --files private -- touch private");
    shell(HWCOV " cov -i in -o r2 -- cp @@ by-corpus");
    shell(HWCOV " cov --files real -i in -o r3 -- cp @@ by-real");
    assert_contains(shell(HWCOV " doctor -i in -- cp @@ by-doctor").out, "exit code 0");
    cr_assert_str_eq(shell("echo by-* private*").out, "by-cov by-real by-run private*\n");
}

Test(commands, leave_nothing_in_tmpdir)
{
    use_own_tmpdir();
    shell("mkdir in; echo a >in/a");
    static const char litter[] = "mkdir -p $0.d/$(seq -s/ 50); chmod 0 $0.d/1/2 $0.d";
    for (const char *const *files = ARGV("private", "real"); *files; files++) {
        struct outcome outcome =
            shell(HWCOV " cov --files %s -i in -o r -- sh -c '%s' @@", *files, litter);
        cr_assert_eq(outcome.code, 0, "%s", outcome.err);
        cr_assert_str_empty(shell("ls -A tmp").out);
    }
}

Test(commands, remove_what_a_killed_keeper_has_left)
{
    use_own_tmpdir();
    bed_init(&bed, (struct target){ARGV("/bin/cat", "@@")});
    const char *in_use = shell("mkdir tmp/hwcov-mine; ls tmp").out;
    shell("mkdir -p in tmp/hwcov-01234567890123/root/a; echo a >in/a");
    shell(HWCOV " cov -i in -o r -- cat @@");
    cr_assert_str_eq(shell("ls tmp").out, in_use);
    bed_finish(&bed);
}

Test(commands, a_program_that_changes_its_user_gets_real_files_and_a_warning)
{
    require_program("perl");
    if (geteuid() != 0)
        cr_skip_test("only root can change its user");
    shell("mkdir -m 777 open");
    struct outcome outcome = shell("cd open; " HWCOV " run --files private -- "
                                   "perl -e '$> = 65534; open F, q(>made)'");
    assert_contains(outcome.err, "from there on it uses the real ones");
    cr_assert_eq(access(scratch("open/made"), F_OK), 0);
}
