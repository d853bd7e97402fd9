/* hwcov decode on raw PT streams. */
#include "base/file.h"
#include "image/sweep.h"
#include "tests/decoders/decoding.h"

static const char *const decoder_names[] = {"tuned", "reference"};

Test(decode_command, recordings_give_their_edges)
{
    static const char *const cases[] = {"mruby", "unzip", "dyn", "icelake"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *folder = recording_path(format("pt/%s", cases[i]));
        each_decoder (kind) {
            struct outcome outcome =
                shell(HWCOV " decode --decoder %s --pages '%s/pages' --edges - '%s/trace.pt'",
                      decoder_names[kind], folder, folder);
            cr_assert_eq(outcome.code, 0, "%s", outcome.err);
            cr_assert(strcmp(outcome.out, read_file(format("%s/edges.txt", folder), NULL)) == 0,
                      "%s with %s", cases[i], decoder_names[kind]);
        }
    }
}

Test(decode_command, recordings_give_their_packet_counts)
{
    static const char *const cases[] = {"mruby", "unzip", "dyn", "icelake", "timing"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *folder = recording_path(format("pt/%s", cases[i]));
        cr_assert_str_eq(shell(HWCOV " decode --stats --repeat 2 '%s/trace.pt'", folder).out,
                         read_file(format("%s/packets.txt", folder), NULL));
    }
}

/* Writes "code" and "trace", which has an overflow. */
static void write_case(void)
{
    struct pt_writer trace = {0};
    write_psb(&trace, ISA_X86_64, 0xab000);
    write_tnt(&trace, "TTN");
    write_overflow(&trace);
    assert_ok(file_write(scratch("trace"), trace.bytes.items, trace.bytes.count));
    assert_ok(file_write(scratch("my c@de"), "\x74\xfe", 2));
    vec_finish(&trace.bytes);
}

#define DECODE HWCOV " decode --image 'my c@de@0xAB000' "

Test(decode_command, gaps_are_counted_and_fail_only_if_strict, .init = write_case)
{
    for (int strict = 0; strict < 2; strict++) {
        struct outcome outcome =
            shell("cat trace | " DECODE "%s --edges - -", strict ? "--strict" : "");
        cr_assert_eq(outcome.code, strict);
        cr_assert_str_eq(outcome.out, "0xab000 0xab000 2\n0xab000 0xab002 1\n");
        assert_contains(outcome.err, "1 gap (overflow: 1)");
    }
}

Test(decode_command, repeating_gives_the_result_of_one, .init = write_case)
{
    struct outcome outcome = shell(DECODE "--edges e1 --map m1 trace && " DECODE
                                          "--edges e5 --map m5 --repeat 5 --cpu 6/0xfe trace && "
                                          "cmp e1 e5 && cmp m1 m5 && tr -d '\\0' < m5 | wc -c");
    cr_assert_str_eq(outcome.out, "2\n", "%s", outcome.err);
    assert_contains(outcome.err, "a warm pass takes");
}

Test(decode_command, a_flat_dump_is_reported_in_the_mode_that_it_ran_in)
{
    static const struct {
        enum isa isa;
        const char *machine;
    } cases[] = {{ISA_X86_32, "Intel 80386"}, {ISA_X86_64, "X86-64"}};
    assert_ok(file_write(scratch("my c@de"), "\x40\x90\x74\xfc\xc3", 5));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pt_writer trace = {0};
        write_psb(&trace, cases[i].isa, 0xab000);
        write_tnt(&trace, "TTN");
        assert_ok(file_write(scratch("trace"), trace.bytes.items, trace.bytes.count));
        vec_finish(&trace.bytes);
        each_decoder (kind) {
            struct outcome outcome =
                shell("rm -rf out; " DECODE "--decoder %s -o out trace", decoder_names[kind]);
            cr_assert_eq(outcome.code, 0, "%s", outcome.err);
            assert_contains(shell("readelf -h out/dump-ab000.elf").out, cases[i].machine);
        }
    }
}

Test(decode_command, an_elf_image_is_placed_by_its_segments)
{
    struct module_store *store;
    const struct module *module;
    const struct sweep *sweep;
    assert_ok(module_store_create(&store));
    assert_ok(module_store_open(store, HWCOV, &module));
    if (module->isa != ISA_X86_64)
        cr_skip_test("hwcov itself is the image, and is not x86 code here");
    assert_ok(sweep_get(module, &sweep));
    uint64_t branch = 0x7f0000000000 + sweep->branches.items[0];
    struct pt_writer trace = {0};
    write_psb(&trace, ISA_X86_64, branch);
    write_tnt(&trace, "N");
    assert_ok(file_write(scratch("trace"), trace.bytes.items, trace.bytes.count));
    struct outcome outcome =
        shell(HWCOV " decode --strict --edges - --image '" HWCOV "@0x7f0000000000' trace");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    assert_contains(outcome.out, format("%#llx 0x7f", (unsigned long long)branch));
    vec_finish(&trace.bytes);
    module_store_destroy(store);
}

Test(decode_command, bad_input_is_named, .init = write_case)
{
    static const struct {
        const char *arguments, *message;
        int code;
    } cases[] = {
        {"", "give one TRACE", 2},
        {"absent", "cannot open absent", 1},
        {"--image code trace", "FILE@BASE", 2},
        {"--image absent@0 trace", "cannot open absent", 1},
        {"--pages absent trace", "absent.addr", 1},
        {"--pages short trace", "holds only 0", 1},
        {"--cpu skylake trace", "FAMILY/MODEL", 2},
        {"--edges no/such/folder trace", "no/such/folder", 1},
        {"trace", "first address without code is 0xab000", 0},
        {"short.addr", "has no PSB", 0},
        {"--strict short.addr", "--strict", 1},
    };
    shell("printf 12345678 > short.addr; : > short.dump");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = shell(HWCOV " decode %s", cases[i].arguments);
        cr_expect_eq(outcome.code, cases[i].code, "%s: %s", cases[i].arguments, outcome.err);
        assert_contains(outcome.err, cases[i].message);
    }
}
