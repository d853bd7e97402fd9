#include "decoders/etm/aarch32.h"

#include <string.h>

#include "base/error.h"
#include "decoders/etm/etm.h"

enum {
    AARCH32_CONTEXT = 0,
    NO_SECTIONS = 0,
    /* The byte after an Exception header, for an IRQ. */
    EXCEPTION_INFO = 0x1d,
};

static const struct decoder_ops *reference_ops(void)
{
    return etm_protocol.decoders[DECODER_REFERENCE];
}

/* The context is passed on each time, as a stream may change its space. */
static struct decoder *reference_for(struct etm_aarch32 *aarch32, const struct decoder *owner)
{
    aarch32->reference->context = owner->context;
    aarch32->reference->context.format = &aarch32->format;
    return aarch32->reference;
}

static uint8_t *put_sync(uint8_t *at)
{
    memset(at, 0, ETM_ASYNC_ZEROS);
    at += ETM_ASYNC_ZEROS;
    *at++ = ETM_HEADER_ASYNC_END;
    *at++ = ETM_HEADER_TRACE_INFO;
    *at++ = NO_SECTIONS;
    return at;
}

static uint8_t *put_long(uint8_t *at, enum etm_header header, uint64_t address)
{
    bool is_thumb = address & ETM_THUMB;
    uint64_t low = is_thumb ? (address & 0xff00) | (address >> 1 & 0x7f)
                            : (address >> 1 & 0x7f00) | (address >> 2 & 0x7f);
    uint64_t payload = (address & 0xffff0000) | low;
    *at++ = header + is_thumb;
    return mempcpy(at, &payload, sizeof(payload));
}

static uint8_t *put_address(uint8_t *at, const struct etm_packet *packet)
{
    if (packet->state != ETM_STATE_AARCH32)
        return put_long(at, ETM_HEADER_LONG_64, packet->address);
    at = put_long(at, ETM_HEADER_LONG_64_CONTEXT, packet->address);
    *at++ = AARCH32_CONTEXT;
    return at;
}

static uint8_t *put_packet(uint8_t *at, const struct etm_packet *packet)
{
    switch (packet->kind) {
    case ETM_ATOMS:
        for (unsigned i = 0; i < packet->atoms.count; i++)
            *at++ = ETM_HEADER_ONE_ATOM + (packet->atoms.bits >> i & 1);
        return at;
    case ETM_CONTEXT:
        return packet->state ? put_address(at, packet) : at;
    case ETM_ADDRESS:
        return put_address(at, packet);
    case ETM_SOURCE_ADDRESS:
        return put_long(at, ETM_HEADER_SOURCE_64, packet->address);
    case ETM_EXCEPTION_ADDRESS:
        *at++ = ETM_HEADER_EXCEPTION;
        *at++ = EXCEPTION_INFO;
        return put_address(at, packet);
    case ETM_EXCEPTION_RETURN:
        *at++ = ETM_HEADER_EXCEPTION_RETURN;
        return at;
    case ETM_TRACE_INFO:
        return put_sync(at);
    case ETM_Q:
    case ETM_Q_ADDRESS:
    case ETM_TRACE_ON:
    case ETM_RESET:
        *at++ = ETM_HEADER_TRACE_ON;
        return packet->kind == ETM_Q_ADDRESS ? put_address(at, packet) : at;
    default:
        return at;
    }
}

static int open_stream(struct etm_aarch32 *aarch32, const struct decoder *owner)
{
    if (!reference_ops())
        return fail(ERROR_UNSUPPORTED, "the trace holds AArch32 code, which needs OpenCSD; build "
                                       "hwcov with -Dopencsd=enabled");
    if (!aarch32->reference)
        aarch32->reference = calloc(1, reference_ops()->size);
    if (!aarch32->reference)
        return fail_memory();
    aarch32->format = *owner->context.format;
    aarch32->format.etm.trcidr8 = 0;
    struct decoder *reference = reference_for(aarch32, owner);
    uint8_t bytes[ETM_PACKET_MAX_SIZE];
    int result = reference_ops()->start(reference)
                     ?: reference_ops()->feed(reference, bytes, put_sync(bytes) - bytes);
    aarch32->is_open = result == 0;
    return result;
}

int etm_aarch32_take(struct etm_aarch32 *aarch32, const struct decoder *owner,
                     const struct etm_packet *packet)
{
    uint8_t bytes[ETM_PACKET_MAX_SIZE];
    size_t size = put_packet(bytes, packet) - bytes;
    int result = aarch32->is_open ? 0 : open_stream(aarch32, owner);
    return result ?: reference_ops()->feed(reference_for(aarch32, owner), bytes, size);
}

int etm_aarch32_close(struct etm_aarch32 *aarch32, const struct decoder *owner)
{
    if (!aarch32->is_open)
        return 0;
    aarch32->is_open = false;
    return reference_ops()->end(reference_for(aarch32, owner));
}

void etm_aarch32_finish(struct etm_aarch32 *aarch32)
{
    if (aarch32->reference)
        reference_ops()->finish(aarch32->reference);
    free(aarch32->reference);
    *aarch32 = (struct etm_aarch32){0};
}
