/* One rule a test: a few instructions, the packets spelled out, and the edges that they mean. */
#include "tests/decoders/decoding.h"

/* clang-format off */
static const uint8_t code[] = {
    0x74, 0x02,                   /* 1000: je 1004 */
    0x90, 0x90,                   /* 1002 */
    0xff, 0xe0,                   /* 1004: jmp *%rax */
    0xe8, 0x04, 0x00, 0x00, 0x00, /* 1006: call 100f */
    0x75, 0xf3,                   /* 100b: jne 1000 */
    0xeb, 0xfe,                   /* 100d: jmp 100d */
    0xc3,                         /* 100f: ret */
    0x74, 0x00,                   /* 1010: je 1012 */
    0x0f, 0x05,                   /* 1012: syscall */
    0xe9, 0xe7, 0x0f, 0x00, 0x00, /* 1014: jmp 2000, which has no code */
    0xe8, 0x02, 0x00, 0x00, 0x00, /* 1019: call 1020 */
    0xff, 0xe0,                   /* 101e: jmp *%rax */
    0xe8, 0xea, 0xff, 0xff, 0xff, /* 1020: call 100f */
    0xc3,                         /* 1025: ret */
    0x48, 0xb8, 0x90, 0x90, 0x90, 0x90, /* 1026: in 32-bit code, dec and mov */
    0x74, 0xd2,                   /* 102c: je 1000 */
    0x90,                         /* 102e: the code ends in the middle of nowhere */
};
/* clang-format on */

static struct space *space;
static struct pt_writer writer, *const trace = &writer;
static struct pt_format unit;
static bool scoped;

static void set_up(void)
{
    assert_ok(space_create(&space));
    assert_ok(space_add(
        space, &(struct placement){{0x1000, 0x1000 + sizeof code}, code, .in_scope = true}));
}

TestSuite(pt_cases, .init = set_up);

static void start_at(uint64_t ip)
{
    write_psb(trace, ISA_X86_64, ip);
}

static void expect_from(enum decoder_kind kind, const char *edges, struct trace_losses losses)
{
    struct decoded decoded = decode(&(struct pipeline_options){kind, scoped}, &unit, space, trace);
    cr_expect_str_eq(decoded.edges, edges, "decoder %d gave:\n%s", kind, decoded.edges);
    cr_expect(memcmp(&decoded.losses, &losses, sizeof losses) == 0,
              "decoder %d: %d overflows, %d truncations, %d damaged, %d missing", kind,
              (int)decoded.losses.overflows, (int)decoded.losses.truncations,
              (int)decoded.losses.damage, (int)decoded.losses.missing_code);
}

static void expect(const char *edges, struct trace_losses losses)
{
    each_decoder (kind)
        expect_from(kind, edges, losses);
}

static const struct trace_losses no_losses;

Test(pt_cases, decoding_starts_at_the_first_psb)
{
    write_ip(trace, TIP_PGE, 0x1000);
    write_tnt(trace, "N");
    write_raw(trace, "\x02\x82");
    start_at(0x1000);
    write_tnt(trace, "T");
    expect("0x1000 0x1004 1\n", no_losses);
}

Test(pt_cases, a_branch_to_the_next_instruction_is_one_edge)
{
    start_at(0x1010);
    write_tnt(trace, "T");
    write_ip(trace, TIP, 0x1010);
    write_tnt(trace, "N");
    expect("0x1010 0x1012 2\n", no_losses);
}

Test(pt_cases, a_branch_that_ends_tracing_does_not_count)
{
    start_at(0x1004);
    write_ip(trace, TIP_PGD, 0x5000);
    write_ip(trace, TIP_PGE, 0x1014);
    write_ip(trace, TIP_PGD, 0x2000);
    write_ip(trace, TIP_PGE, 0x102e);
    write_ip(trace, FUP, 0x102f);
    write_ip(trace, TIP_PGD, 0x102f);
    write_ip(trace, TIP_PGE, 0x1000);
    write_tnt(trace, "N");
    expect("0x1000 0x1002 1\n", no_losses);
}

Test(pt_cases, a_stray_fup_in_psb_is_no_error)
{
    start_at(0x7000);
    write_ip(trace, TIP_PGE, 0x1000);
    write_tnt(trace, "T");
    expect("0x1000 0x1004 1\n", no_losses);
}

Test(pt_cases, an_interrupted_branch_has_not_run)
{
    start_at(0x1002);
    write_ip(trace, FUP, 0x1004);
    write_ip(trace, TIP, 0x1000);
    write_tnt(trace, "T");
    expect("0x1000 0x1004 1\n", no_losses);
}

Test(pt_cases, outcomes_before_an_overflow_count)
{
    start_at(0x1000);
    write_tnt(trace, "T");
    write_overflow(trace);
    write_ip(trace, FUP, 0x100b);
    write_tnt(trace, "N");
    expect("0x1000 0x1004 1\n0x100b 0x100d 1\n", (struct trace_losses){.overflows = 1});
}

Test(pt_cases, an_overflow_may_lack_its_fup)
{
    unit = (struct pt_format){6, 0x5e, 3}; /* Skylake, with erratum SKD010 */
    start_at(0x1000);
    write_overflow(trace);
    write_ip(trace, TIP, 0x1000);
    write_tnt(trace, "N");
    expect("0x1000 0x1002 1\n", (struct trace_losses){.overflows = 1});
}

Test(pt_cases, a_compressed_return_is_no_edge)
{
    start_at(0x1006);
    write_tnt(trace, "TTT");
    expect("0x1000 0x1004 1\n0x100b 0x1000 1\n", no_losses);
}

Test(pt_cases, silicon_pops_at_a_return_that_is_not_compressed)
{
    unit = (struct pt_format){6, 0x8f};
    start_at(0x1019);
    write_ip(trace, TIP, 0x1025);
    write_tnt(trace, "T");
    write_ip(trace, TIP, 0x1000);
    expect_from(DECODER_TUNED, "0x101e 0x1000 1\n", no_losses);
}

Test(pt_cases, a_tip_may_come_after_later_outcomes)
{
    start_at(0x1000);
    write_tnt(trace, "TN");
    write_ip(trace, TIP, 0x100b);
    expect("0x1000 0x1004 1\n0x1004 0x100b 1\n0x100b 0x100d 1\n", no_losses);
}

Test(pt_cases, the_mode_changes_at_the_next_ip)
{
    start_at(0x1012);
    write_mode(trace, ISA_X86_32);
    write_ip(trace, TIP, 0x1026);
    write_tnt(trace, "T");
    expect("0x102c 0x1000 1\n", no_losses);
}

Test(pt_cases, the_fup_of_another_packet_is_no_interrupt)
{
    static const char *const owners[] = {"\x02\xe2", "\x02\x92wxyz",
                                         ("\x02\x63\x81\x0c"
                                          "abcd\x02\xb3")};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        start_at(0x1002);
        write_bytes(trace, owners[i], strlen(owners[i])); /* EXSTOP; PTW; BBP, BIP and BEP */
        write_ip(trace, FUP, 0x1003);
        write_ip(trace, TIP, 0x1002);
    }
    expect_from(DECODER_TUNED, "0x1004 0x1002 3\n", no_losses);
}

Test(pt_cases, the_fup_of_an_event_is_no_interrupt_while_tracing_is_off)
{
    start_at(0);
    write_raw(trace, "\x02\x13\x81\x0e"); /* CFE: an interrupt, with an IP */
    write_ip(trace, FUP, 0x5000);
    write_ip(trace, TIP_PGE, 0x1002);
    write_raw(trace, "\x02\x13\x01\x0e"); /* and one that shares the FUP of its transfer */
    write_ip(trace, FUP, 0x1004);
    write_ip(trace, TIP, 0x1000);
    write_tnt(trace, "T");
    expect_from(DECODER_TUNED, "0x1000 0x1004 1\n", no_losses);
}

Test(pt_cases, trigger_packets_are_passed_over)
{
    start_at(0x1000);
    write_raw(trace, "\xd9\x00\x04");
    write_raw(trace, "\xd9\x40\x04\x06\x06"); /* with a count of instructions */
    write_raw(trace, "\xd9\xc0\x04\x00\x00"); /* and with an IP */
    write_ip(trace, FUP, 0x1000);
    write_tnt(trace, "T");
    expect_from(DECODER_TUNED, "0x1000 0x1004 1\n", no_losses);
}

static void add_code(uint64_t address, const char *bytes, size_t size)
{
    assert_ok(
        space_add(space, &(struct placement){{address, address + size}, (const void *)bytes}));
}

Test(pt_cases, a_known_cpu_keeps_the_last_ip_across_an_overflow)
{
    unit = (struct pt_format){6, 0x8f};
    add_code(0x7f0000002000, "\x74\xfe", 2); /* je to itself */
    start_at(0x7f0000002000);
    write_raw(trace, "\x02\xf3");
    write_ip(trace, FUP, 0x7f0000002000);
    write_tnt(trace, "T");
    expect_from(DECODER_TUNED, "0x7f0000002000 0x7f0000002000 1\n",
                (struct trace_losses){.overflows = 1});
}

Test(pt_cases, a_return_in_32_bit_mode_pops_half_of_a_64_bit_call)
{
    add_code(0x100001006, "\xe8\x01\x00\x00\x00\x90\xcb", 7); /* call, over a nop, to a lret */
    start_at(0x100001006);
    write_mode(trace, ISA_X86_32);
    write_ip(trace, TIP, 0x100f);
    write_tnt(trace, "TT");
    expect_from(DECODER_TUNED, "0x100b 0x1000 1\n", no_losses);
}

Test(pt_cases, into_has_packets_only_if_it_traps)
{
    add_code(0x2000, "\xce\x74\xfd", 3); /* into, and a je back to it */
    write_psb(trace, ISA_X86_32, 0x2000);
    write_tnt(trace, "T");
    write_ip(trace, FUP, 0x2000);
    write_ip(trace, TIP, 0x1000);
    write_tnt(trace, "T");
    expect_from(DECODER_TUNED, "0x1000 0x1004 1\n0x2001 0x2000 1\n", no_losses);
}

static void write_visit_to_missing_code(void)
{
    start_at(0x1004);
    write_ip(trace, TIP, 0x2000);
    write_tnt(trace, "TN");
    write_ip(trace, TIP, 0x1000);
    write_tnt(trace, "N");
    start_at(0x1004);
    write_ip(trace, TIP, 0x1010);
}

Test(pt_cases, missing_code_loses_the_rest_of_the_period)
{
    write_visit_to_missing_code();
    expect("0x1004 0x1010 1\n0x1004 0x2000 1\n", (struct trace_losses){.missing_code = 1});
}

Test(pt_cases, in_a_run_missing_code_is_only_out_of_scope)
{
    scoped = unit.no_return_compression = true;
    write_visit_to_missing_code();
    expect("0x1000 0x1002 1\n0x1004 0x1010 1\n", no_losses);
}

Test(pt_cases, missing_code_that_may_have_returned_is_a_loss)
{
    scoped = true;
    write_visit_to_missing_code();
    expect("0x1000 0x1002 1\n0x1004 0x1010 1\n", (struct trace_losses){.missing_code = 1});
}

Test(pt_cases, in_a_run_a_direct_jump_may_leave_without_an_ip)
{
    scoped = true; /* erratum SKL014 */
    start_at(0x1014);
    write_ip(trace, TIP_PGD, 0);
    write_ip(trace, TIP_PGE, 0x1000);
    write_tnt(trace, "T");
    expect("0x1000 0x1004 1\n", no_losses);
}

Test(pt_cases, outcomes_while_tracing_is_off_are_damage)
{
    start_at(0);
    write_tnt(trace, "TN");
    expect("", (struct trace_losses){.damage = 1});
}

Test(pt_cases, an_endless_loop_is_damage)
{
    start_at(0x100d);
    write_tnt(trace, "T");
    start_at(0x1000);
    write_tnt(trace, "T");
    expect("0x1000 0x1004 1\n", (struct trace_losses){.damage = 1});
}

Test(pt_cases, the_packets_just_before_damage_are_doubted)
{
    start_at(0x1004);
    for (int i = 0; i < 10; i++)
        write_ip(trace, TIP, 0x1004);
    write_ip(trace, TIP, 0x1002); /* as if the damage began in its payload */
    write_raw(trace, "\x02\xff");
    write_ip(trace, TIP, 0x1004);
    start_at(0x1000);
    write_tnt(trace, "T");
    expect("0x1000 0x1004 1\n0x1004 0x1004 9\n", (struct trace_losses){.damage = 1});
}

Test(pt_cases, a_trace_may_end_inside_a_packet)
{
    start_at(0x1000);
    write_tnt(trace, "T");
    write_raw(trace, "\x2d\x04");
    expect("0x1000 0x1004 1\n", (struct trace_losses){.truncations = 1});
}
