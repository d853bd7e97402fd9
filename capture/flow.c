#include "capture/flow.h"

/* The offset with that number which is nearest to the end of the data. */
static int64_t offset_of(const struct flow *flow, uint32_t sequence)
{
    return flow->high + (int32_t)(sequence - flow->origin - (uint32_t)flow->high);
}

size_t flow_memory(const struct flow *flow)
{
    return flow->bytes.count + flow->pieces.count * sizeof *flow->pieces.items +
           flow->turns.count * sizeof *flow->turns.items;
}

static bool keeps_more(const struct flow *flow)
{
    return !flow->is_ignored && flow_memory(flow) < FLOW_MAX_MEMORY;
}

static int add_piece(struct flow *flow, int64_t offset, const struct packet *packet)
{
    flow->has_data = true;
    if (!keeps_more(flow))
        return 0;
    flow->is_cut |= packet->payload.is_cut;
    struct flow_piece piece = {offset, flow->bytes.count, packet->payload.size,
                               packet->flags & TH_PUSH};
    int result = message_bytes_add(&flow->bytes, packet->payload.bytes, packet->payload.size);
    return result < 0 ? result : vec_push(&flow->pieces, piece);
}

/* An answer tells how much its sender had got, whatever the order of the capture. */
static int add_turn(struct flow *flow, const struct packet *answer)
{
    if (!flow->has_begun || !keeps_more(flow))
        return 0;
    int64_t turn = offset_of(flow, answer->acknowledgment);
    if (!(answer->flags & TH_ACK) || turn <= flow->low ||
        turn > flow->high + (int64_t)FLOW_MAX_MEMORY)
        turn = flow->high;
    /* A greeting answers nothing. */
    if (turn == flow->low ||
        (flow->turns.count && flow->turns.items[flow->turns.count - 1] == turn))
        return 0;
    return vec_push(&flow->turns, turn);
}

int flow_add(struct flow *flow, struct flow *reverse, const struct packet *packet)
{
    if (packet->protocol == IPPROTO_UDP)
        return add_piece(flow, 0, packet);
    bool is_syn = packet->flags & TH_SYN;
    bool has_data = packet->payload.size || packet->payload.is_cut;
    if (packet->flags & TH_RST || (!is_syn && !has_data))
        return 0;
    if (!flow->has_begun)
        flow->origin = packet->sequence + is_syn;
    flow->is_stream = flow->has_begun = true;
    int64_t offset = offset_of(flow, packet->sequence + is_syn);
    int64_t end = offset + (int64_t)packet->payload.size;
    if (!flow->has_syn)
        flow->low = MIN(flow->low, offset);
    flow->has_syn |= is_syn;
    if (!has_data || end + packet->payload.is_cut <= flow->low)
        return 0;
    int result = end > flow->high ? add_turn(reverse, packet) : 0;
    flow->high = MAX(flow->high, end);
    return result < 0 ? result : add_piece(flow, offset, packet);
}

bool flow_owns_syn(const struct flow *flow, const struct packet *packet)
{
    int64_t lead = flow->low - offset_of(flow, packet->sequence + 1);
    return !flow->has_begun || lead == 0 || (!flow->has_syn && lead > 0 && lead <= UINT16_MAX);
}

static int compare_pieces(const void *left, const void *right)
{
    const struct flow_piece *a = left, *b = right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->at, b->at);
}

static int compare_turns(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

struct assembly {
    message_bytes *bytes; /* with room for all, so that messages can point into it */
    message_list *messages;
    size_t start; /* of the message under way */
    int64_t next; /* the first offset that is not in `bytes` */
    size_t turn;  /* the first that has not been passed */
};

static int end_message(struct assembly *assembly)
{
    size_t start = assembly->start, size = assembly->bytes->count - start;
    assembly->start += size;
    if (!size)
        return 0;
    return vec_push(assembly->messages,
                    (struct input_message){assembly->bytes->items + start, size});
}

/* Adds what is new in the piece. */
static int assemble(struct assembly *assembly, const struct flow *flow,
                    const struct flow_piece *piece)
{
    int64_t end = piece->offset + piece->size;
    int result = 0;
    while (result == 0 && assembly->next < end) {
        int64_t turn =
            assembly->turn < flow->turns.count ? flow->turns.items[assembly->turn] : INT64_MAX;
        if (turn <= assembly->next) {
            assembly->turn++;
            result = end_message(assembly);
            continue;
        }
        const uint8_t *from = flow->bytes.items + piece->at + (assembly->next - piece->offset);
        result = message_bytes_add(assembly->bytes, from, MIN(turn, end) - assembly->next);
        assembly->next = MIN(turn, end);
    }
    if (result == 0 && piece->is_pushed && !flow->turns.count && assembly->next == end)
        result = end_message(assembly);
    return result;
}

static int stream_messages(const struct flow *flow, message_bytes *bytes, message_list *messages)
{
    struct assembly assembly = {bytes, messages, .next = flow->low};
    vec_sort(&flow->pieces, compare_pieces);
    vec_sort(&flow->turns, compare_turns);
    int result = vec_reserve(bytes, flow->bytes.count), gaps = 0;
    vec_each (piece, &flow->pieces) {
        if (result == 0 && piece->offset > assembly.next) {
            gaps++;
            assembly.next = piece->offset;
            result = end_message(&assembly);
        }
        result = result ?: assemble(&assembly, flow, piece);
    }
    result = result ?: end_message(&assembly);
    return result < 0 ? result : gaps;
}

int flow_messages(const struct flow *flow, message_bytes *bytes, message_list *messages)
{
    bytes->count = messages->count = 0;
    if (flow->is_stream)
        return stream_messages(flow, bytes, messages);
    int result = 0;
    vec_each (piece, &flow->pieces) {
        const uint8_t *start = piece->size ? flow->bytes.items + piece->at : (const uint8_t *)"";
        result = result ?: vec_push(messages, (struct input_message){start, piece->size});
    }
    return result;
}

void flow_finish(struct flow *flow)
{
    vec_finish(&flow->pieces);
    vec_finish(&flow->turns);
    vec_finish(&flow->bytes);
}
