#include "decoders/etm/packet.h"

#include <string.h>

enum {
    MORE = 0x80, /* another byte of the field follows */
    NUMBER_MAX_SIZE = 5,
    TIMESTAMP_MAX_SIZE = 9,
    INSTRUMENTATION_SIZE = 9,
    EXTENSION_DISCARD = 0x03,
    EXTENSION_OVERFLOW = 0x05,
    EXCEPTION_RESET = 0x00,
    EXCEPTION_TRANSACTION_FAILURE = 0x18,
    INFO_SECTIONS = 5,
    INFO_SPECULATION = 2,
    CONTEXT_AARCH64 = 0x10,
    CONTEXT_HAS_VMID = 0x40,
    CONTEXT_HAS_ID = 0x80,
};

/* One packet on its way in. ETM_PACKET_MAX_SIZE bytes can be read, so nothing checks bounds, and
 * the reader stays as it is until the packet is known to be whole. */
struct parse {
    const struct etm_reader *reader;
    const uint8_t *at;
    struct etm_packet *packet;
    bool has_address;
    bool is_malformed;
    bool in_async;
    uint8_t owed_address;
};

struct etm_atoms etm_atoms_of(uint8_t header)
{
    static const uint8_t format_4[] = {0xe, 0x0, 0xa, 0x5}, format_5[] = {0x00, 0x0a, 0x15};
    switch (header) {
    case ETM_HEADER_ONE_ATOM ... 0xf7:
        return (struct etm_atoms){header & 1, 1};
    case 0xd8 ... 0xdb:
        return (struct etm_atoms){header & 3, 2};
    case 0xf8 ... 0xff:
        return (struct etm_atoms){header & 7, 3};
    case 0xdc ... 0xdf:
        return (struct etm_atoms){format_4[header & 3], 4};
    case 0xd5 ... 0xd7:
        return (struct etm_atoms){format_5[header - 0xd5], 5};
    case 0xf5:
        return (struct etm_atoms){0x1e, 5};
    default: { /* format 6: a run of E, then one atom of either kind */
        unsigned count = (header & 0x1f) + 4;
        return (struct etm_atoms){(1U << (header & 0x20 ? count - 1 : count)) - 1, count};
    }
    }
}

static uint64_t take_bytes(struct parse *parse, size_t size)
{
    uint64_t value;
    memcpy(&value, parse->at, sizeof(value));
    parse->at += size;
    return size < sizeof(value) ? value & ((1ULL << (8 * size)) - 1) : value;
}

static uint32_t take_number(struct parse *parse)
{
    uint32_t number = 0;
    for (unsigned i = 0; i < NUMBER_MAX_SIZE; i++) {
        uint8_t byte = *parse->at++;
        number |= (uint32_t)(byte & ~MORE) << (7 * i);
        if (!(byte & MORE))
            return number;
    }
    parse->is_malformed = true;
    return 0;
}

uint8_t *etm_put_number(uint8_t *at, uint32_t number)
{
    for (; number >= MORE; number >>= 7)
        *at++ = number | MORE;
    *at++ = number;
    return at;
}

/* A packet gives the low bits of an address; the rest are as in the last one. */
static void set_address(struct parse *parse, uint64_t bits, uint64_t mask, bool is_thumb)
{
    parse->packet->address = (parse->reader->history[0] & ~mask) | bits | is_thumb;
    parse->has_address = true;
}

static void take_short_address(struct parse *parse, bool is_thumb)
{
    unsigned shift = is_thumb ? 1 : 2, width = 7;
    uint64_t bits = *parse->at & ~MORE;
    if (*parse->at++ & MORE) {
        bits |= (uint64_t)*parse->at++ << width;
        width += 8;
    }
    set_address(parse, bits << shift, (1U << (width + shift)) - 1, is_thumb);
}

static void take_long_address(struct parse *parse, size_t size, bool is_thumb)
{
    uint64_t payload = take_bytes(parse, size);
    uint64_t bits =
        is_thumb ? (payload & ~0xffULL) | (payload & 0x7f) << 1 : etm_long_address(payload);
    set_address(parse, bits, size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX, is_thumb);
}

/* `form` is the low half of an Address header. Q headers use the same values. */
static bool take_address(struct parse *parse, unsigned form)
{
    switch (form) {
    case 0x0 ... 0x2:
        set_address(parse, parse->reader->history[form], UINT64_MAX, false);
        return true;
    case 0x5 ... 0x6:
        take_short_address(parse, form == 0x6);
        return true;
    case 0xa ... 0xb:
        take_long_address(parse, sizeof(uint32_t), form == 0xb);
        return true;
    case 0xd ... 0xe:
        take_long_address(parse, sizeof(uint64_t), form == 0xe);
        return true;
    default:
        return false;
    }
}

static void take_context(struct parse *parse)
{
    const struct etm_config *config = &parse->reader->config;
    uint8_t info = *parse->at++;
    parse->packet->state = info & CONTEXT_AARCH64 ? ETM_STATE_AARCH64 : ETM_STATE_AARCH32;
    uint32_t vmid = take_bytes(parse, info & CONTEXT_HAS_VMID ? config->vmid_size : 0);
    uint32_t id = take_bytes(parse, info & CONTEXT_HAS_ID ? config->context_id_size : 0);
    parse->packet->task = config->task_in_vmid && vmid ? vmid : id;
}

/* An ETE's A-sync may have any number of further zeros. */
static enum etm_packet_kind take_async_end(struct parse *parse, uint8_t byte)
{
    parse->in_async = !byte && parse->reader->config.version >= ETM_ETE;
    if (parse->in_async)
        return ETM_IGNORED;
    return byte == ETM_HEADER_ASYNC_END ? ETM_ASYNC : ETM_BAD;
}

static enum etm_packet_kind take_extension(struct parse *parse)
{
    uint8_t byte = *parse->at++;
    if (byte == EXTENSION_DISCARD)
        return ETM_DISCARD;
    if (byte == EXTENSION_OVERFLOW)
        return ETM_OVERFLOW;
    unsigned zeros = 1;
    for (; !byte && zeros < ETM_ASYNC_ZEROS; zeros++)
        byte = *parse->at++;
    return zeros == ETM_ASYNC_ZEROS ? take_async_end(parse, byte) : ETM_BAD;
}

static enum etm_packet_kind take_trace_info(struct parse *parse)
{
    uint32_t sections = take_number(parse);
    for (unsigned section = 0; section < INFO_SECTIONS; section++) {
        uint32_t value = sections >> section & 1 ? take_number(parse) : 0;
        if (section == INFO_SPECULATION)
            parse->packet->count = value;
    }
    return ETM_TRACE_INFO;
}

static enum etm_packet_kind take_timestamp(struct parse *parse, bool has_cycle_count)
{
    for (unsigned i = 0; i < TIMESTAMP_MAX_SIZE && *parse->at++ & MORE; i++)
        continue;
    if (has_cycle_count)
        take_number(parse);
    return ETM_IGNORED;
}

static enum etm_packet_kind take_exception(struct parse *parse)
{
    uint8_t info = *parse->at++, type = info >> 1 & 0x1f;
    if (parse->reader->config.version >= ETM_ETE &&
        (type == EXCEPTION_RESET || type == EXCEPTION_TRANSACTION_FAILURE)) {
        /* One byte stands for "address unknown", which enters the history as 0. */
        parse->at++;
        set_address(parse, 0, UINT64_MAX, false);
        return type == EXCEPTION_RESET ? ETM_RESET : ETM_TRANSACTION_FAILURE;
    }
    parse->at += info & MORE ? 1 : 0;
    bool at_target = (info & 0x41) == 0x40; /* E1:E0 is 0b10 */
    parse->owed_address = at_target ? ETM_EXCEPTION_AT_TARGET : ETM_EXCEPTION_ADDRESS;
    return ETM_EXCEPTION;
}

static enum etm_packet_kind take_cycle_count(struct parse *parse, uint8_t header)
{
    const struct etm_config *config = &parse->reader->config;
    uint32_t commits = 0;
    if (header >= 0x10) { /* format 3 */
        commits = (header >> 2 & 3) + 1;
    } else if (header < 0x0e) { /* format 2 */
        commits = (*parse->at++ >> 4) + (header & 1 ? config->max_speculation - 15 : 1);
    } else {
        if (config->commits_in_cycle_counts)
            commits = take_number(parse);
        if (!(header & 1))
            take_number(parse);
    }
    parse->packet->count = commits;
    return config->commits_in_cycle_counts ? ETM_COMMIT : ETM_IGNORED;
}

/* Mispredict, and Cancel formats 2 and 3. */
static enum etm_packet_kind take_mispredict(struct parse *parse, uint8_t header)
{
    static const struct etm_atoms atoms[] = {{0, 0}, {1, 1}, {3, 2}, {0, 1}};
    bool is_format_3 = header >= 0x38;
    parse->packet->atoms = atoms[header & (is_format_3 ? 1 : 3)];
    parse->packet->count = is_format_3 ? (header >> 1 & 3) + 2 : header >> 2 & 1;
    return ETM_MISPREDICT;
}

static enum etm_packet_kind take_q(struct parse *parse, unsigned form)
{
    enum {
        COUNT_ONLY = 0xc,
        EMPTY = 0xf
    };
    bool has_address = form < COUNT_ONLY && take_address(parse, form);
    if (!has_address && form != COUNT_ONLY && form != EMPTY)
        return ETM_BAD;
    if (form != EMPTY)
        take_number(parse);
    return has_address ? ETM_Q_ADDRESS : ETM_Q;
}

/* The headers that depend on the version of the trace unit. */
static enum etm_packet_kind take_versioned(struct parse *parse, uint8_t header)
{
    static const uint8_t source_forms[] = {0x0, 0x1, 0x2, 0x3, 0x5, 0x6, 0xa, 0xb, 0xd, 0xe};
    uint8_t version = parse->reader->config.version;
    switch (header) {
    case ETM_HEADER_EXCEPTION_RETURN:
        return version < ETM_ETE ? ETM_EXCEPTION_RETURN : ETM_BAD;
    case 0x09: /* Instrumentation */
        parse->at += version >= ETM_ETE_1_3 ? INSTRUMENTATION_SIZE : 0;
        return version >= ETM_ETE_1_3 ? ETM_IGNORED : ETM_BAD;
    case 0x0a:
        return version >= ETM_ETE ? ETM_TRANSACTION_START : ETM_BAD;
    case 0x0b: /* Transaction Commit */
        return version >= ETM_ETE ? ETM_IGNORED : ETM_BAD;
    case ETM_HEADER_IGNORE:
        return version >= ETM_V4_3 ? ETM_IGNORED : ETM_BAD;
    case 0x88: /* Timestamp Marker */
        return version >= ETM_V4_6 ? ETM_IGNORED : ETM_BAD;
    case 0xa0 ... 0xaf:
        return parse->reader->config.has_q ? take_q(parse, header & 0xf) : ETM_BAD;
    case 0xb0 ... 0xb9:
        return version >= ETM_ETE && take_address(parse, source_forms[header & 0xf])
                   ? ETM_SOURCE_ADDRESS
                   : ETM_BAD;
    default:
        return ETM_BAD;
    }
}

static enum etm_packet_kind take_packet(struct parse *parse)
{
    uint8_t header = *parse->at++;
    if (parse->reader->in_async)
        return take_async_end(parse, header);
    switch (header) {
    case ETM_HEADER_ATOMS ... 0xff:
        parse->packet->atoms = etm_atoms_of(header);
        return ETM_ATOMS;
    case ETM_HEADER_MATCH ... 0x9f:
        return take_address(parse, header & 0xf) ? ETM_ADDRESS : ETM_BAD;
    case 0x82 ... 0x83:
    case ETM_HEADER_LONG_64_CONTEXT ... 0x86:
        take_address(parse, (header & 0xf) + 8);
        take_context(parse);
        return ETM_ADDRESS;
    case 0x81:
        parse->packet->address = parse->reader->history[0];
        take_context(parse);
        return ETM_CONTEXT;
    case 0x80:          /* the same context as before */
    case 0x71 ... 0x7f: /* Event */
        return ETM_IGNORED;
    case ETM_HEADER_EXTENSION:
        return take_extension(parse);
    case ETM_HEADER_TRACE_INFO:
        return take_trace_info(parse);
    case 0x02 ... 0x03:
        return take_timestamp(parse, header & 1);
    case ETM_HEADER_TRACE_ON:
        return ETM_TRACE_ON;
    case ETM_HEADER_EXCEPTION:
        return take_exception(parse);
    case 0x0c ... 0x1f:
        return take_cycle_count(parse, header);
    case ETM_HEADER_COMMIT ... 0x2f:
        parse->packet->count = take_number(parse);
        if (header == ETM_HEADER_COMMIT)
            return ETM_COMMIT;
        return header == 0x2e ? ETM_CANCEL : ETM_MISPREDICT;
    case 0x30 ... 0x3f:
        return take_mispredict(parse, header);
    default:
        return take_versioned(parse, header);
    }
}

static void remember(struct etm_reader *reader, const struct parse *parse)
{
    struct etm_packet *packet = parse->packet;
    reader->in_async = parse->in_async;
    if (packet->kind == ETM_TRACE_INFO)
        memset(reader->history, 0, sizeof(reader->history));
    if (parse->has_address) {
        reader->history[2] = reader->history[1];
        reader->history[1] = reader->history[0];
        reader->history[0] = packet->address;
    }
    if (packet->kind == ETM_ADDRESS && reader->owed_address)
        packet->kind = reader->owed_address;
    if (packet->kind != ETM_CONTEXT && packet->kind != ETM_IGNORED)
        reader->owed_address = parse->owed_address;
}

/* Gives the packet's size, or 0 if that is more than `available`. */
static size_t read_packet(struct etm_reader *reader, const uint8_t *bytes, size_t available,
                          struct etm_packet *packet)
{
    struct parse parse = {.reader = reader, .at = bytes, .packet = packet};
    *packet = (struct etm_packet){0};
    enum etm_packet_kind kind = take_packet(&parse);
    packet->kind = parse.is_malformed ? ETM_BAD : kind;
    size_t size = parse.at - bytes;
    if (size > available)
        return 0;
    remember(reader, &parse);
    reader->bytes = bytes;
    reader->size = size;
    return size;
}

/* Near the end of a feed, packets are read from a copy with zeros after it. */
static bool read_held(struct etm_reader *reader, const uint8_t **at, const uint8_t *end,
                      struct etm_packet *packet)
{
    size_t held = reader->held_size, added = MIN((size_t)(end - *at), sizeof(reader->held) - held);
    memset(reader->held + held, 0, sizeof(reader->held) - held);
    memcpy(reader->held + held, *at, added);
    size_t size = read_packet(reader, reader->held, held + added, packet);
    reader->held_size = size ? 0 : held + added;
    *at += size ? size - held : added;
    return size;
}

static bool find_async(struct etm_reader *reader, const uint8_t **at, const uint8_t *end)
{
    while (*at < end && !reader->synced) {
        uint8_t byte = *(*at)++;
        reader->synced = byte == ETM_HEADER_ASYNC_END && reader->zeros == ETM_ASYNC_ZEROS;
        reader->zeros = byte ? 0 : MIN(reader->zeros + 1, ETM_ASYNC_ZEROS);
    }
    return reader->synced;
}

bool etm_reader_next(struct etm_reader *reader, const uint8_t **at, const uint8_t *end,
                     struct etm_packet *packet)
{
    if (*at == end)
        return false;
    if (!reader->synced) {
        static const uint8_t async[] = {[ETM_ASYNC_ZEROS] = ETM_HEADER_ASYNC_END};
        reader->bytes = async;
        reader->size = sizeof(async);
        *packet = (struct etm_packet){.kind = ETM_ASYNC};
        return find_async(reader, at, end);
    }
    if (reader->held_size || end - *at < ETM_PACKET_MAX_SIZE)
        return read_held(reader, at, end, packet);
    *at += read_packet(reader, *at, ETM_PACKET_MAX_SIZE, packet);
    return true;
}

void etm_reader_reset(struct etm_reader *reader)
{
    *reader = (struct etm_reader){.config = reader->config};
}
