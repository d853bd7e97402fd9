#include "report/triage/heap_report.h"
#include "tests/triage/support.h"

static const char text[] =
    "==7==ERROR: AddressSanitizer: an-older-one\nSUMMARY: AddressSanitizer: an-older-one\n"
    "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x10 at pc 0x20 bp 0x0 sp 0x0\n"
    "READ of size 4 at 0x10 thread T0\n    #0 0x20  (/a b+0x1)\n    #1 0x21 in f a.c:1\n\n"
    "0x10 is located 0 bytes inside of 8-byte region [0x10,0x18)\n"
    "freed by thread T0 here:\n    #0 0x30  (/a+0x1)\n\n"
    "previously allocated by thread T0 here:\n    #0 0x40  (/a+0x1)\n\n"
    "Thread T1 created by T0 here:\n    #0 0x50  (/a+0x1)\n"
    "SUMMARY: AddressSanitizer: heap-use-after-free (/a+0x1)\n";

Test(heap_report, has_three_stacks)
{
    struct heap_report report;
    cr_assert(heap_report_parse(text, strlen(text), 7, &report));
    cr_expect_str_eq(report.kind, "heap-use-after-free");
    cr_expect_str_eq(report.detail, "READ of size 4, 0 bytes inside of 8-byte region");
    cr_expect_eq(report.stacks[HEAP_STACK_FAULT].count, 2);
    cr_expect_eq(report.stacks[HEAP_STACK_FREED].addresses[0], 0x30);
    cr_expect_eq(report.stacks[HEAP_STACK_ALLOCATED].addresses[0], 0x40);
    cr_expect_eq(report.stacks[HEAP_STACK_ALLOCATED].count, 1);
}

Test(heap_report, must_be_whole_and_of_that_process)
{
    struct heap_report report;
    cr_expect_not(heap_report_parse(text, strlen(text), 8, &report));
    cr_expect_not(heap_report_parse(text, strlen(text) / 2, 7, &report));
}
