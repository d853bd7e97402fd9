/* hwcov seeds, on captures that the tests write. */
#include <unistd.h>

#include "base/file.h"
#include "tests/capture/writer.h"

#define NEXT "-=^..^=-"
#define DATA (TH_ACK | TH_PUSH)
#define LINK(type, bytes) .link_type = (type), .link = (bytes), .link_size = sizeof(bytes) - 1
#define MACS "aaaaaabbbbbb"
#define ETHERNET LINK(1, MACS "\x08\x00")

static const struct connection ftp = {{40000, 21}, {1000, 5000}}, dns = {{40001, 53}};

/* Each input in brackets, in the order of their names. */
static const char *seeds(const char *arguments)
{
    struct outcome run = shell("rm -rf out; " HWCOV " seeds -o out %s && "
                               "for file in out/*; do printf [; cat $file; printf ]; done",
                               arguments);
    cr_assert_eq(run.code, 0, "%s", run.err);
    return run.out;
}

static const char *refusal(const char *arguments)
{
    struct outcome run = shell("rm -rf out; " HWCOV " seeds -o out %s", arguments);
    cr_assert(run.code == 1 || run.code == 2, "%d: %s", run.code, run.err);
    cr_assert_neq(access(scratch("out"), F_OK), 0);
    return run.err;
}

static void write_login(struct writer *writer, const struct connection *connection)
{
    write_handshake(writer, connection);
    write_segment(writer, connection, SERVER, DATA, 0, 0, "220\n");
    write_segment(writer, connection, CLIENT, DATA, 0, 4, "USER ");
    write_segment(writer, connection, CLIENT, DATA, 5, 4, "a\n");
    write_segment(writer, connection, SERVER, DATA, 4, 7, "331\n");
    write_segment(writer, connection, CLIENT, DATA | TH_FIN, 7, 8, "QUIT\n");
}

#define LOGIN "[USER a\n" NEXT "QUIT\n]"

Test(seeds, from_each_link_type_and_file_format)
{
    struct writer writers[] = {
        {ETHERNET},
        {LINK(1, MACS "\x86\xdd"), .is_ipv6 = true},
        {LINK(1, MACS "\x88\xa8\0\1\x81\0\0\2\x08\0")},
        {LINK(1, MACS "\x88\x64\x11\0\0\1\0\0\0\x21")},
        {LINK(113, "\0\0\0\1\0\6aaaaaa\0\0\x08\0")},
        {LINK(276, "\x86\xdd\0\0\0\0\0\1\0\1\0\6aaaaaa\0\0"), .is_ipv6 = true},
        {LINK(0, "\2\0\0\0")},
        {LINK(108, "\0\0\0\x18"), .is_ipv6 = true},
        {LINK(101, "")},
        {LINK(229, ""), .is_ipv6 = true},
    };
    const char *large = format("%02500d", 7);
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        struct writer *writer = &writers[i];
        writer->is_pcapng = i % 3 == 1;
        writer_open(writer, "both");
        write_datagram(writer, &dns, CLIENT, "a");
        write_login(writer, &ftp);
        write_datagram(writer, &dns, SERVER, "answer");
        write_datagram(writer, &dns, CLIENT, "");
        write_datagram(writer, &dns, CLIENT, large);
        writer_close(writer);
        cr_expect_str_eq(seeds("--from pcap --port 21 both"), LOGIN, "writer %zu", i);
        cr_expect_str_eq(seeds("--from pcap --port udp:53 - < both"),
                         format("[a" NEXT NEXT "%s]", large), "writer %zu", i);
    }
    cr_expect_str_eq(seeds("--from pcap --port 21 --replies both"), "[220\n" NEXT "331\n]");
}

/* Every order of the segments, with repeats and overlaps, while the numbers wrap. */
Test(seeds, tcp_is_reassembled)
{
    static const struct {
        enum side side;
        int sequence, acknowledged;
        const char *text;
    } segments[] = {{CLIENT, 0, 0, "abc"}, {CLIENT, 3, 0, "def"}, {CLIENT, 2, 0, "cde"},
                    {SERVER, 0, 6, "ok"},  {CLIENT, 6, 2, "gh"},  {CLIENT, 0, 2, "abcdefgh"}};
    struct writer writer = {ETHERNET};
    const char *wanted = "";
    writer_open(&writer, "shuffled");
    for (unsigned order = 0; order < 720; order++) {
        struct connection connection = {{40000 + order % 7, 80}, {0 - order % 9, order << 20}};
        size_t left[] = {0, 1, 2, 3, 4, 5};
        write_handshake(&writer, &connection);
        for (size_t count = COUNT_OF(left), rest = order; count; rest /= count--) {
            size_t i = left[rest % count];
            left[rest % count] = left[count - 1];
            write_segment(&writer, &connection, segments[i].side, DATA, segments[i].sequence,
                          segments[i].acknowledged, segments[i].text);
        }
        write_segment(&writer, &connection, CLIENT, TH_ACK, -1, 2, "?"); /* a keep-alive */
        write_segment(&writer, &connection, CLIENT, TH_RST, 8, 2, "reset");
        wanted = format("%sabcdef" NEXT "gh", wanted);
    }
    writer_close(&writer);
    struct outcome run = shell(HWCOV " seeds --from pcap -o out shuffled && cat out/*");
    cr_expect_str_eq(run.out, wanted);
    cr_expect_str_eq(run.err,
                     "hwcov: 720 inputs with 1440 messages, for --socket tcp:80, in out\n");
}

Test(seeds, connections_are_kept_apart_and_need_no_handshake)
{
    struct connection one = {{40000, 8080}, {1}}, two = {{40001, 8080}, {1}};
    struct connection reused = {{40000, 8080}, {900000}};
    struct writer writer = {ETHERNET};
    writer_open(&writer, "late");
    write_segment(&writer, &one, SERVER, DATA, 0, 0, "from before");
    write_segment(&writer, &two, CLIENT, TH_ACK, 1, 0, "2");
    write_segment(&writer, &one, CLIENT, DATA, 0, 11, "one");
    write_segment(&writer, &two, CLIENT, TH_ACK, 0, 0, "1");
    write_segment(&writer, &two, CLIENT, DATA, 2, 0, "3");
    write_segment(&writer, &two, CLIENT, TH_ACK, 3, 0, "unanswered");
    write_segment(&writer, &two, CLIENT, DATA, 20, 0, "after a gap");
    write_login(&writer, &reused);
    writer_close(&writer);
    cr_expect_str_eq(seeds("--from pcap late"),
                     "[one][123" NEXT "unanswered" NEXT "after a gap]" LOGIN);
    assert_contains(shell(HWCOV " seeds --from pcap -o out late").err, "late lacks some TCP");
}

Test(seeds, no_file_is_replaced_or_written_twice)
{
    struct writer writer = {ETHERNET};
    writer_open(&writer, "ftp.pcap");
    write_login(&writer, &ftp);
    writer_close(&writer);
    struct outcome run = shell("mkdir out; printf mine > out/ftp-0001; for round in 1 2; do " HWCOV
                               " seeds --from pcap -o out ftp.pcap; done; ls out; cat out/*1");
    cr_expect_str_eq(run.out, "ftp-0001\nftp-0002\nmine");
}

Test(seeds, a_long_conversation_is_cut_to_what_a_run_takes)
{
    struct writer writer = {ETHERNET};
    const char *block = format("%060000d", 0);
    writer_open(&writer, "long");
    for (int i = 0; i < 20; i++)
        write_segment(&writer, &ftp, CLIENT, TH_ACK, i * 60000, 0, block);
    for (int i = 0; i < 9000; i++)
        write_datagram(&writer, &dns, CLIENT, "a");
    writer_close(&writer);
    cr_expect_eq(strlen(seeds("--from pcap --port 21 long")), MIB + 2);
    struct outcome run = shell(HWCOV " seeds --from pcap --port 53 -o out long");
    assert_contains(run.err, "its input is the start");
    assert_contains(run.err, "with 8192 messages");
}

Test(seeds, a_bad_capture_is_named_with_what_it_has)
{
    const char *list = "tcp:21 (2 conversations), udp:53 (1 conversation)";
    for (int form = 0; form < 3; form++) {
        struct writer writer = {ETHERNET, .is_pcapng = form == 1, .snapshot_length = form / 2 * 56};
        writer_open(&writer, "whole");
        write_datagram(&writer, &dns, CLIENT, "a");
        write_login(&writer, &ftp);
        write_login(&writer, &ftp);
        writer_close(&writer);
        shell("head -c -9 whole > part; head -c 10 whole > stump");
        assert_contains(refusal("--from pcap --port 21 whole part"), "part is cut short after 16 ");
        assert_contains(refusal("--from pcap part"), list);
        assert_contains(refusal("--from pcap stump"), "stump is cut short");
    }
    assert_contains(refusal("--from pcap --port 21 whole"), "whole has packets that are cut short");
    assert_contains(refusal("--from pcap whole"), format("several servers: %s; give --port", list));
    assert_contains(refusal("--from pcap --port 22 whole"), format("port 22; it has %s", list));
    assert_contains(refusal("--from pcap --port 65536 whole"), "is no port");
    assert_contains(refusal("--from pcap /bin/sh"), "/bin/sh is no capture");
    assert_contains(refusal("--from pcap absent"), "cannot read absent");
    assert_contains(refusal("whole"), "give --from");
    struct writer radio = {LINK(105, "")}, empty = {ETHERNET};
    writer_open(&radio, "radio");
    writer_close(&radio);
    writer_open(&empty, "empty");
    writer_close(&empty);
    assert_contains(refusal("--from pcap radio"), "link type 802.11");
    assert_contains(refusal("--from pcap empty"), "empty has no TCP or UDP data");
}

#define WRITE(name, bytes) assert_ok(file_write(scratch(name), bytes, sizeof(bytes) - 1))

Test(seeds, from_the_files_of_aflnet)
{
    WRITE("id:0,orig:a.raw", "\3\0\0\0a\r\n\0\0\0\0\2\0\0\0bc");
    WRITE("ftp.raw", "USER a\r\nQUIT\r\n");
    WRITE("sip.raw", "A b SIP/2.0\r\ncontent-length: 3\r\n\r\nx\r\nB c SIP/2.0\r\nD: 9\r\n\r\n");
    WRITE("part", "\1\0\0\0a\5\0\0\0bc");
    WRITE("dns.raw", "\x12\x34\1\x20\0\1");
    cr_expect_str_eq(seeds("--from aflnet id* ftp.raw"),
                     "[USER a\r\n" NEXT "QUIT\r\n][a\r\n" NEXT NEXT "bc]");
    cr_expect_str_eq(seeds("--from aflnet sip.raw"), "[A b SIP/2.0\r\ncontent-length: 3\r\n\r\n"
                                                     "x\r\n" NEXT "B c SIP/2.0\r\nD: 9\r\n\r\n]");
    const char *said = refusal("--from aflnet ftp.raw part");
    assert_contains(said, "part is cut short");
    assert_contains(said, "1 whole message in its first 5 bytes");
    assert_contains(refusal("--from aflnet dns.raw"), "replayable-queue");
}
