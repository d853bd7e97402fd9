#include <string.h>

#include "tests/containers/etm_writer.h"

#define DECODE HWCOV " decode --edges - 'snap é'"
#define FIRST_EDGE "0x1000 0x1008 1\n"
#define SECOND_EDGE "0x1000 0x100c 1\n"

static byte_list frames;

static void write_text(const char *name, const char *text)
{
    write_scratch(format("snap é/%s", name), text, strlen(text));
}

static void edit(const char *name, const char *script)
{
    cr_assert_eq(shell("sed -i '%s' 'snap é'/%s", script, name).code, 0);
}

/* Two cores with different code at one address, and their sources in one buffer. */
static void set_up(void)
{
    static const uint32_t code[] = {A64_NOP, A64_B_EQ(2), A64_B_EQ(3)};
    struct etm_writer writer = {0};
    write_sync(&writer, 0x1000, AARCH64_CONTEXT);
    write_atoms(&writer, "E");
    write_text(
        "snapshot.ini",
        "[snapshot]\nversion=1.0\n[device_list]\ndevice0=cpu0.ini\ndevice1=cpu1.ini\n"
        "device2=etm0.ini\ndevice3=etm1.ini\ndevice4=stm.ini\n[trace]\nmetadata=trace.ini\n");
    write_text("stm.ini", "[device]\nname=stm\nclass=trace_source\ntype=STM\n");
    write_text("trace.ini",
               "[trace_buffers]\nbuffers=buffer0,\n[buffer0]\nname=etr\nfile=trace.bin\n"
               "format=coresight\n[source_buffers]\netm0=etr\netm1=etr\nstm=etr\n"
               "[core_trace_sources]\ncpu0=etm0\ncpu1=etm1\n");
    for (int i = 0; i < 2; i++) {
        write_text(format("cpu%d.ini", i),
                   format("[device]\nname=cpu%d\nclass=core\n[dump]\nfile=code %d.bin\n"
                          "address=0x1000\noffset=%d\nlength=0x4\n",
                          i, i, 4 + 4 * i));
        write_text(format("etm%d.ini", i),
                   format("[device]\nname=etm%d\nclass=trace_source\ntype=ETM4\n[regs]\n"
                          "TRCTRACEIDR(0x010)=0x1%c\nTRCIDR0(0x078)=0x28000ea1\n",
                          i, 'a' + i));
        write_scratch(format("snap é/code %d.bin", i), code, sizeof(code));
    }
    for (int id = 0x1a; id <= 0x1c; id++)
        write_frames(&frames, id, &writer.bytes);
    write_scratch("snap é/trace.bin", frames.items, frames.count);
}

TestSuite(snapshot, .init = set_up);

static void expect(const char *options, int code, const char *edges, const char *message)
{
    struct outcome outcome = shell(DECODE "%s", options);
    cr_assert_eq(outcome.code, code, "%s", outcome.err);
    cr_assert_str_eq(outcome.out, edges);
    assert_contains(outcome.err, message);
}

Test(snapshot, each_source_reads_the_memory_of_its_core)
{
    expect("", 0, FIRST_EDGE SECOND_EDGE, "2 edges");
    expect("/snapshot.ini --trace-id 0x1b", 0, SECOND_EDGE, "1 edge");
    expect(" --trace-id 0x1c", 1, "", "with that --trace-id");
}

Test(snapshot, a_core_without_dumps_shares_the_others)
{
    edit("cpu1.ini", "/dump/,$d");
    expect("", 0, "0x1000 0x1008 2\n", "1 edge");
}

Test(snapshot, files_read_the_same_as_people_and_windows_write_them)
{
    edit("*.ini",
         "s/0x1a/0X1A/; s/=/ = /; s/^/  /; s/$/ ; a note\\r\\n\\r/; 1s/^/\\xef\\xbb\\xbf/");
    expect("", 0, FIRST_EDGE SECOND_EDGE, "2 edges");
}

Test(snapshot, keys_may_hold_colons_and_values_may_be_long)
{
    edit("etm?.ini", "s/(0x/(id:0x/; s/$/ # a note/");
    edit("trace.ini", format("s/^buffers=/&,%500s/", ""));
    expect("", 0, FIRST_EDGE SECOND_EDGE, "2 edges");
}

Test(snapshot, a_buffer_may_be_several_files)
{
    write_scratch("snap é/a", frames.items, 21);
    write_scratch("snap é/b", frames.items + 21, frames.count - 21);
    edit("trace.ini", "s/trace.bin/a, b/");
    expect(" --strict", 0, FIRST_EDGE SECOND_EDGE, "2 edges");
}

Test(snapshot, dstream_blocks_lose_their_trailers_and_syncs)
{
    byte_list port = {0};
    while (port.count < 490)
        put(&port, 0x35);
    put(&port, 0xff, 0xff, 0xff, 0x7f);
    put_bytes(&port, frames.items, 10);
    put(&port, 1, 2, 3, 4, 5, 6, 7, 8);
    put_bytes(&port, frames.items + 10, 6);
    for (int idle = 0; idle < 8; idle++)
        put(&port, 0xff, 0xff, 0xff, 0x7f);
    put_bytes(&port, frames.items + 16, frames.count - 16);
    write_scratch("snap é/trace.bin", port.items, port.count);
    edit("trace.ini", "s/=coresight/=dstream_coresight/");
    expect(" --strict", 0, FIRST_EDGE SECOND_EDGE, "2 edges");
}

Test(snapshot, a_missing_dump_fails_after_the_rest_is_decoded)
{
    edit("cpu1.ini", "$a [dump2]\\nfile=absent.bin\\naddress=0x5000");
    expect("", 1, FIRST_EDGE SECOND_EDGE, "cpu1.ini, line 10: ");
    expect("", 1, FIRST_EDGE SECOND_EDGE, "absent.bin");
}

Test(snapshot, a_missing_device_fails_after_the_rest_is_decoded)
{
    cr_assert_eq(shell("rm 'snap é/etm0.ini'").code, 0);
    expect("", 1, SECOND_EDGE, "etm0.ini");
}

Test(snapshot, mistakes_are_named_by_file_and_line)
{
    edit("etm0.ini", "s/0x28000ea1/oops/");
    expect("", 1, SECOND_EDGE, "etm0.ini, line 7: TRCIDR0(0x078) is 'oops'");
    edit("trace.ini", "s/trace.bin/gone.bin/");
    expect("", 1, "", "gone.bin");
    edit("trace.ini", "2s/=/ /");
    expect("", 1, "", "trace.ini, line 2: expected");
}

Test(snapshot, older_protocols_are_refused_by_name)
{
    edit("etm?.ini", "s/ETM4/PTM1.1/");
    expect("", 1, "", "PTM1.1 is passed over");
}

Test(snapshot, a_folder_of_another_kind_is_named_as_such)
{
    cr_assert_eq(shell("rm 'snap é/snapshot.ini'").code, 0);
    expect("", 1, "", "neither a snapshot.ini nor a recording.json");
}

Test(snapshot, limits_are_refused_by_name)
{
    edit("trace.ini",
         "2{s/buffer0,/&&&&&&&&&&&/g;s/buffer0,/&&&&&&&&&&/g;s/buffer0,/&&&&&&&&&&/g}");
    expect("", 1, "", "more than 1024 buffers");
    cr_assert_eq(shell("cd 'snap é'; yes etm0=etr | head -n 5000 >>trace.ini").code, 0);
    expect("", 1, "", "more than 4096 trace sources");
    cr_assert_eq(shell("cd 'snap é'; truncate -s 3M cpu0.ini cpu1.ini").code, 0);
    expect("", 1, "", "hold more than 4 MiB");
}
