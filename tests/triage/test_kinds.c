/* Kinds and buckets. The judge is what was planted. */
#include "tests/triage/support.h"

/* A time limit that no busy machine reaches. */
#define PATIENT "--timeout 60000 "

static const struct {
    const char *input, *kind;
    bool needs_heap;
    const char *checked_kind; /* if the checks see it sooner */
} planted[] = {
    {"!N", "null-dereference"},
    {"!W", "wild-write"},
    {"!J", "wild-jump"},
    {"!S", "stack-smashing", false, "stack-buffer-overflow"},
    {"!C", "stack-smashing", false, "stack-buffer-overflow"},
    {"!E", "stack-exhaustion"},
    {"!A", "assertion"},
    {"!B", "abort"},
    {"!D", "arithmetic"},
    {"!I", "illegal-instruction"},
    {"!F", "double-free"},
    {"!O", "heap-buffer-overflow", true},
    {"!U", "heap-use-after-free", true},
};

static void expect_one_bucket_a_fault(const char *arguments, bool has_heap)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(planted); i++) {
        const char *fault = planted[i].input;
        if (has_heap || !planted[i].needs_heap) {
            write_inputs("in", format("text%s.... (%s. ((a(((%s..", fault, fault, fault));
            count++;
        }
    }
    json_t *buckets = triage(format(PATIENT "--runs 2 %s", arguments));
    for (size_t i = 0; i < COUNT_OF(planted); i++) {
        if (!has_heap && planted[i].needs_heap)
            continue;
        json_t *bucket = bucket_for(buckets, planted[i].input);
        const char *kind = planted[i].checked_kind ?: planted[i].kind;
        cr_expect_str_eq(document_text(bucket, "kind"), kind, "%s",
                         document_text(bucket, "summary"));
        cr_expect_str_eq(input_of(bucket), planted[i].input);
        cr_expect_eq(size_of(bucket, "originals"), 3, "%s", planted[i].input);
    }
    cr_expect_eq(json_array_size(buckets), count);
}

Test(kinds, stripped_program_and_library)
{
    expect_one_bucket_a_fault("-- " FAULTS, true);
}

Test(slow_kinds, static_program_on_standard_input)
{
    expect_one_bucket_a_fault("-- '" PROGRAMS "faults-static'", false);
}

Test(kinds, a_fault_inside_libc_belongs_to_its_caller)
{
    write_inputs("in", "!R. !R... (((!R.....");
    json_t *buckets = triage(PATIENT "--no-minimize --no-heap --source none -- " FAULTS);
    cr_assert_eq(json_array_size(buckets), 1);
    json_t *bucket = json_array_get(buckets, 0);
    cr_expect_str_eq(document_text(bucket, "kind"), "wild-read");
    assert_contains(document_text(json_array_get(json_object_get(bucket, "stack"), 0), "module"),
                    "libc");
    assert_contains(document_text(bucket, "summary"), "in faults+0x");
}

Test(kinds, so_it_does_in_a_static_program_even_without_unwind_rules)
{
    require_program("musl-gcc");
    shell("musl-gcc -O1 -static -s '" SOURCE_ROOT "'/tests/triage/faults*.c -o musl");
    write_inputs("in", "!M !M... !M........ !R. !A !B");
    const char *const programs[] = {"'" PROGRAMS "faults-static'", "./musl"};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        shell("rm -rf store");
        json_t *buckets =
            triage(format(PATIENT "--runs 1 --no-minimize --source none -- %s", programs[i]));
        cr_expect_eq(json_array_size(buckets), 4);
        cr_expect_eq(size_of(bucket_for(buckets, "!M"), "originals"), 3);
    }
}

Test(kinds, the_cold_part_of_a_recursive_function_is_that_function)
{
    write_inputs("in", "!c (!c (((!c");
    cr_expect_eq(json_array_size(triage(PATIENT "--no-minimize -- " FAULTS " counter")), 1);
}

Test(kinds, a_sanitizer_hides_no_crash_behind_its_exit_code)
{
    shell("gcc -w -fsanitize=address '" SOURCE_ROOT "'/tests/triage/faults*.c -o sanitized");
    write_inputs("in", "!U !N");
    json_t *buckets = triage(PATIENT "--runs 1 --no-minimize --source none -- ./sanitized");
    cr_expect_str_eq(document_text(bucket_for(buckets, "!N"), "kind"), "null-dereference");
    assert_contains(document_text(bucket_for(buckets, "!U"), "summary"),
                    "heap-use-after-free in use_freed");
}

Test(kinds, exceptions)
{
    write_inputs("in", "r m v");
    json_t *buckets = triage(PATIENT "--no-minimize -- '" PROGRAMS "throws'");
    cr_expect_str_eq(document_text(bucket_for(buckets, "r"), "kind"), "uncaught-exception");
    cr_expect_str_eq(document_text(bucket_for(buckets, "v"), "kind"), "uncaught-exception");
    cr_expect_str_eq(document_text(bucket_for(buckets, "m"), "kind"), "out-of-memory");
    assert_contains(document_text(bucket_for(buckets, "r"), "summary"), "planted");
}

Test(kinds, stack_and_registers_agree_with_addr2line)
{
    write_inputs("in", "(!W");
    json_t *bucket =
        json_array_get(triage(PATIENT "--no-minimize -- '" PROGRAMS "faults-symbols' @@"), 0);
    static const char *const functions[] = {"write_wild", "dispatch", "parse", "parse", "main"};
    json_t *stack = json_object_get(bucket, "stack");
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        json_t *frame = json_array_get(stack, i);
        cr_expect_str_eq(document_text(frame, "function"), functions[i]);
        const char *judged =
            shell("addr2line -e '" PROGRAMS "faults-symbols' %s", document_text(frame, "offset"))
                .out;
        assert_contains(judged, format("faults.c:%d", (int)document_number(frame, "line")));
    }
    cr_expect_str_eq(document_text(bucket, "signal"), "SIGSEGV");
    cr_expect_str_eq(document_text(bucket, "fault_address"), "0x414141410000");
    cr_expect_str_eq(document_text(json_object_get(bucket, "registers"), "pc"),
                     document_text(json_array_get(stack, 0), "address"));
}

Test(kinds, last_branches_name_the_function_that_lost_its_stack)
{
    write_inputs("in", "!S");
    json_t *bucket = json_array_get(
        triage(PATIENT "--no-minimize --no-heap -- '" PROGRAMS "faults-symbols' @@"), 0);
    json_t *last = json_array_get(json_object_get(bucket, "last_branches"),
                                  size_of(bucket, "last_branches") - 1);
    cr_expect(json_is_true(json_object_get(bucket, "stack_destroyed")));
    cr_expect_str_eq(document_text(last, "kind"), "return");
    cr_expect_str_eq(document_text(json_object_get(last, "from"), "function"), "smash_bare");
    assert_contains(document_text(bucket, "summary"), "stack-smashing in smash_bare");
}

/* A busy machine only makes this slower: triage stretches the limit of a run that got no core. */
Test(kinds, hangs_belong_to_their_loop)
{
    write_inputs("in", "!h (!h. !g !y");
    json_t *buckets =
        triage("--timeout 120 --no-minimize -- '" PROGRAMS "faults-symbols' @@ counter");
    cr_assert_eq(json_array_size(buckets), 3);
    assert_contains(document_text(bucket_for(buckets, "!y"), "summary"),
                    "timeout in loop_in_thread");
    assert_contains(document_text(bucket_for(buckets, "!h"), "summary"), "timeout in loop_around");
    assert_contains(document_text(bucket_for(buckets, "!g"), "summary"), "timeout in loop_blindly");
}

Test(kinds, runaway_memory_is_stopped)
{
    write_inputs("in", "!m");
    json_t *buckets =
        triage(PATIENT "--memory 64 --no-minimize -- '" PROGRAMS "faults-symbols' @@ counter");
    assert_contains(document_text(bucket_for(buckets, "!m"), "summary"), "out-of-memory in hoard");
}

Test(kinds, the_last_words_survive_a_flood_of_output)
{
    write_inputs("in", "!p");
    json_t *buckets = triage(PATIENT "--no-minimize -- " FAULTS " counter");
    assert_contains(document_text(bucket_for(buckets, "!p"), "summary"),
                    "Assertion `!counter_path' failed");
}

Test(kinds, unsteady_and_harmless_inputs_are_listed_apart)
{
    write_inputs("in", "!k fine");
    cr_expect_eq(json_array_size(triage(PATIENT "--files real -- " FAULTS " counter")), 0);
    json_t *listed =
        json_object_get(parse_json(read_file(scratch("store/store.json"), NULL)), "unreproduced");
    cr_assert_eq(json_array_size(listed), 2);
    cr_expect_str_eq(document_text(json_array_get(listed, 0), "outcome"), "sometimes");
    cr_expect_str_eq(document_text(json_array_get(listed, 1), "outcome"), "no-crash");
}

Test(kinds, minimizing_keeps_the_bucket_and_other_crashes)
{
    write_inputs("in", "some!qtext");
    json_t *buckets = triage(PATIENT "-- " FAULTS " counter");
    cr_assert_eq(json_array_size(buckets), 2);
    json_t *other = json_array_get(buckets, 0), *first = json_array_get(buckets, 1);
    cr_expect_str_eq(document_text(first, "kind"), "null-dereference");
    cr_expect_str_eq(input_of(first), "!q00");
    cr_expect_str_eq(input_of(other), "!q");
    cr_expect_str_eq(document_text(json_array_get(json_object_get(other, "originals"), 0),
                                   "met_while_minimizing"),
                     document_text(first, "bucket"));
}
