#include "decoders/pt/packet.h"

#include <string.h>

#include "arch/x86_64/pt_packets.h"
#include "decoders/pt/errata.h"

enum {
    MAX_CYC_SIZE = 10, /* enough for 64 bits */
    OPCODE_TRIG = 0xd9,
    /* In the first payload byte of CFE and TRIG. */
    HAS_FUP = 0x80,
    TRIG_HAS_COUNT = 0x40,
};

const uint8_t pt_psb[PT_PSB_SIZE] = {0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82,
                                     0x02, 0x82, 0x02, 0x82, 0x02, 0x82, 0x02, 0x82};

struct shape {
    uint8_t kind, size;
};

/* By the byte that follows 0x02. */
static const struct shape extended_shapes[256] = {
    [0x82] = {PT_PSB, 16},   [0x23] = {PT_PSBEND, 2},    [0xf3] = {PT_OVF, 2},
    [0xa3] = {PT_TNT, 8},    [0x43] = {PT_PIP, 8},       [0x03] = {PT_OTHER, 4}, /* CBR */
    [0x83] = {PT_OTHER, 2},                                                      /* TraceStop */
    [0x73] = {PT_OTHER, 7},                                                      /* TMA */
    [0xc8] = {PT_OTHER, 7},                                                      /* VMCS */
    [0xc3] = {PT_OTHER, 11},                                                     /* MNT */
    [0xc2] = {PT_OTHER, 10},                                                     /* MWAIT */
    [0x22] = {PT_OTHER, 4},                                                      /* PWRE */
    [0xa2] = {PT_OTHER, 7},                                                      /* PWRX */
    [0x62] = {PT_OTHER, 2},  [0xe2] = {PT_OWNS_FUP, 2},                          /* EXSTOP */
    [0x12] = {PT_OTHER, 6},  [0x92] = {PT_OWNS_FUP, 6},  /* PTW of 4 bytes */
    [0x32] = {PT_OTHER, 10}, [0xb2] = {PT_OWNS_FUP, 10}, /* PTW of 8 bytes */
    [0x63] = {PT_OTHER, 3},                              /* BBP */
    [0x33] = {PT_OTHER, 2},  [0xb3] = {PT_OWNS_FUP, 2},  /* BEP */
    [0x13] = {PT_OTHER, 4},                              /* CFE */
    [0x53] = {PT_OTHER, 11},                             /* EVD */
};

static uint64_t read_number(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

static size_t fixed(struct pt_parsed *packet, enum pt_kind kind, size_t needed, size_t size)
{
    packet->kind = kind;
    return needed <= size ? needed : 0;
}

static size_t invalid(struct pt_parser *parser, struct pt_parsed *packet)
{
    parser->in_sync = false;
    packet->kind = PT_INVALID;
    return 1;
}

/* What Event Trace gives data for. */
enum event {
    EVENT_OTHER,
    EVENT_INTERRUPT,
    EVENT_VM_EXIT,
};

/* False if an EVD or a CFE is of another event than the EVD before it. */
static bool take_event_packet(struct pt_parser *parser, const uint8_t *bytes)
{
    static const uint8_t of_evd[64] = {EVENT_INTERRUPT, EVENT_VM_EXIT, EVENT_VM_EXIT};
    static const uint8_t of_cfe[32] = {[1] = EVENT_INTERRUPT, [8 ... 9] = EVENT_VM_EXIT};
    bool is_evd = bytes[1] == 0x53;
    uint8_t event = is_evd ? of_evd[bytes[2] % 64] : of_cfe[bytes[2] % 32];
    uint8_t announced = parser->announced_event;
    if (is_evd && event == EVENT_OTHER)
        return true;
    parser->announced_event = is_evd ? event : EVENT_OTHER;
    return announced == EVENT_OTHER || announced == event;
}

static size_t parse_extended(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                             struct pt_parsed *packet)
{
    if (size < 2)
        return 0;
    struct shape shape = extended_shapes[bytes[1]];
    if (shape.kind == PT_INVALID)
        return invalid(parser, packet);
    if (!fixed(packet, shape.kind, shape.size, size))
        return 0;
    switch (bytes[1]) {
    case 0x82:
        if (memcmp(bytes, pt_psb, PT_PSB_SIZE) != 0)
            return invalid(parser, packet);
        __attribute__((fallthrough));
    case 0xf3:
        packet->value = parser->last_ip;
        *parser = (struct pt_parser){.in_sync = true, .errata = parser->errata};
        break;
    case 0xa3:
        packet->value = read_number(bytes + 2, 6);
        return packet->value ? shape.size : invalid(parser, packet);
    case 0x63:
        parser->block_item_size = bytes[2] & 0x80 ? 4 : 8;
        break;
    case 0x33:
    case 0xb3:
        parser->block_item_size = 0;
        break;
    case 0x13:
        packet->kind = bytes[2] & HAS_FUP ? PT_OWNS_FUP : PT_OTHER;
        __attribute__((fallthrough));
    case 0x53:
        return take_event_packet(parser, bytes) ? shape.size : invalid(parser, packet);
    case 0x73:
        if (!bytes[4] && bytes[6] <= 1) /* the reserved bits of TMA */
            break;
        return parser->errata & PT_SKZ84 ? fixed(packet, PT_PAD, shape.size + 1, size)
                                         : invalid(parser, packet);
    default:
        break;
    }
    return shape.size;
}

static size_t parse_ip(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                       enum pt_kind kind, struct pt_parsed *packet)
{
    enum {
        SIGN_EXTENDED = 3,
        RESERVED = 9
    };
    static const uint8_t payload_sizes[8] = {0, 2, 4, 6, 6, RESERVED, 8, RESERVED};
    unsigned compression = bytes[0] >> 5, payload_size = payload_sizes[compression];
    if (payload_size == RESERVED)
        return invalid(parser, packet);
    if (!fixed(packet, kind, 1 + payload_size, size))
        return 0;
    if (payload_size) {
        uint64_t ip = read_number(bytes + 1, payload_size);
        if (compression == SIGN_EXTENDED)
            ip = (int64_t)(ip << 16) >> 16;
        else if (payload_size < 8)
            ip |= parser->last_ip & UINT64_MAX << 8 * payload_size;
        packet->value = parser->last_ip = ip;
        packet->has_ip = true;
    }
    return 1 + payload_size;
}

static size_t parse_mode(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                         struct pt_parsed *packet)
{
    static const uint8_t isas[] = {ISA_X86_16, ISA_X86_64, ISA_X86_32, ISA_A64}; /* by CS.D, CS.L */
    if (size < 2)
        return 0;
    unsigned leaf = bytes[1] >> 5, bits = bytes[1] & 3;
    if (leaf > 1 || (bits == 3 && bytes[1] != PT_MODE_A64))
        return invalid(parser, packet);
    packet->kind = leaf ? PT_MODE_TSX : PT_MODE_EXEC;
    packet->value = leaf ? bits : isas[bits];
    return 2;
}

static size_t parse_cyc(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                        struct pt_parsed *packet)
{
    if (parser->errata & PT_SKD007 && bytes[0] & 4 && size >= 2 &&
        bytes[1] == (uint8_t)PT_OPCODE_OVF) {
        if (size < 3)
            return 0;
        if (bytes[2] == PT_OPCODE_OVF >> 8)
            return fixed(packet, PT_CYC, 1, size);
    }
    size_t length = 1;
    for (bool more = bytes[0] & 4; more; more = bytes[length++] & 1) {
        if (length == MAX_CYC_SIZE)
            return invalid(parser, packet);
        if (length == size)
            return 0;
    }
    return fixed(packet, PT_CYC, length, size);
}

static size_t parse_trig(const uint8_t *bytes, size_t size, struct pt_parsed *packet)
{
    if (size < 2)
        return 0;
    return fixed(packet, bytes[1] & HAS_FUP ? PT_OWNS_FUP : PT_OTHER,
                 bytes[1] & TRIG_HAS_COUNT ? 5 : 3, size);
}

/* A payload may end like a PSB, so the PSB is the last 16 bytes of the pattern. */
static size_t find_sync(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                        struct pt_parsed *packet)
{
    packet->kind = PT_PAD;
    const uint8_t *found = memmem(bytes, size, pt_psb, PT_PSB_SIZE);
    if (!found)
        return size < PT_PSB_SIZE ? 0 : size - (PT_PSB_SIZE - 1);
    if (found != bytes)
        return found - bytes;
    if (size < PT_MAX_LOOKAHEAD)
        return 0;
    if (memcmp(bytes + PT_PSB_SIZE, pt_psb, 2) == 0)
        return 2;
    return parse_extended(parser, bytes, size, packet);
}

static size_t parse_odd(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                        struct pt_parsed *packet)
{
    if ((bytes[0] & 3) == 3)
        return parse_cyc(parser, bytes, size, packet);
    switch (bytes[0] & 0x1f) {
    case PT_OPCODE_TIP:
        return parse_ip(parser, bytes, size, PT_TIP, packet);
    case PT_OPCODE_TIP_PGE:
        return parse_ip(parser, bytes, size, PT_TIP_PGE, packet);
    case PT_OPCODE_TIP_PGD:
        return parse_ip(parser, bytes, size, PT_TIP_PGD, packet);
    case PT_OPCODE_FUP:
        return parse_ip(parser, bytes, size, PT_FUP, packet);
    default:
        break;
    }
    switch (bytes[0]) {
    case PT_OPCODE_MODE:
        return parse_mode(parser, bytes, size, packet);
    case PT_OPCODE_TSC:
        return fixed(packet, PT_TSC, 8, size);
    case PT_OPCODE_MTC:
        return fixed(packet, PT_MTC, 2, size);
    case OPCODE_TRIG:
        return parse_trig(bytes, size, packet);
    default:
        return invalid(parser, packet);
    }
}

static size_t parse_pads(const uint8_t *bytes, size_t size, struct pt_parsed *packet)
{
    size_t length = 1;
    while (length < size && !bytes[length])
        length++;
    return fixed(packet, PT_PAD, length, size);
}

size_t pt_parse(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                struct pt_parsed *packet)
{
    *packet = (struct pt_parsed){0};
    if (!size)
        return 0;
    if (!parser->in_sync)
        return find_sync(parser, bytes, size, packet);
    if (bytes[0] & 1)
        return parse_odd(parser, bytes, size, packet);
    if (bytes[0] == 0x00)
        return parse_pads(bytes, size, packet);
    if (bytes[0] == 0x02)
        return parse_extended(parser, bytes, size, packet);
    if (parser->block_item_size && (bytes[0] & 7) == 4)
        return fixed(packet, PT_OTHER, 1 + parser->block_item_size, size);
    packet->value = bytes[0] >> 1;
    return fixed(packet, PT_TNT, 1, size);
}

static void keep(struct pt_joiner *joiner, const uint8_t *bytes, size_t size)
{
    memmove(joiner->bytes, bytes, size);
    joiner->size = size;
}

int pt_join(struct pt_joiner *joiner, const uint8_t *bytes, size_t size, pt_consumer consume,
            void *context)
{
    if (joiner->size) {
        size_t kept = joiner->size, added = MIN(size, (size_t)PT_MAX_LOOKAHEAD);
        memcpy(joiner->bytes + kept, bytes, added);
        ptrdiff_t used = consume(context, joiner->bytes, kept + added);
        if (used < 0)
            return (int)used;
        if (added == size) {
            keep(joiner, joiner->bytes + used, kept + added - used);
            return 0;
        }
        bytes += used - kept;
        size -= used - kept;
    }
    ptrdiff_t used = consume(context, bytes, size);
    if (used < 0)
        return (int)used;
    keep(joiner, bytes + used, size - used);
    return 0;
}
