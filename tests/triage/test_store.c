#include "tests/triage/support.h"
#include "triage/store.h"

#define QUICK "--timeout 60000 --no-heap --runs 1 -- "

Test(store, again_adds_and_keeps_edits)
{
    write_inputs("in", "one!N");
    const char *name = document_text(json_array_get(triage(QUICK FAULTS), 0), "bucket");
    /* As an editor on Windows would leave it. */
    shell(
        "sed -i -e 's/\"status\": \"open\"/\"status\": \"later\", \"owner\": \"me\"/' -e "
        "'1s/^/\\xef\\xbb\\xbf/' "
        "-e 's/\"description\": .*/\"description\": \"mine\",/' -e 's/$/\\r/' store/*/crash.json");
    write_inputs("in", "two!N three!D");
    json_t *buckets = triage(QUICK FAULTS), *bucket = bucket_for(buckets, "!N");
    cr_expect_eq(json_array_size(buckets), 2);
    cr_expect_str_eq(document_text(bucket, "bucket"), name);
    cr_expect_str_eq(document_text(bucket, "status"), "later");
    cr_expect_str_eq(document_text(bucket, "owner"), "me");
    cr_expect_str_eq(document_text(bucket, "description"), "mine");
    cr_expect_eq(size_of(bucket, "originals"), 2);
    shell("mv in/two!N in/moved");
    cr_expect_eq(size_of(bucket_for(triage(QUICK FAULTS), "!N"), "originals"), 2);
}

Test(store, a_new_build_adds_to_the_old_buckets)
{
    write_inputs("in", "one!D one!W");
    triage(QUICK FAULTS);
    write_inputs("in", "two!D");
    json_t *buckets = triage(QUICK FIXED_FAULTS);
    cr_expect_eq(json_array_size(buckets), 2);
    cr_expect_eq(size_of(bucket_for(buckets, "!D"), "originals"), 2);
}

Test(store, odd_files_are_harmless_and_stay_text)
{
    shell("mkdir in; cd in; echo '!D' >README.txt; : >id:000000; mkfifo pipe; ln -s nowhere link;"
          "printf '!B' >\"$(printf 'a\\n\\033[2J<b>\\377 é')\"; echo fine >\"$(printf "
          "'%%s\\033]0;x' -rf)\"");
    const char *before = shell("cat in/a* in/-*; ls -l --full-time in").out;
    cr_assert_eq(json_array_size(triage(QUICK FAULTS)), 1);
    cr_expect_str_eq(shell("cat in/a* in/-*; ls -l --full-time in").out, before);
    const char *reports =
        shell("for format in text markdown json; do '" HWCOV "' triage -o store --format $format;"
              "done; '" HWCOV "' regress store --strict --junit - 2>&1")
            .out;
    cr_expect_null(strpbrk(reports, "\033\377"));
    assert_contains(reports, "\\x1b[2J<b>&|`\\xff");
    assert_contains(reports, "\\xff é");
    cr_expect_null(strstr(
        shell("'" HWCOV "' triage -o store --format markdown | grep -v '^    '").out, "<b>"));
    cr_expect_str_eq(shell("find store -perm /077").out, "");
}

Test(store, a_store_among_the_inputs_does_not_feed_on_itself)
{
    write_inputs("in", "one!D");
    hwcov(0, "triage -i in -o in/store " QUICK FAULTS);
    assert_contains(hwcov(0, "triage -i in -o in/store").err,
                    "1 fail, 0 fail only sometimes, 0 do not");
    assert_contains(hwcov(2, "triage -i in -o in/ " QUICK FAULTS).err,
                    "cannot be the folder of inputs");
}

/* Every change is a rename, so a kill on each of them in turn visits every state. */
Test(store, a_kill_at_any_moment_leaves_it_valid)
{
    write_inputs("in", "one!D");
    const char *killer =
        "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD='" PROGRAMS "libkill-at-rename.so'";
    int count = 1;
    for (;; count++) {
        int code = shell("rm -rf store; KILL_AT=%d %s '" HWCOV
                         "' triage -i in -o store --source none " QUICK FAULTS,
                         count, killer)
                       .code;
        if (code == 0)
            break;
        cr_assert_eq(code, 128 + SIGKILL);
        json_t *buckets = triage("--source none " QUICK FAULTS);
        cr_assert_eq(json_array_size(buckets), 1);
        cr_expect_eq(document_number(bucket_for(buckets, "!D"), "size"), 2);
        cr_expect_str_eq(shell("ls -A store/*/").out, "crash.json\ninput\noriginal\n");
    }
    cr_expect_gt(count, 5);
}

Test(store, damage_is_named_and_nothing_is_lost)
{
    shell("cp -r '" SAMPLES
          "/store' .; sed -i '3s/,//' store/arithmetic*/crash.json; cp -r store before");
    write_inputs("in", "!N");
    assert_contains(hwcov(1, "triage -i in -o store " QUICK FAULTS).err, "crash.json, line 4");
    cr_expect_eq(shell("diff -r store before").code, 0);
    shell("echo '{\"version\": 2}' | tee store/*/crash.json");
    assert_contains(hwcov(1, "regress store").err, "not of version 1");
    assert_contains(hwcov(1, "regress in -- " FAULTS).err, "not a crash store");
}

Test(store, an_edit_is_read_right_or_refused)
{
    static const struct {
        const char *edit;
        int code;
        const char *shown;
    } cases[] = {
        {"s/\"ticket\": \"\"/\"ticket\": 4711/", 0, "open  4711"},
        {"s/\"status\": \"open\"/\"status\": true/", 1, "\"status\" must be text"},
        {"2i \"status\": \"fixed\",", 1, "duplicate object key"},
        {"s/\"timeout_ms\": [0-9]*/\"timeout_ms\": -1/", 1, "from 1 to 86400000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell("cp -r '" SAMPLES "/store' .; sed -i '%s' store/*/crash.json", cases[i].edit);
        struct outcome outcome = hwcov(cases[i].code, "triage -o store");
        assert_contains(cases[i].code ? outcome.err : outcome.out, cases[i].shown);
    }
    shell("truncate -s 100G store/*/crash.json");
    assert_contains(hwcov(1, "triage -o store").err, "limit of 128 MiB");
    shell("cd store/*/ && rm crash.json && mkfifo crash.json");
    assert_contains(hwcov(1, "triage -o store").err, "not a regular file");
}

Test(store, a_full_disk_leaves_it_as_it_was)
{
    shell("cp -r '" SAMPLES "/store' .");
    struct outcome outcome =
        shell("trap '' XFSZ; ulimit -f 1; '" HWCOV "' regress store --mark-fixed arith");
    cr_expect_eq(outcome.code, 1);
    assert_contains(outcome.err, "cannot write");
    cr_expect_eq(shell("diff -r store '" SAMPLES "/store'").code, 0);
}

Test(store, one_writer_at_a_time)
{
    struct store first, second;
    assert_ok(store_init(&first, scratch("store"), STORE_CREATE));
    cr_expect_lt(store_init(&second, scratch("store"), STORE_CHANGE), 0);
    assert_contains(error_message(), "another hwcov");
    store_finish(&second);
    store_finish(&first);
}

Test(store, version_1_is_read)
{
    assert_contains(hwcov(0, "triage -o '" SAMPLES "/store'").out, "arithmetic in faults+0x");
    assert_contains(hwcov(0, "regress '" SAMPLES "/store' -- " FAULTS).out, "1 open, 0 fixed");
}

/* Without the checks, as in version 1, the overflow shows only when its function returns. */
Test(store, a_crash_that_the_checks_see_sooner_keeps_its_bucket)
{
    write_inputs("in", "!S");
    hwcov(0, "triage -i in -o store " QUICK FAULTS);
    const char *before = shell("ls store").out;
    assert_contains(before, "stack-smashing-");
    assert_contains(hwcov(0, "regress store").out, "1 open, 0 fixed");
    assert_contains(hwcov(0, "triage -i in -o fresh --timeout 60000 -- " FAULTS).out,
                    "stack-buffer-overflow");
    hwcov(0, "triage -i in -o store --timeout 60000 -- " FAULTS);
    cr_expect_str_eq(shell("ls store").out, before);
}
