#include "decoders/pt/psb_shapes.h"

#include <string.h>

#include "arch/x86_64/pt_packets.h"
#include "decoders/pt/packet.h"

/* Clears the bits that may differ, and notes what the packet tells. False if it cannot be part of
 * a shape. */
static bool add_packet(struct pt_psb_shape *shape, const struct pt_parsed *packet,
                       const uint8_t *bytes, size_t size, uint8_t *mask)
{
    size_t opcode_size = bytes[0] == (uint8_t)PT_OPCODE_PSB ? 2 : 1;
    unsigned opcode = opcode_size == 2 ? bytes[0] | bytes[1] << 8 : bytes[0];
    switch (packet->kind) {
    case PT_MODE_EXEC:
        shape->has_isa = true;
        shape->isa = packet->value;
        return true;
    case PT_MODE_TSX:
    case PT_PAD:
    case PT_PSBEND:
        return true;
    case PT_CYC:
        /* Only the size matters; but two in a row may hide an OVF (erratum SKD007). */
        memset(mask, 1, size);
        mask[0] = 7;
        return (bytes[size] & PT_OPCODE_CYC) != PT_OPCODE_CYC;
    case PT_FUP:
        if (shape->fup_offset || !packet->has_ip)
            return false;
        shape->fup_offset = shape->size;
        shape->ip_size = size - opcode_size;
        break;
    case PT_OTHER:
        if (opcode == PT_OPCODE_TMA) {
            memcpy(mask + opcode_size, (uint8_t[]){0, 0, 0xff, 0, 0xfe}, size - opcode_size);
            return true;
        }
        if (opcode != PT_OPCODE_CBR && opcode != PT_OPCODE_VMCS)
            return false;
        break;
    case PT_PIP:
    case PT_TSC:
    case PT_MTC:
        break;
    default:
        return false;
    }
    memset(mask + opcode_size, 0, size - opcode_size);
    return true;
}

static const struct pt_psb_shape *learn(struct pt_psb_shapes *shapes, const uint8_t *bytes)
{
    if (memcmp(bytes, pt_psb, PT_PSB_SIZE) != 0)
        return NULL;
    struct pt_psb_shape shape = {.size = PT_PSB_SIZE};
    struct pt_parser parser = {.in_sync = true};
    struct pt_parsed packet;
    uint8_t *masks = memset(shape.masks, 0xff, sizeof shape.masks);
    do {
        const uint8_t *next = bytes + shape.size;
        size_t size = pt_parse(&parser, next, sizeof shape.words - shape.size, &packet);
        if (!size || !add_packet(&shape, &packet, next, size, masks + shape.size))
            return NULL;
        shape.size += size;
    } while (packet.kind != PT_PSBEND);
    memset(masks + shape.size, 0, sizeof shape.masks - shape.size);
    memcpy(shape.words, bytes, sizeof shape.words);
    return memcpy(&shapes->items[shapes->learnt++ % PT_PSB_SHAPES], &shape, sizeof shape);
}

static inline uint64_t difference(const struct pt_psb_shape *shape, const uint8_t *bytes, size_t i)
{
    uint64_t word;
    memcpy(&word, bytes + i * sizeof word, sizeof word);
    return (word ^ shape->words[i]) & shape->masks[i];
}

static inline bool fits(const struct pt_psb_shape *shape, const uint8_t *bytes)
{
    /* The words after the PSB itself tell most shapes apart. */
    if (difference(shape, bytes, 2) | difference(shape, bytes, 3))
        return false;
    uint64_t bits = difference(shape, bytes, 0) | difference(shape, bytes, 1);
    for (size_t i = 4; i * sizeof(uint64_t) < shape->size; i += 2)
        bits |= difference(shape, bytes, i) | difference(shape, bytes, i + 1);
    return !bits;
}

const struct pt_psb_shape *pt_psb_shape_at(struct pt_psb_shapes *shapes, const uint8_t *bytes)
{
    for (size_t i = 0, count = MIN(shapes->learnt, (size_t)PT_PSB_SHAPES); i < count; i++)
        if (fits(&shapes->items[i], bytes))
            return &shapes->items[i];
    return learn(shapes, bytes);
}
