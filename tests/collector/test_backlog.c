/* The reading of the rings, with this test in the kernel's place. */
#include "collector/perf/backlog.h"
#include "tests/support/support.h"

enum {
    PID = 40,
    RAW = 0x100
};

static struct {
    struct perf_event_mmap_page header;
    uint8_t records[1024];
} mapping;
static uint8_t trace[256];
static struct ring ring = {.header = &mapping.header, .trace = trace, .trace_size = sizeof trace};
static struct backlog backlog;

static void start(enum trace_protocol protocol)
{
    mapping.header.data_offset = sizeof mapping.header;
    mapping.header.data_size = sizeof mapping.records;
    backlog_init(&backlog, &(struct trace_format){protocol, .etm.trctraceidr = 0x10});
}

static void put_record(uint32_t type, struct ring_record record)
{
    record.header = (struct perf_event_header){.type = type, .size = sizeof record};
    for (size_t i = 0; i < sizeof record; i++)
        mapping.records[mapping.header.data_head++ % sizeof mapping.records] =
            ((uint8_t *)&record)[i];
}

/* Each byte is its position, modulo a prime. */
static void put_trace(uint32_t pid, size_t size, uint64_t flags)
{
    uint64_t offset = mapping.header.aux_head;
    for (; mapping.header.aux_head < offset + size; mapping.header.aux_head++)
        trace[mapping.header.aux_head % sizeof trace] = mapping.header.aux_head % 251;
    put_record(PERF_RECORD_AUX, (struct ring_record){.aux = {offset, size, flags, {pid, pid, 1}}});
}

Test(backlog, both_rings_wrap)
{
    start(TRACE_PT);
    for (size_t position = 0; position < 10000; position += 100) {
        put_trace(PID, 100, 0);
        assert_ok(backlog_fill(&backlog, &ring, true));
        cr_assert_eq(backlog.first->size, 100);
        for (size_t i = 0; i < 100; i++)
            cr_assert_eq(backlog.first->bytes[i], (position + i) % 251);
        backlog_drop_first(&backlog);
    }
    cr_assert_eq(backlog.faults.gaps, 0);
    cr_assert_eq(backlog.size, 0);
}

Test(backlog, every_flag_of_loss_is_a_gap)
{
    start(TRACE_PT);
    put_trace(PID, 10, PERF_AUX_FLAG_COLLISION);
    put_trace(PID, 10, PERF_AUX_FLAG_PARTIAL);
    put_trace(PID, 0, PERF_AUX_FLAG_TRUNCATED);
    assert_ok(backlog_fill(&backlog, &ring, false));
    cr_assert(backlog.faults.gaps == 3 && backlog.faults.suppressed == 1 && backlog.stopped);
    cr_assert_eq(backlog.faults.failed_starts, 0);
    for (const struct piece *piece = backlog.first; piece; piece = piece->next)
        cr_assert(piece->gap_after);
}

Test(backlog, trace_without_a_record_is_a_gap)
{
    start(TRACE_PT);
    mapping.header.aux_head += 10;
    put_trace(PID, 10, 0);
    mapping.header.aux_head += 10;
    assert_ok(backlog_fill(&backlog, &ring, false));
    cr_assert(backlog.first->gap_before && backlog.faults.gaps == 1);
    assert_ok(backlog_fill(&backlog, &ring, true));
    cr_assert_eq(backlog.faults.gaps, 2);
    cr_assert_eq(mapping.header.aux_tail, 30, "the next run must not see it");
}

/* As trbe_pad_buf() does. */
static void pad_trace(size_t size)
{
    for (; size; size--)
        trace[mapping.header.aux_head++ % sizeof trace] = 0x70;
}

Test(backlog, the_padding_of_trbe_is_no_gap)
{
    start(TRACE_ETM);
    for (int run = 0; run < 5; run++) {
        put_trace(PID, 10, RAW);
        pad_trace(54);
        put_trace(PID, 20, RAW);
        pad_trace(45);
        assert_ok(backlog_fill(&backlog, &ring, true));
        cr_assert(!backlog.last->gap_before && backlog.faults.gaps == 0);
    }
    pad_trace(10);
    trace[mapping.header.aux_head++ % sizeof trace] = 0xf7;
    put_trace(PID, 10, RAW);
    assert_ok(backlog_fill(&backlog, &ring, true));
    cr_assert(backlog.last->gap_before && backlog.faults.gaps == 1);
}

Test(backlog, a_full_ring_is_a_gap_without_any_flag)
{
    start(TRACE_PT);
    put_trace(PID, sizeof trace, 0);
    assert_ok(backlog_fill(&backlog, &ring, true));
    cr_assert_eq(backlog.faults.gaps, 1);
    for (size_t i = 0; i < sizeof mapping.records / sizeof(struct ring_record); i++)
        put_trace(PID, 1, 0);
    assert_ok(backlog_fill(&backlog, &ring, true));
    cr_assert_eq(backlog.faults.gaps, 2);
}

Test(backlog, coresight_tells_a_failed_start_from_a_full_buffer)
{
    start(TRACE_ETM);
    put_trace(PID, 0, PERF_AUX_FLAG_TRUNCATED);
    assert_ok(backlog_fill(&backlog, &ring, false));
    cr_assert(backlog.faults.failed_starts == 1 && backlog.faults.gaps == 0);
    put_trace(PID, 240, RAW);
    put_trace(PID, 0, PERF_AUX_FLAG_TRUNCATED);
    assert_ok(backlog_fill(&backlog, &ring, false));
    cr_assert(backlog.faults.failed_starts == 1 && backlog.faults.gaps == 1);
    put_trace(PID, 0, RAW | PERF_AUX_FLAG_TRUNCATED);
    assert_ok(backlog_fill(&backlog, &ring, false));
    cr_assert(backlog.faults.failed_starts == 1 && backlog.faults.gaps == 2, "TRBE is never busy");
}

Test(backlog, an_announced_trace_id_outlives_its_run)
{
    start(TRACE_ETM);
    put_record(21, (struct ring_record){.hardware_id = 0x1000000000abcd07});
    put_trace(PID, 16, 0);
    put_trace(PID, 16, RAW);
    assert_ok(backlog_fill(&backlog, &ring, true));
    cr_assert(backlog.first->framed && !backlog.last->framed);
    backlog_clear(&backlog);
    cr_assert_eq(backlog.trace_id, 7);
}

Test(backlog, a_child_has_the_space_that_its_parent_had_at_the_fork)
{
    const struct space *before = (void *)trace, *after = (void *)&ring;
    start(TRACE_PT);
    assert_ok(backlog_set_space(&backlog, PID, before));
    put_record(PERF_RECORD_FORK, (struct ring_record){.fork = {PID + 1, PID}});
    assert_ok(backlog_fill(&backlog, &ring, false));
    assert_ok(backlog_set_space(&backlog, PID, after));
    put_trace(PID + 1, 8, 0);
    put_trace(PID, 8, 0);
    assert_ok(backlog_fill(&backlog, &ring, true));
    cr_assert(backlog.first->space == before && backlog.last->space == after);
}

Test(ring, sizes_leave_room_for_an_instance_on_every_cpu)
{
    cr_assert_eq(ring_fair_size(516 * KIB, 8 * MIB, 1), 4 * MIB);
    cr_assert_eq(ring_fair_size(516 * KIB, 8 * MIB, 8), MIB);
    cr_assert_eq(ring_fair_size(516 * KIB, 64 * KIB, 4), 256 * KIB);
    cr_assert_eq(ring_fair_size(516 * KIB, UINT64_MAX, 1), RING_DEFAULT_SIZE);
}

Test(ring, an_odd_size_is_refused)
{
    struct pmu_request request = {.buffer_size = 100000};
    cr_assert_eq(ring_init(&ring, &(struct pmu){0}, &request), -ERROR_USAGE);
    assert_contains(error_message(), "power of two");
}
