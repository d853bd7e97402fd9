/* One rule a test, for both decoders. */
#include "config.h"
#include "tests/containers/etm_writer.h"

/* clang-format off */
static const uint32_t code[] = {
    /* 1000 */ A64_B_EQ(2),
    /* 1004 */ A64_BR,
    /* 1008 */ A64_B_EQ(1),
    /* 100c */ A64_BL(2),
    /* 1010 */ A64_B_EQ(0x400), /* to where there is no code */
    /* 1014 */ A64_RET,
};
/* clang-format on */

static const struct etm_format ete = {.trcidr0 = 0x2801cea1,
                                      .trcidr1 = 0x4100fff0,
                                      .trcidr2 = 0xd0001088,
                                      .trcdevarch = ETM_USUAL_ETE_DEVARCH};

static struct etm_writer writer;
static struct etm_format unit;
static struct space *space;

static void set_up(void)
{
    unit = etm_usual_format;
    space = space_of_code(0x1000, code, sizeof(code));
    write_sync(&writer, 0x1000, AARCH64_CONTEXT);
}

TestSuite(etm_decoders, .init = set_up);

/* Gives the tuned decoder's losses. */
static struct trace_losses expect(const char *edges)
{
    /* Events make the trace long enough for the fast path. */
    for (int i = 0; i < ETM_PACKET_MAX_SIZE; i++)
        put(&writer.bytes, 0x71);
    if (HAVE_OPENCSD)
        cr_assert_str_eq(decode_etm(DECODER_REFERENCE, &unit, space, &writer.bytes, SIZE_MAX).edges,
                         edges);
    struct decoded whole = decode_etm(DECODER_TUNED, &unit, space, &writer.bytes, SIZE_MAX);
    struct decoded split = decode_etm(DECODER_TUNED, &unit, space, &writer.bytes, 1);
    cr_assert_str_eq(whole.edges, edges);
    cr_assert_str_eq(split.edges, edges);
    cr_assert_arr_eq(&whole.losses, &split.losses, sizeof(whole.losses));
    return whole.losses;
}

Test(etm_decoders, a_branch_to_the_next_instruction_is_one_edge)
{
    write_atoms(&writer, "EE");
    write_sync(&writer, 0x1008, AARCH64_CONTEXT);
    write_atoms(&writer, "N");
    expect("0x1000 0x1008 1\n0x1008 0x100c 2\n");
}

Test(etm_decoders, a_target_counts_outside_the_traced_range)
{
    write_atoms(&writer, "NE");
    write_address(&writer, 0x7f0000000000);
    put(&writer.bytes, TRACE_ON);
    write_address(&writer, 0x1004);
    write_atoms(&writer, "E");
    write_address(&writer, 0x9000);
    struct trace_losses losses =
        expect("0x1000 0x1004 1\n0x1004 0x9000 1\n0x1004 0x7f0000000000 1\n");
    cr_assert_eq(trace_losses_total(&losses), 0);
}

Test(etm_decoders, nothing_is_joined_across_a_trace_on_an_exception_or_an_overflow)
{
    write_atoms(&writer, "NE");
    put(&writer.bytes, TRACE_ON);
    write_address(&writer, 0x1004);
    write_atoms(&writer, "E");
    write_exception(&writer, 0x1000, false);
    write_address(&writer, 0x1004);
    write_atoms(&writer, "E");
    put(&writer.bytes, 0x00, 0x05);
    write_sync(&writer, 0x1000, AARCH64_CONTEXT);
    cr_assert_eq(expect("0x1000 0x1004 1\n").overflows, 1);
}

Test(etm_decoders, atoms_in_missing_code_are_dropped_until_an_address)
{
    write_address(&writer, 0x1010);
    write_atoms(&writer, "EEEN");
    write_address(&writer, 0x1000);
    write_atoms(&writer, "N");
    cr_assert_eq(expect("0x1000 0x1004 1\n0x1010 0x2010 1\n").missing_code, 1);
}

Test(etm_decoders, a_bad_packet_waits_for_the_next_sync_point)
{
    write_atoms(&writer, "N");
    put(&writer.bytes, 0x08);
    write_address(&writer, 0x1000);
    write_atoms(&writer, "N");
    write_sync(&writer, 0x1000, AARCH64_CONTEXT);
    write_atoms(&writer, "E");
    cr_assert_eq(expect("0x1000 0x1004 1\n0x1000 0x1008 1\n").damage, 1);
}

Test(etm_decoders, a_q_element_is_a_gap)
{
    unit = ete;
    put(&writer.bytes, 0xac, 0x01); /* one instruction, and then an address */
    write_address(&writer, 0x1004);
    write_atoms(&writer, "E");
    write_address(&writer, 0x1000);
    put(&writer.bytes, 0xa5, 0x02, 0x07); /* seven, with a short address */
    write_atoms(&writer, "N");
    struct trace_losses losses = expect("0x1004 0x1000 1\n0x1008 0x100c 1\n");
    cr_assert_eq(trace_losses_total(&losses), 2);
}

Test(etm_decoders, discarded_and_uncommitted_atoms_do_not_count)
{
    unit = ete;
    unit.trcidr8 = 16;
    write_atoms(&writer, "EN");
    put(&writer.bytes, ETM_HEADER_COMMIT, 1, 0x00, 0x03);
    write_sync(&writer, 0x1000, AARCH64_CONTEXT);
    write_atoms(&writer, "N");
    expect("0x1000 0x1008 1\n");
}

Test(etm_decoders, elements_from_before_the_sync_point_use_up_commits)
{
    unit.trcidr8 = 16;
    writer.bytes.count = ETM_ASYNC_ZEROS + 1;
    put(&writer.bytes, ETM_HEADER_TRACE_INFO, 0x04, 3);
    write_address_with_context(&writer, 0x1000, AARCH64_CONTEXT);
    write_atoms(&writer, "EN");
    put(&writer.bytes, ETM_HEADER_COMMIT, 4);
    cr_assert_str_eq(decode_etm(DECODER_TUNED, &unit, space, &writer.bytes, 1).edges,
                     "0x1000 0x1008 1\n");
}

Test(etm_decoders, a_failed_transaction_keeps_its_branches)
{
    unit = ete;
    put(&writer.bytes, 0x0a);
    write_atoms(&writer, "NE");
    put(&writer.bytes, 0x06, 0x18 << 1 | 1, 0x70);
    write_address_with_context(&writer, 0x1008, AARCH64_CONTEXT);
    write_atoms(&writer, "N");
    expect("0x1000 0x1004 1\n0x1008 0x100c 1\n");
}

Test(etm_decoders, an_empty_return_stack_is_damage)
{
    unit.trcconfigr |= 1 << 12;
    write_atoms(&writer, "ENEENEN");
    cr_assert_eq(expect("0x1000 0x1008 1\n0x1008 0x100c 1\n0x1010 0x1014 1\n").damage, 1);
}

/* For the rules of the Arm ARM that OpenCSD 1.3.3 does not follow. */
static void expect_from_tuned(const char *edges, uint64_t losses)
{
    for (size_t piece = 1; piece <= writer.bytes.count; piece++) {
        struct decoded decoded = decode_etm(DECODER_TUNED, &unit, space, &writer.bytes, piece);
        cr_assert_str_eq(decoded.edges, edges);
        cr_assert_eq(trace_losses_total(&decoded.losses), losses);
    }
}

Test(etm_decoders, an_ete_may_leave_out_the_n_atoms_before_an_exception)
{
    unit = ete;
    write_exception(&writer, 0x1004, false);
    write_address(&writer, 0x1008);
    write_exception(&writer, 0x1008, false);
    expect("0x1000 0x1004 1\n");
}

Test(etm_decoders, an_exception_that_the_flow_cannot_reach_tells_no_outcome)
{
    unit = ete;
    write_exception(&writer, 0x100c, false);
    expect_from_tuned("", 0);
}

Test(etm_decoders, a_q_element_is_a_gap_whatever_follows)
{
    unit = ete;
    unit.trcidr8 = 16;
    put(&writer.bytes, 0xac, 0x01, ETM_HEADER_COMMIT, 1, TRACE_ON);
    write_address(&writer, 0x1000);
    write_atoms(&writer, "E");
    put(&writer.bytes, ETM_HEADER_COMMIT, 1);
    expect_from_tuned("0x1000 0x1008 1\n", 1);
}

/* Leaves 0x1010 and then 0x2004 on the return stack, and the flow at the return. */
static void write_two_calls(void)
{
    static const uint32_t more[] = {A64_BL(-0x3fb), A64_B_EQ(1)};
    assert_ok(space_add(space, &(struct placement){{0x2000, 0x2008}, (const void *)more}));
    unit.trcconfigr |= 1 << 12;
    write_address(&writer, 0x100c);
    write_atoms(&writer, "E");
    write_exception(&writer, 0x1014, false);
    write_address(&writer, 0x2000);
    write_atoms(&writer, "E");
}

Test(etm_decoders, a_return_before_a_q_element_pops_the_stack)
{
    unit = ete;
    write_two_calls();
    write_atoms(&writer, "E");
    put(&writer.bytes, 0xac, 0x01);
    write_address(&writer, 0x1014);
    write_atoms(&writer, "EN");
    expect_from_tuned("0x1010 0x1014 1\n", 1);
}

Test(etm_decoders, a_return_before_a_trace_info_pops_the_stack)
{
    write_two_calls();
    write_atoms(&writer, "E");
    put(&writer.bytes, ETM_HEADER_TRACE_INFO, 0);
    write_atoms(&writer, "N");
    write_address_with_context(&writer, 0x2008, AARCH64_CONTEXT);
    expect_from_tuned("0x2004 0x2008 1\n", 0);
}

Test(etm_decoders, a_call_that_was_first_traced_as_n_is_not_stacked)
{
    unit.trcidr8 = 16;
    write_two_calls();
    writer.bytes.items[writer.bytes.count - 1] = ATOM_N;
    put(&writer.bytes, MISPREDICT);
    write_atoms(&writer, "EN");
    put(&writer.bytes, ETM_HEADER_COMMIT, 5);
    expect_from_tuned("0x1010 0x1014 1\n", 0);
}

Test(etm_decoders, a_mispredict_may_follow_the_commit)
{
    unit.trcidr8 = 16;
    write_atoms(&writer, "N");
    put(&writer.bytes, ETM_HEADER_COMMIT, 1, MISPREDICT);
    write_atoms(&writer, "N");
    put(&writer.bytes, ETM_HEADER_COMMIT, 1);
    expect_from_tuned("0x1000 0x1008 1\n0x1008 0x100c 1\n", 0);
}

Test(etm_decoders, a_second_address_corrects_a_mispredicted_target)
{
    unit.trcidr8 = 16;
    write_atoms(&writer, "NE");
    write_address(&writer, 0x1010);
    write_atoms(&writer, "N");
    put(&writer.bytes, ETM_HEADER_COMMIT, 2, CANCEL, 1);
    write_address(&writer, 0x1008);
    write_atoms(&writer, "N");
    put(&writer.bytes, ETM_HEADER_COMMIT, 1);
    expect("0x1000 0x1004 1\n0x1004 0x1008 1\n0x1008 0x100c 1\n");
}

Test(etm_decoders, a_cancelled_exception_leaves_the_target_that_it_told)
{
    unit.trcidr8 = 16;
    write_atoms(&writer, "NE");
    write_exception(&writer, 0x1008, true);
    put(&writer.bytes, CANCEL, 1);
    write_atoms(&writer, "N");
    put(&writer.bytes, ETM_HEADER_COMMIT, 3);
    expect_from_tuned("0x1000 0x1004 1\n0x1004 0x1008 1\n0x1008 0x100c 1\n", 0);
}

Test(etm_decoders, the_async_of_an_ete_may_be_longer)
{
    unit = ete;
    put(&writer.bytes, 0, 0, 0);
    write_sync(&writer, 0x1000, AARCH64_CONTEXT);
    write_atoms(&writer, "E");
    expect_from_tuned("0x1000 0x1008 1\n", 0);
    put(&writer.bytes, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ATOM_N);
    expect_from_tuned("0x1000 0x1008 1\n", 1);
}

#if HAVE_OPENCSD
static void add_aarch32_code(void)
{
    /* clang-format off */
    static const uint32_t a32[] = {
        /* 2000 */ 0x0a000000, /* beq 2008 */
        /* 2004 */ 0xe12fff1e, /* bx lr */
        /* 2008 */ 0x112fff13, /* bxne r3 */
        /* 200c */ 0xeafffffb, /* b 2000 */
    };
    static const uint16_t t32[] = {
        /* 3000 */ 0xb100,         /* cbz r0, 3004 */
        /* 3002 */ 0xbf00,         /* nop */
        /* 3004 */ 0xbf08,         /* it eq */
        /* 3006 */ 0xf000, 0xb801, /* b.w 300c */
        /* 300a */ 0xbf00,
        /* 300c */ 0xd0f8,         /* beq 3000 */
        /* 300e */ 0xf47f, 0xaff7, /* bne.w 3000 */
        /* 3012 */ 0xbf00, 0xbf00,
    };
    /* clang-format on */
    assert_ok(
        space_add(space, &(struct placement){{0x2000, 0x2000 + sizeof(a32)}, (const void *)a32}));
    assert_ok(
        space_add(space, &(struct placement){{0x3000, 0x3000 + sizeof(t32)}, (const void *)t32}));
}

Test(etm_decoders, the_return_stack_and_speculation_run_on_across_aarch32)
{
    add_aarch32_code();
    unit.trcconfigr |= 1 << 12;
    unit.trcidr8 = 32;
    write_atoms(&writer, "ENE"); /* up to the call */
    write_exception(&writer, 0x1014, false);
    write_address_with_context(&writer, 0x2000, AARCH32_CONTEXT);
    write_atoms(&writer, "N");
    put(&writer.bytes, MISPREDICT);
    write_exception(&writer, 0x2008, false);
    write_address_with_context(&writer, 0x1014, AARCH64_CONTEXT);
    write_atoms(&writer, "EN");
    put(&writer.bytes, ETM_HEADER_COMMIT, 8);
    struct trace_losses losses =
        expect("0x1000 0x1008 1\n0x1008 0x100c 1\n0x1010 0x1014 1\n0x2000 0x2008 1\n");
    cr_assert_eq(trace_losses_total(&losses), 0);
}

Test(etm_decoders, aarch32_has_edges_in_a32_and_t32)
{
    add_aarch32_code();
    write_atoms(&writer, "E");
    put(&writer.bytes, TRACE_ON);
    write_address_with_context(&writer, 0x2000, AARCH32_CONTEXT);
    write_atoms(&writer, "ENENE");
    write_address(&writer, 0x2008);
    write_atoms(&writer, "E");
    write_address(&writer, 0x3000 | ETM_THUMB);
    write_atoms(&writer, "EEENNNE");
    put(&writer.bytes, TRACE_ON, 0x81, AARCH64_CONTEXT);
    write_address(&writer, 0x1000);
    write_atoms(&writer, "N");
    expect("0x1000 0x1004 1\n0x1000 0x1008 1\n0x2000 0x2004 1\n0x2000 0x2008 1\n"
           "0x2008 0x200c 1\n0x2008 0x3000 1\n0x3000 0x3002 1\n0x3000 0x3004 1\n"
           "0x3006 0x300a 1\n0x3006 0x300c 1\n0x300c 0x3000 1\n0x300c 0x300e 1\n0x300e 0x3000 1\n");
}
#endif

static const char *run_once(struct pipeline *pipeline)
{
    struct trace_stream *stream;
    struct edge_set edges = {0};
    assert_ok(
        pipeline_open(pipeline, &(struct trace_format){TRACE_ETM, .etm = unit}, space, 0, &stream));
    assert_ok(pipeline_feed(stream, writer.bytes.items, writer.bytes.count));
    assert_ok(pipeline_close(stream));
    assert_ok(pipeline_collect(pipeline, NULL, &edges, NULL));
    const char *text = edges_as_text(&edges);
    edge_set_finish(&edges);
    return text;
}

Test(etm_decoders, runs_see_code_that_was_loaded_later)
{
    static const uint32_t library[] = {A64_B_EQ(1), A64_RET};
    for (int i = 0; i < 20; i++) {
        write_address(&writer, 0x1010);
        write_atoms(&writer, "EE");
    }
    struct pipeline *pipeline;
    assert_ok(pipeline_create(&(struct pipeline_options){.scoped = true}, &pipeline));
    cr_assert_str_eq(run_once(pipeline), "");
    assert_ok(space_add(
        space, &(struct placement){{0x2010, 0x2018}, (const void *)library, .in_scope = true}));
    for (int run = 0; run < 2; run++)
        cr_assert_str_eq(run_once(pipeline), "0x1010 0x2010 20\n0x2010 0x2014 20\n");
    pipeline_destroy(pipeline);
}

Test(etm_decoders, a_raw_stream_takes_registers_from_the_command_line)
{
    write_atoms(&writer, "ENEEN");
    byte_list frames = {0};
    write_frames(&frames, 0x11, &writer.bytes);
    write_frames(&frames, 0x12, &writer.bytes);
    write_scratch("code", code, sizeof(code));
    write_scratch("raw", writer.bytes.items, writer.bytes.count);
    write_scratch("frames", frames.items, frames.count);
    const char *decode = HWCOV " decode --image code@0x1000 --edges - --strict --format";
    const char *edges = "0x1000 0x1008 1\n0x1008 0x100c 1\n0x1010 0x1014 1\n";
    cr_assert_str_eq(shell("%s etm --etm-reg trcconfigr=0x1001 raw", decode).out, edges);
    cr_assert_str_eq(
        shell("%s etm-frames --etm-reg TRCCONFIGR=4097 --trace-id 0x12 frames", decode).out, edges);
    cr_assert_str_eq(shell("%s etm-frames frames", decode).out,
                     "0x1000 0x1008 2\n0x1008 0x100c 2\n");
    assert_contains(shell("head -c 50 frames | %s etm-frames -", decode).err, "frame at offset 48");
    assert_contains(shell("%s etm --etm-reg TRCCONFIGR=0x10000 raw", decode).err, "data trace");
    cr_assert_eq(shell("%s etm --etm-reg TRCFOO=1 raw", decode).code, 2);
}
