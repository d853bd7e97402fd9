/* The heap checker's records, and the reports of sanitizers. */
#include "tests/triage/support.h"
#include "triage/sanitizers.h"

#define BRIEF "--timeout 60000 --runs 1 --no-minimize "

static const char text[] =
    "==7==ERROR: AddressSanitizer: an-older-one\nSUMMARY: AddressSanitizer: an-older-one\n"
    "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x10 at pc 0x20 bp 0x0 sp 0x0\n"
    "READ of size 4 at 0x10 thread T0\n    #0 0x20  (/a b+0x1)\n    #1 0x21 in f a.c:1\n\n"
    "0x10 is located 0 bytes inside of 8-byte region [0x10,0x18)\n"
    "freed by thread T0 here:\n    #0 0x30  (/a+0x1)\n\n"
    "previously allocated by thread T0 here:\n    #0 0x40  (/a+0x1)\n\n"
    "Thread T1 created by T0 here:\n    #0 0x50  (/a+0x1)\n"
    "SUMMARY: AddressSanitizer: heap-use-after-free (/a+0x1)\n";

static struct crash crash;

static int read_report(size_t size, pid_t pid)
{
    static struct space *space;
    cr_assert(space || space_create(&space) == 0);
    memcpy(crash.output, text, crash.output_size = size);
    return sanitizers_read_report(&crash, &(struct runner_crash){.shown_pid = pid, .space = space});
}

Test(heap_findings, a_report_has_three_stacks)
{
    cr_assert_eq(read_report(strlen(text), 7), 1);
    cr_expect_str_eq(crash.kind, "heap-use-after-free");
    cr_expect_str_eq(crash.detail, "READ of size 4, 0 bytes inside of 8-byte region");
    cr_expect_eq(crash.stack.count, 2);
    cr_expect_eq(crash.freed.items[0].address, 0x30);
    cr_expect_eq(crash.allocated.items[0].address, 0x40);
    cr_expect_eq(crash.allocated.count, 1);
}

Test(heap_findings, a_report_must_be_whole_and_of_that_process)
{
    cr_expect_eq(read_report(strlen(text), 8), 0);
    cr_expect_eq(read_report(strlen(text) / 2, 7), 0);
}

/* AddressSanitizer is the judge of the words. */
Test(heap_findings, a_record_needs_no_output)
{
    shell("gcc -w -fsanitize=address '" SOURCE_ROOT "'/tests/triage/faults*.c -o sanitized");
    write_inputs("in", "!U !F");
    json_t *judged = triage(BRIEF "--source none -- ./sanitized");
    json_t *judges[] = {bucket_for(judged, "!U"), bucket_for(judged, "!F")};
    shell("rm -r store");
    setenv("HWCOV_HEAP", "log=elsewhere", true);
    json_t *buckets = triage(BRIEF "-- " FAULTS);
    json_t *ours[] = {bucket_for(buckets, "!U"), bucket_for(buckets, "!F")};
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        cr_expect_str_eq(document_text(ours[i], "kind"), document_text(judges[i], "kind"));
        const char *detail = strchr(document_text(judges[i], "summary"), ':');
        assert_contains(detail, "-byte region");
        assert_contains(document_text(ours[i], "summary"), detail);
    }
}

/* Version 0.1.0 named such a bucket by the place that found the write. */
Test(heap_findings, a_late_write_is_named_by_its_allocation_and_keeps_an_old_bucket)
{
    write_inputs("in", "!O");
    json_t *bucket = bucket_for(triage(BRIEF "--source none -- " FAULTS), "!O");
    json_t *signature = json_object_get(bucket, "signature");
    cr_expect_eq(size_of(signature, "frames"), 0);
    cr_expect_gt(size_of(signature, "allocation"), 0);

    shell("mv store/heap-* store/heap-buffer-overflow-01234567; python3 -c \"import json\n"
          "path = 'store/heap-buffer-overflow-01234567/crash.json'; crash = json.load(open(path))\n"
          "crash['signature'].update(frames=['faults+0x10'], function='release')\n"
          "del crash['signature']['site']; json.dump(crash, open(path, 'w'))\"");
    write_inputs("in", "!O !Oa");
    cr_expect_eq(json_array_size(triage(BRIEF "--source none -- " FAULTS)), 1);
    cr_expect_str_eq(shell("ls -d store/heap-*").out, "store/heap-buffer-overflow-01234567\n");
    assert_contains(hwcov(0, "regress store --runs 1").out, "1 open");
}
