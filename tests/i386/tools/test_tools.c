/* What hwcov does beside running, on the programs of other tests built for 32-bit x86. */
#include "base/file.h"
#include "tests/i386/tools/build.h"
#include "tests/probes/rows.h"
#include "tests/reset/bed.h"

#define each_source(source) \
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++)

static struct bed bed;

Test(i386_tools, call_passes_every_kind_of_argument)
{
    const char *library = build("records.so", "libraries/programs/records.c -shared -fPIC");
    each_source(source)
    {
        bed_init(&bed, (struct target){ARGV(library), .source = source,
                                       .call = "show(text, size, -1.5, \"a\", -1, 0x10, NULL, "
                                               "4, 5, ref:size, buffer:3)"});
        assert_contains(bed_run(&bed, "first"), "first 5 -1.50 a -1 16 0 4 5 5 ");
        assert_contains(bed_run(&bed, "2"), "2 1 -1.50 a -1 16 0 4 5 1 ");
        bed_finish(&bed);
    }
    assert_contains(shell("printf R | " HWCOV " run --heap --call 'unpack(buffer:16, ref:16, data, "
                          "size)' -- ./records.so")
                        .err,
                    "0 bytes to the right of 1-byte region");
}

Test(i386_tools, exact_counts_leave_room_for_many_threads)
{
    must(
        shell("echo '#include <pthread.h>\n"
              "pthread_barrier_t all; pthread_t threads[150];"
              "void *meet(void *unused) { pthread_barrier_wait(&all); return unused; }"
              "int main(void) { pthread_barrier_init(&all, 0, 150);"
              "for (int i = 0; i < 150; i++) if (pthread_create(threads + i, 0, meet, 0)) return 1;"
              "for (int i = 0; i < 150; i++) pthread_join(threads[i], 0); return 0; }' | " CC_I386
              " -pthread -xc - -o crowd"));
    assert_contains(
        must(shell("ulimit -s 8192; " HWCOV " run --edges edges -- ./crowd && cat edges")),
        " 150\n");
}

Test(i386_tools, a_block_that_the_checker_crowds_out_makes_no_crash)
{
    must(shell(
        "echo '#include <stdio.h>\n#include <stdlib.h>\n"
        "int main(void) { int c = getchar(); volatile char *p = malloc(c == 66 ? 2000 << 20 : 8);"
        "p[c == 79 ? 8 : 0] = 1; free((void *)p); return 0; }' | " CC_I386
        " -xc - -o greedy && mkdir in && printf B >in/big && printf O >in/over"));
    unsetenv("MALLOC_PERTURB_"); /* from meson; the C library would fill the block */
    must(shell("./greedy <in/big"));
    assert_contains(shell(HWCOV " run --heap -- ./greedy <in/big").err, "no addresses are left");
    assert_contains(shell(HWCOV " triage -i in -o out -- ./greedy").err,
                    "1 fail, 0 fail only sometimes, 1 do not fail");
}

static void check_replacements(const char *flags)
{
    build("licensed", format("libraries/programs/licensed.c -fno-builtin %s", flags));
    build("stand-ins.so", "libraries/programs/stand_ins.c -fno-builtin -shared -fPIC");
    static const char *const sources[] = {"soft", "soft-pt", "none"};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        cr_expect_str_eq(must(shell("printf Long | " HWCOV " run --source %s --replace "
                                    "tiny=return:7 --replace weigh=./stand-ins.so:heavier "
                                    "--replace strlen=./stand-ins.so:longer -- ./licensed",
                                    sources[i])),
                         "0 1126 7 104 104\n", "%s", sources[i]);
}

Test(i386_tools, replace_returns_numbers_and_calls_originals)
{
    check_replacements("");
    must(shell("cc -shared -fPIC -I" SOURCE_ROOT " -o wide.so " SOURCE_ROOT
               "/tests/libraries/programs/stand_ins.c"));
    assert_contains(shell(HWCOV " run --replace tiny=./wide.so:next -- ./licensed").err,
                    "build it with cc -m32");
}

Test(slow_i386_tools, replace_in_a_static_program)
{
    check_replacements("-O2 -static -DSTATIC");
}

static void expect_turns(struct target target, const char *scale)
{
    each_source(source)
    {
        target.source = source;
        bed_init(&bed, target);
        cr_assert_str_eq(bed_run(&bed, "one"), format("call 1: one %s\n", scale));
        cr_assert_str_eq(bed_run(&bed, "second"), format("call 2: second %s\n", scale));
        bed_finish(&bed);
    }
}

Test(i386_tools, the_loop_takes_arguments_and_hooks_of_either_width)
{
    const char *const *argv = ARGV(build("parser", "reset/programs/parser.c"), "@@");
    expect_turns((struct target){argv, .persistent = "parse", .input_args = "2,3"}, "1.5");
    build("narrow.so", "i386/tools/programs/hook.c -shared -fPIC");
    build("wide.so", "i386/tools/programs/hook.c -shared -fPIC -m64");
    expect_turns((struct target){argv, .persistent = "parse", .hook = scratch("narrow.so")}, "3.0");
    expect_turns((struct target){argv, .persistent = "parse", .hook = scratch("wide.so")}, "3.0");
    require_program("afl-showmap");
    assert_contains(
        shell("mkdir in; printf one >in/1; printf second >in/2; AFL_DEBUG_CHILD=1 "
              "AFL_PATH=" BUILD_ROOT "/cli/afl AFL_QEMU_PERSISTENT_HOOK=./wide.so "
              "AFL_QEMU_PERSISTENT_ADDR=$(printf %%#x $((0x40000000 + 0x$(nm parser | sed -n "
              "'s/ T parse$//p')))) afl-showmap -Q -t 60000 -i in -o maps -- ./parser @@ 2>&1")
            .out,
        "call 2: second 3.0\n");
}

Test(i386_tools, the_loop_finds_arguments_that_the_compiler_has_put_in_registers)
{
    must(shell("echo '#include <stdio.h>\n"
               "__attribute__((noinline, regparm(3))) int show(int n, char *data, int size)"
               "{ return dprintf(1, \"%%d %%.*s\", n + 1, size, data); }"
               "int main(int n, char **v) { return !show(n, *v, n); }' | " CC_I386
               " -O2 -xc - -o local"));
    bed_init(&bed,
             (struct target){ARGV(scratch("local")), .persistent = "show", .input_args = "2,3"});
    cr_assert_str_eq(bed_run(&bed, "one"), "2 one");
    cr_assert_str_eq(bed_run(&bed, "second"), "2 second");
    bed_finish(&bed);
}

static bool has_word(const struct afl_client *client, const char *word)
{
    return memmem(client->dictionary, client->dictionary_size, word, strlen(word));
}

static void check_comparisons(const char *flags)
{
    static struct afl_client client;
    build("puzzles", format("probes/programs/puzzles.c -s %s", flags));
    serve(&client, "-- ./puzzles strcmp @@");
    cr_expect(has_word(&client, "xyzzy-plugh"), "%s", flags);
    cr_expect(has_word(&client, "\x55\x1e\xed\x5e"), "%s", flags);
    afl_client_finish(&client, SIGTERM);
    static const char *const ways[] = {"auto", "jumps", "traps"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        serve_cmplog(&client, 0, format("--probes %s -- ./puzzles strcmp @@", ways[i]));
        entry_list entries =
            log_run(&client, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuv", 0);
        cr_expect_not_null(find_bytes(entries, "IJKLMN", "xyzzy-plugh"), "%s %s", flags, ways[i]);
        afl_client_finish(&client, SIGTERM);
    }
}

Test(i386_tools, cmplog_and_the_dictionary_have_the_arguments_of_routines)
{
    check_comparisons("-O2");
}

Test(slow_i386_tools, so_they_do_in_other_builds)
{
    check_comparisons("-O0");
    check_comparisons("-O2 -fno-pie -no-pie");
    check_comparisons("-O2 -static");
}

Test(i386_tools, ijon_reads_globals_and_arguments)
{
    static struct afl_client client;
    static const char notes[] = "step, ijon_max, position, 4\nstep, ijon_max, [esp+4], 1\n";
    const size_t extremes_size = 4096;
    build("maze", "probes/programs/maze.c");
    assert_ok(file_write(scratch("notes"), notes, strlen(notes)));
    struct afl_client_options options = serving_options("--ijon notes -- ./maze");
    options.modern = true;
    serve_with(&client, options);
    cr_assert_eq(serve_input(&client, "ddb"), 0);
    const uint64_t *extremes = (void *)(client.map.bytes + client.map_size - extremes_size);
    cr_assert(extremes[0] == 20 && extremes[1] == 'd');
    afl_client_finish(&client, SIGTERM);
    assert_contains(shell("echo 'step, max, rdi' >notes; " HWCOV " run --ijon notes -- ./maze").err,
                    "'rdi' is no register");
}

static void check_frontier(const char *flags)
{
    build("app", format("coverage/programs/guarded.c -g -fno-builtin %s", flags));
    must(shell("rm -rf out; mkdir -p in; printf GX >in/a; " HWCOV " cov -i in -o out -- ./app"));
    const char *info = read_file(scratch("out/lcov.info"), NULL);
    assert_contains(info, "FNDA:1,dispatch\n");
    assert_contains(info, "FNDA:0,risky\n");
    const char *risks = must(shell(
        "python3 -c 'import json; branches = json.load(open(\"out/report.json\"))[\"frontier\"]"
        "[\"branches\"]; print(*branches[0][\"behind\"][\"risks\"].values(), "
        "branches[1][\"behind\"][\"risky_sites\"])'"));
    cr_expect_str_eq(risks, "1 1 1 1 1 1 0\n", "%s: %s", flags, risks);
}

Test(i386_tools, cov_and_the_frontier_tell_risky_calls_from_harmless_ones)
{
    check_frontier("-O2");
}

Test(slow_i386_tools, the_frontier_of_other_builds)
{
    check_frontier("-O0");
    check_frontier("-O1 -fno-pie -no-pie");
    check_frontier("-O2 -D_FORTIFY_SOURCE=2 -fno-plt");
}

static void check_triage(const char *flags, const char *options, size_t count)
{
    static const char *const planted[][2] = {
        {"N", "null-dereference"},
        {"A", "assertion"},
        {"S", "stack-buffer-overflow"},
        {"U", "heap-use-after-free"},
        {"O", "heap-buffer-overflow"},
        {"W", "wild-write"},
        {"J", "wild-jump"},
        {"E", "stack-exhaustion"},
        {"B", "abort"},
        {"D", "arithmetic"},
        {"I", "illegal-instruction"},
        {"F", "double-free"},
    };
    build("faults", format("triage/faults.c " SOURCE_ROOT "/tests/triage/faults_library.c -O2 "
                           "-fstack-protector-strong %s",
                           flags));
    count = MIN(count, COUNT_OF(planted));
    must(shell("rm -rf in store; mkdir in"));
    for (size_t i = 0; i < count; i++)
        must(shell("printf '!%1$s' >in/%1$s; printf '((!%1$s' >in/deeper-%1$s", planted[i][0]));
    must(shell(HWCOV
               " triage --timeout 60000 --runs 1 --no-minimize %s -i in -o store -- ./faults @@",
               options));
    const char *buckets = must(shell("cd store; ls -d */"));
    for (size_t i = 0; i < count; i++)
        cr_expect_eq(shell("test -d store/%s-*", planted[i][1]).code, 0, "not one %s in %s",
                     planted[i][1], buckets);
}

Test(i386_tools, triage_makes_one_bucket_a_fault)
{
    check_triage("-s", "", 4);
    assert_contains(must(shell("cat store/null*/crash.json")), "\"esp\"");
}

Test(slow_i386_tools, triage_of_every_kind)
{
    check_triage("-s", "", SIZE_MAX);
    check_triage("-static -g", "", SIZE_MAX);
    check_triage("-s", "--source none", 2);
}

Test(i386_tools, the_stack_check_knows_the_frame_that_main_aligns)
{
    struct outcome run =
        shell("echo 'int main(int n) { volatile char a[12], b[12]; a[10 + n] = b[n]; b[11 + n] = "
              "1; }' | " CC_I386 " -w -g -xc - -o app && " HWCOV " run --stack -- ./app");
    assert_contains(run.err, "0 bytes to the right of variable 'b'");
}

Test(i386_tools, the_heap_checker_follows_a_child_of_the_other_width)
{
    build("faults", "shadow/programs/faults.c -fno-builtin");
    struct outcome run = shell(HWCOV " run --heap -- env ./faults read_after_free");
    assert_contains(run.err, "heap-use-after-free");
    cr_assert_null(strstr(run.err, "cannot be preloaded"), "%s", run.err);
    assert_contains(shell(HWCOV " run --uninit -- ./faults").err, "--heap works there");
}
