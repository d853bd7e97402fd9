/* The stored formats. */
#include "coverage/frontier/attempts.h"
#include "coverage/profile/profile.h"
#include "tests/coverage/fixture.h"

#define SAMPLE SAMPLES "coverage-1.hwcov"

Test(files, version_1_reads_and_writes_back_the_same)
{
    struct profile profile;
    assert_ok(profile_read(&profile, SAMPLE));
    cr_assert(profile.totals.runs == 2 && profile.totals.crashes == 1);
    cr_assert_str_eq(profile_input_path(&profile, 1), "/corpus/é 100%");
    const struct profile_module *module = profile_find_module(&profile, "0a1b");
    cr_assert_eq(profile_count_at(module, 0x1104), 2);
    cr_assert_eq(profile_count_at(module, 0x1120), 0);
    const struct profile_edge *side = profile_find_side(module, 0x110e, EDGE_TAKEN);
    cr_assert_eq(input_set_next(&profile.sets.items[side->inputs], 0), 1);
    assert_ok(profile_write(&profile, scratch("copy")));
    must("cmp copy '" SAMPLE "'");
    profile_finish(&profile);
}

Test(files, survive_other_line_ends)
{
    must("(printf '\\357\\273\\277'; sed 's/$/ \\r\\n/' '" SAMPLE "') > dos");
    must(HWCOV " merge --data-only -o out dos && cmp out/coverage.hwcov '" SAMPLE "'");
}

Test(files, are_refused_after_any_cut_or_changed_byte)
{
    size_t size;
    const char *whole = read_file(SAMPLE, &size);
    for (size_t i = 0; i < 2 * (size - 1); i++) {
        char *text = strdup(whole);
        text[i / 2] ^= 1;
        struct profile profile;
        FILE *stream = fmemopen(text, i % 2 ? size : i / 2, "r");
        cr_assert_eq(profile_parse(&profile, stream), -ERROR_INPUT, "at byte %zu", i / 2);
        fclose(stream);
        profile_finish(&profile);
        free(text);
    }
}

Test(files, are_refused_by_name)
{
    must("head -9 '" SAMPLE "' > short && sed '1s/1/2/' '" SAMPLE "' > newer");
    assert_refused(shell(HWCOV " merge -o out '" SAMPLE "' short"), 1,
                   "file short: it is cut short");
    assert_refused(shell(HWCOV " diff newer short"), 1, "file newer: it has format version 2");
    assert_refused(shell(HWCOV " frontier /bin/sh"), 1, "/bin/sh: it does not start with");
    assert_refused(shell(HWCOV " frontier '" SAMPLE "'"), 1, "--binary");
}

Test(files, are_refused_at_once_however_large)
{
    must("head -9 '" SAMPLE "' > holes && truncate -s 100G holes");
    assert_refused(shell(HWCOV " frontier holes"), 1, "line 10 is not text");
    assert_refused(shell(HWCOV " frontier /dev/zero"), 1, "does not start with");
    assert_refused(shell("yes | " HWCOV " frontier /dev/stdin"), 1, "does not start with");
}

Test(files, version_1_of_attempts_reads)
{
    struct attempts attempts;
    assert_ok(attempts_read(&attempts, SAMPLES "attempts-1.hwcov"));
    cr_assert_eq(attempts_at(&attempts, "0a1b", 0x110e), 3);
    cr_assert_eq(attempts_at(&attempts, "0a1c", 0x110e), 0);
    attempts_finish(&attempts);
}
