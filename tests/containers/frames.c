#include "decoders/etm/frames.h"

#include "tests/containers/etm_writer.h"

#define FRAME_SYNC 0xff, 0xff, 0xff, 0x7f

/* Lists each byte as ID:VALUE, and each barrier as "|". */
static int list_data(void *stream, uint8_t trace_id, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        fprintf(stream, "%x:%02x ", trace_id, bytes[i]);
    return 0;
}

static int list_barrier(void *stream)
{
    return fputs("| ", stream) < 0 ? -1 : 0;
}

static void expect(const byte_list *input, const char *expected)
{
    for (size_t piece = 1; piece <= input->count; piece++) {
        char *text;
        size_t size;
        struct etm_frames frames = {0};
        struct etm_frames_sink sink = {list_data, list_barrier, open_memstream(&text, &size)};
        for (size_t at = 0; at < input->count; at += piece)
            assert_ok(
                etm_frames_feed(&frames, input->items + at, MIN(piece, input->count - at), &sink));
        fclose(sink.context);
        cr_assert_str_eq(text, expected, "in pieces of %zu: %s", piece, text);
        free(text);
    }
}

Test(frames, ids_change_at_once_or_after_a_byte)
{
    byte_list input = {0};
    put(&input, 0xaa, 0xbb, 0x21, 0x01, 0x02, 0x04, 0x23, 0x05, 0x06, 0x07, 0x01, 0xcc, 0xfb, 0xdd,
        0x21, 0x0c);
    put(&input, 0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1a, 0x1b, 0x1c, 0x1d,
        0x1e, 0x81);
    expect(&input, "10:01 10:03 10:04 10:05 11:06 11:07 10:11 10:11 10:12 10:13 10:14 10:15 "
                   "10:16 10:17 10:18 10:19 10:1a 10:1b 10:1c 10:1d 10:1f ");
}

/* The rest of a frame that ends by naming an ID, four syncs, and a frame that relies on that ID. */
static void put_syncs_between_frames(byte_list *input)
{
    put(input, 0x01, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x21, 0);
    put(input, FRAME_SYNC, FRAME_SYNC, FRAME_SYNC, FRAME_SYNC);
    put(input, 0x02, 0x03, 0x21, 0x04, 0x01, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

Test(frames, four_syncs_in_a_buffer_make_a_barrier)
{
    byte_list input = {0};
    put(&input, 0x21, 0x01);
    put_syncs_between_frames(&input);
    expect(&input, "10:01 | 10:04 ");
}

Test(frames, the_syncs_of_a_trace_port_lose_nothing)
{
    byte_list full = {0}, half = {0};
    put(&full, FRAME_SYNC, 0x21, 0x01);
    put_syncs_between_frames(&full);
    expect(&full, "10:01 10:02 10:03 10:04 ");
    put(&half, 0x21, 0x01, 0xff, 0x7f);
    put_syncs_between_frames(&half);
    expect(&half, "10:01 10:02 10:03 10:04 ");
}
