/* Reads the heap checker's report, which has AddressSanitizer's layout. */
#pragma once

#include "base/util.h"

enum {
    HEAP_REPORT_MAX_FRAMES = 256,
    HEAP_REPORT_KIND_SIZE = 40,
    HEAP_REPORT_DETAIL_SIZE = 160,
};

enum heap_stack {
    HEAP_STACK_FAULT,
    HEAP_STACK_FREED,
    HEAP_STACK_ALLOCATED,
    HEAP_STACK_COUNT,
};

struct heap_report {
    char kind[HEAP_REPORT_KIND_SIZE]; /* letters, digits and dashes */
    char detail[HEAP_REPORT_DETAIL_SIZE];
    bool found_later; /* the fault stack is not that of the write */
    struct {
        uint64_t addresses[HEAP_REPORT_MAX_FRAMES];
        size_t count;
    } stacks[HEAP_STACK_COUNT];
};

/* Finds the last whole report that process `pid` wrote in `text`, which may hold any bytes. */
bool heap_report_parse(const char *text, size_t size, int pid, struct heap_report *report);
