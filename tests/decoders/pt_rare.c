/* Errata, system code and recent instructions, from Intel's manuals and specification updates. */
#include "tests/decoders/decoding.h"

#define BRANCH "\x74\x02"      /* je, over two bytes */
#define MOV_CR3 "\x0f\x22\xd8" /* mov %rax, %cr3 */

static struct space *space;
static struct pt_writer writer, *const trace = &writer;
static struct pt_format cpu;
static const struct pt_format broadwell = {6, 0x4f}, skylake = {6, 0x5e}, alder_lake = {6, 0x97};
static const struct trace_losses no_losses, damage = {.damage = 1}, missing = {.missing_code = 1};

/* Starts a trace at 0x1000, where the code is. There is also a branch at 0x2000. */
static void start_in(const char *code, size_t size)
{
    space_destroy(space);
    trace->bytes.count = 0;
    assert_ok(space_create(&space));
    assert_ok(space_add(space, &(struct placement){{0x1000, 0x1000 + size}, (const void *)code}));
    assert_ok(space_add(space, &(struct placement){{0x2000, 0x2002}, (const void *)BRANCH}));
    write_psb(trace, ISA_X86_64, 0x1000);
}

#define start(code) start_in(code, sizeof(code) - 1)

static void expect(const char *edges, struct trace_losses losses)
{
    struct decoded decoded = decode(&(struct pipeline_options){0}, &cpu, space, trace);
    cr_expect_str_eq(decoded.edges, edges, "gave:\n%s", decoded.edges);
    cr_expect(memcmp(&decoded.losses, &losses, sizeof losses) == 0,
              "%d overflows, %d truncations, %d damaged, %d missing", (int)decoded.losses.overflows,
              (int)decoded.losses.truncations, (int)decoded.losses.damage,
              (int)decoded.losses.missing_code);
}

static void expect_to_go_on(enum pt_opcode opcode)
{
    write_ip(trace, opcode, 0x2000);
    write_tnt(trace, "T");
    expect("0x2000 0x2004 1\n", no_losses);
}

struct code {
    const char *bytes;
    size_t size;
};

#define CODE(bytes) {bytes, sizeof(bytes) - 1}

Test(pt_rare, transfers_that_take_a_tip_and_are_no_edge)
{
    static const struct code transfers[] = {
        CODE("\xf3\x0f\x01\xca"),                 /* eretu */
        CODE("\xf2\x0f\x01\xca"),                 /* erets */
        CODE("\xf3\x0f\x01\xec"),                 /* uiret */
        CODE("\x0f\xaa"),                         /* rsm */
        CODE("\xd5\x00\xa1\x00\x20\0\0\0\0\0\0"), /* jmpabs */
    };
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        start_in(transfers[i].bytes, transfers[i].size);
        expect_to_go_on(TIP);
        start_in(transfers[i].bytes, transfers[i].size);
        write_ip(trace, TIP_PGD, 0x7000);
        expect_to_go_on(TIP_PGE);
    }
}

/* Every operand byte is a `ret`, which a wrong size would run into. */
Test(pt_rare, instructions_that_fall_through)
{
    static const struct code plain[] = {
        CODE("\x0f\x01\xca" BRANCH),                             /* clac */
        CODE(MOV_CR3 BRANCH),                                    /* without a PIP */
        CODE("\xd5\x58\x01\xc3" BRANCH),                         /* add %r16, %r19 */
        CODE("\xd5\xd8\xaf\xc3" BRANCH),                         /* imul %r19, %r16 */
        CODE("\x66\xd5\x10\xb8\xc3\xc3" BRANCH),                 /* mov $imm16, %r16w */
        CODE("\x62\xf4\x7c\x18\x81\xc3\xc3\xc3\xc3\xc3" BRANCH), /* add $imm32, %ebx, %eax */
        CODE("\x62\xf4\x7d\x18\x81\xc3\xc3\xc3" BRANCH),         /* add $imm16, %bx, %ax */
        CODE("\x62\xf4\x7c\x18\xf7\x5c\xc3\xc3" BRANCH),         /* neg disp8(%rbx,%rax,8), %eax */
        CODE("\x62\xf9\x7d\x08\x70\x43\xc3\xc3" BRANCH), /* vpshufd $imm8, disp8(%r19), %xmm0 */
    };
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        char edge[32];
        snprintf(edge, sizeof edge, "%#zx %#zx 1\n", 0xffe + plain[i].size, 0x1002 + plain[i].size);
        start_in(plain[i].bytes, plain[i].size);
        write_tnt(trace, "T");
        expect(edge, no_losses);
    }
}

Test(pt_rare, a_jump_through_a_register_of_apx_is_an_edge)
{
    start("\xd5\x10\xff\xe0"); /* jmp *%r16 */
    write_ip(trace, TIP, 0x2000);
    expect("0x1000 0x2000 1\n", no_losses);
}

Test(pt_rare, tracing_may_end_without_an_ip_at_a_write_to_cr3_or_a_direct_branch)
{
    static const struct code ends[] = {CODE(MOV_CR3), CODE("\x41" MOV_CR3 "\x90"), CODE("\xeb\x70"),
                                       CODE("\xeb\x00\xe8\x00\x70\x00\x00")};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        start_in(ends[i].bytes, ends[i].size);
        write_ip(trace, TIP_PGD, 0);
        expect_to_go_on(TIP_PGE);
    }
    start("\x0f\x22\xe0"); /* to CR4 */
    write_ip(trace, TIP_PGD, 0);
    expect("", missing);
}

#define PIP "\x02\x43\x00\x10\x00\x00\x00\x00"

Test(pt_rare, each_pip_needs_a_write_to_cr3_of_its_own)
{
    start(MOV_CR3 MOV_CR3 "\x0f\x05");
    write_raw(trace, PIP PIP PIP); /* the last is of the far transfer */
    expect_to_go_on(TIP);
    start(MOV_CR3 "\x90");
    write_raw(trace, PIP PIP);
    expect("", missing);
}

#define TSX_BEGIN "\x99\x21"
#define TSX_ABORT "\x99\x22"

Test(pt_rare, an_event_beyond_missing_code_shows_that_it_ran)
{
    static const char *const events[] = {TSX_BEGIN, TSX_ABORT, "\x02\x92wxyz", "\x02\xe2"};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        start("\xeb\x70");
        write_bytes(trace, events[i], strlen(events[i]));
        write_ip(trace, FUP, 0x2000);
        expect("", missing);
    }
}

static void write_event(const char *data_types, uint8_t type)
{
    start("\x0f\x05");
    for (const char *digit = data_types; *digit; digit++)
        write_bytes(trace, (uint8_t[11]){0x02, 0x53, *digit - '0'}, 11);
    write_bytes(trace, (uint8_t[]){0x02, 0x13, type, 14}, 4);
}

Test(pt_rare, event_data_must_be_of_its_event)
{
    enum {
        INTR = 1,
        IRET = 2,
        VMEXIT = 8,
        VMEXIT_INTR = 9
    };
    static const struct {
        const char *data; /* 0: a fault's address; 1 and 2: an exit's qualification and reason */
        uint8_t type;
    } good[] = {{"0", INTR}, {"12", VMEXIT}, {"21", VMEXIT_INTR}, {"", IRET}, {"9", IRET}},
      bad[] = {{"0", IRET}, {"0", VMEXIT}, {"1", INTR}, {"02", VMEXIT}, {"10", INTR}};
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        write_event(good[i].data, good[i].type);
        expect_to_go_on(TIP);
        write_event(bad[i].data, bad[i].type);
        expect("", damage);
    }
}

Test(pt_rare, reserved_bits_of_tma_are_damage_but_on_servers)
{
    start("\x0f\x05");
    write_raw(trace, "\x02\x73\xff\xff\x00\xff\x01");
    expect_to_go_on(TIP);
    start("\x0f\x05");
    write_raw(trace, "\x02\x73\x00\x00\x00\x00\x02");
    expect("", damage);
    cpu = (struct pt_format){6, 0x55};
    write_raw(trace, "\xff"); /* erratum SKZ84 */
    expect_to_go_on(TIP);
}

static void write_abort_at(uint64_t ip)
{
    write_raw(trace, TSX_ABORT);
    write_ip(trace, FUP, ip);
    write_ip(trace, TIP, 0x2000);
    write_tnt(trace, "T");
}

Test(pt_rare, an_abort_corrects_the_branch_before_it_on_broadwell)
{
    static const char code[] = BRANCH "\xff\xe0"  /* 1002: jmp *%rax */
                                      "\xff\xe0"; /* 1004 */
    cpu = broadwell;
    start(code);
    write_tnt(trace, "N");
    write_abort_at(0x1004);
    expect("0x1000 0x1004 1\n0x2000 0x2004 1\n", no_losses);
    cpu = alder_lake;
    expect("", damage);

    cpu = broadwell;
    start(code);
    write_tnt(trace, "T");
    write_abort_at(0x1002);
    expect("0x1000 0x1002 1\n0x2000 0x2004 1\n", no_losses);
    start(code);
    write_tnt(trace, "T");
    write_ip(trace, TIP, 0x7000);
    write_abort_at(0x1002);
    expect("0x1000 0x1004 1\n0x1004 0x1002 1\n0x2000 0x2004 1\n", no_losses);
    start(code);
    write_tnt(trace, "N");
    write_abort_at(0x1002);
    expect("0x1000 0x1002 1\n0x2000 0x2004 1\n", no_losses);
}

Test(pt_rare, an_overflow_may_cut_a_cyc_on_skylake)
{
    start("\x90" BRANCH);
    write_raw(trace, "\x07\x02\xf3");
    write_ip_in(trace, FUP, 0x2000, 8);
    write_tnt(trace, "T");
    write_bytes(trace, (uint8_t[32]){0}, 32); /* so that the inner loop gets to see it */
    cpu = skylake;
    expect("0x2000 0x2004 1\n", (struct trace_losses){.overflows = 1});
    cpu = alder_lake;
    expect("", damage);
}
