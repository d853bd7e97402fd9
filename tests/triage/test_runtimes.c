/* Programs that carry their language's runtime. The judge is what was planted. */
#include "tests/triage/support.h"

#define SOURCES "'" SOURCE_ROOT "'/tests/triage/"
#define QUICK "--timeout 60000 --runs 1 --no-minimize --no-heap --source none "

static void build(const char *command)
{
    struct outcome outcome = shell("%s", command);
    cr_assert_eq(outcome.code, 0, "%s: %s", command, outcome.err);
}

static json_t *triage_afresh(const char *program, size_t count)
{
    shell("rm -rf store");
    json_t *buckets = triage(format(QUICK "-- %s", program));
    cr_assert_eq(json_array_size(buckets), count, "%s: %s", program,
                 hwcov(0, "triage -o store").out);
    return buckets;
}

static void expect_summary(const json_t *buckets, const char *input, const char *part)
{
    assert_contains(document_text(bucket_for(buckets, input), "summary"), part);
}

/* nm names the function that the bucket's first place lies in, whether hwcov had symbols or not. */
static void expect_place(const json_t *buckets, const char *input, const char *program,
                         const char *function)
{
    const json_t *signature = json_object_get(bucket_for(buckets, input), "signature");
    const char *place = json_string_value(json_array_get(json_object_get(signature, "frames"), 0));
    cr_assert_not_null(place);
    assert_contains(shell("nm -nC %s | awk -v at=$(printf %%016x %s) "
                          "'$2 ~ /^[tT]$/ && $1 \"\" <= at \"\" {last = $0} END {print last}'",
                          program, strrchr(place, '+') + 1)
                        .out,
                    function);
}

Test(runtimes, rust_panics_belong_to_the_program)
{
    require_program("rustc");
    build("rustc -O -C panic=abort -o named " SOURCES "panics.rs && strip -o stripped named");
    write_inputs("in", "t t... e e. a b r");
    json_t *buckets = triage_afresh("./named", 5);
    expect_summary(buckets, "t", "panic in panics::take_tail (");
    expect_summary(buckets, "e", "planted");
    expect_summary(buckets, "a", "panic in panics::give_up (");
    expect_summary(buckets, "r", "stack-exhaustion in panics::descend (");
    buckets = triage_afresh("./stripped", 5);
    expect_place(buckets, "t", "named", "take_tail");
    expect_place(buckets, "e", "named", "expect_digit");
}

Test(runtimes, rust_says_when_memory_is_out)
{
    require_program("rustc");
    build("rustc -o named " SOURCES "panics.rs");
    write_inputs("in", "m");
    json_t *buckets = triage_afresh("./named", 1);
    expect_summary(buckets, "m", "out-of-memory in panics::main (");
    expect_summary(buckets, "m", "bytes failed");
}

Test(runtimes, a_rust_panic_that_unwinds_is_a_crash)
{
    require_program("rustc");
    build("rustc -O -C strip=symbols -o unwinds " SOURCES "panics.rs");
    write_inputs("in", "t t... e e. a b fine");
    expect_summary(triage_afresh("./unwinds", 4), "b", "another way");
}

Test(runtimes, go_panics_belong_to_the_program)
{
    require_program("go");
    build("GOCACHE=${GOCACHE:-$PWD/cache} go build -ldflags='-s -w' -o stripped " SOURCES
          "panics.go");
    write_inputs("in", "l l... f p r fine");
    json_t *buckets = triage_afresh("./stripped", 4);
    expect_summary(buckets, "l", "panic in main.lookUp (");
    expect_summary(buckets, "f", "panic in main.follow (");
    expect_summary(buckets, "p", "panic: planted");
    expect_summary(buckets, "r", "stack-exhaustion in main.descend (");
}

Test(runtimes, so_do_exceptions_with_a_static_cpp_library)
{
    build("g++ -O2 -static-libstdc++ -static-libgcc -o named " SOURCES "throws.cpp && "
          "strip -o stripped named");
    write_inputs("in", "r v v.");
    expect_summary(triage_afresh("./named", 2), "v", "uncaught-exception in look_up(int)");
    json_t *buckets = triage_afresh("./stripped", 2);
    expect_place(buckets, "v", "named", "look_up");
    expect_place(buckets, "r", "named", "main");
}

Test(runtimes, code_without_unwind_rules_keeps_its_callers)
{
    build("gcc -w -O1 -fno-asynchronous-unwind-tables -o bare " SOURCES "faults*.c");
    write_inputs("in", "!W");
    json_t *stack = json_object_get(json_array_get(triage_afresh("./bare", 1), 0), "stack");
    static const char *const functions[] = {"write_wild", "dispatch", "parse", "main"};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        cr_expect_str_eq(document_text(json_array_get(stack, i), "function"), functions[i]);
}

Test(runtimes, compressed_debug_sections_give_lines)
{
    build("gcc -w -g -gz " SOURCES
          "faults*.c -o inside && objcopy --only-keep-debug inside debug && "
          "objcopy -S --add-gnu-debuglink=debug inside beside && "
          "objcopy --compress-debug-sections=zstd inside zstd");
    write_inputs("in", "!W");
    const char *const programs[] = {"./inside", "./beside", "./zstd"};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        json_t *stack = json_object_get(json_array_get(triage_afresh(programs[i], 1), 0), "stack");
        json_t *frame = json_array_get(stack, 0);
        assert_contains(shell("addr2line -e inside %s", document_text(frame, "offset")).out,
                        format("faults.c:%d", (int)document_number(frame, "line")));
        hwcov(0, format("cov -i in -o report -- %s", programs[i]));
        assert_contains(read_file(scratch("report/lcov.info"), NULL), "faults.c");
    }
}

Test(runtimes, a_jump_into_the_heap_checkers_addresses_is_no_overflow)
{
    build("echo 'void *malloc(); int main() { ((void (*)())((char *)malloc(8) + (1 << 20)))(); }' "
          "| gcc -w -xc - -o jumps");
    write_inputs("in", "any");
    expect_summary(triage("--timeout 60000 --runs 1 --no-minimize -- ./jumps"), "any",
                   "wild-jump in main");
}

/* Makes the store what version 0.1.0 wrote: one bucket, named by the runtime, for every panic. */
Test(runtimes, crashes_stay_in_the_bucket_that_the_release_gave_them)
{
    require_program("rustc");
    build("rustc -O -C panic=abort -o named " SOURCES "panics.rs");
    write_inputs("in", "t e");
    json_t *buckets = triage_afresh("./named", 2), *old = bucket_for(buckets, "t");
    json_array_extend(json_object_get(old, "originals"),
                      json_object_get(bucket_for(buckets, "e"), "originals"));
    json_object_set(old, "signature",
                    parse_json("{\"kind\": \"abort\", \"frames\": [\"named+0x3c3a9\"], "
                               "\"allocation\": [], \"shape\": \"0123456789abcdef\", \"function\": "
                               "\"_RNvNtCsjrHSEGnQ3l9_3std7process5abort\"}"));
    shell("mv store/%s old && rm -r store/panic* && mv old store", document_text(old, "bucket"));
    assert_ok(document_write(scratch("store/old/crash.json"), old));
    cr_expect_eq(json_array_size(triage(QUICK "-- ./named")), 1);
    assert_contains(hwcov(0, "regress store --runs 1 --no-heap").out, "1 open");
    write_inputs("in", "t. a");
    buckets = triage(QUICK "-- ./named");
    cr_expect_eq(json_array_size(buckets), 2);
    cr_expect_eq(size_of(bucket_for(buckets, "t"), "originals"), 3);
}
