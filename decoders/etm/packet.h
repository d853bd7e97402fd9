/* ETMv4 and ETE instruction trace packets (Arm IHI 0064, and DDI 0487 "ETE Protocol"). */
#pragma once

#include "decoders/etm/unit.h"

enum {
    ETM_PACKET_MAX_SIZE = 40,
    ETM_ASYNC_ZEROS = 11,
    ETM_HISTORY_SIZE = 3,
    ETM_THUMB = 1, /* set in an address of instruction set 1 */
};

enum etm_header {
    ETM_HEADER_EXTENSION = 0x00,
    ETM_HEADER_TRACE_INFO = 0x01,
    ETM_HEADER_TRACE_ON = 0x04,
    ETM_HEADER_EXCEPTION = 0x06,
    ETM_HEADER_EXCEPTION_RETURN = 0x07,
    ETM_HEADER_COMMIT = 0x2d,
    ETM_HEADER_IGNORE = 0x70,
    ETM_HEADER_ASYNC_END = 0x80,
    ETM_HEADER_LONG_64_CONTEXT = 0x85, /* here and below, the next value is for Thumb */
    ETM_HEADER_MATCH = 0x90,           /* plus an index into the history */
    ETM_HEADER_SHORT = 0x95,
    ETM_HEADER_LONG_32 = 0x9a,
    ETM_HEADER_LONG_64 = 0x9d,
    ETM_HEADER_SOURCE_64 = 0xb8,
    ETM_HEADER_ATOMS = 0xc0,    /* and all above */
    ETM_HEADER_ONE_ATOM = 0xf6, /* plus 1 for E */
};

enum etm_packet_kind {
    ETM_BAD,
    ETM_IGNORED, /* timestamps, events and the like */
    ETM_ASYNC,
    ETM_TRACE_INFO, /* `count` earlier elements are still uncommitted */
    ETM_TRACE_ON,
    ETM_OVERFLOW,
    ETM_DISCARD,
    ETM_ATOMS,
    ETM_CONTEXT, /* `address` is the latest one */
    ETM_ADDRESS,
    ETM_SOURCE_ADDRESS,
    ETM_EXCEPTION,           /* the next address comes as one of the two kinds below */
    ETM_EXCEPTION_ADDRESS,   /* the preferred return address */
    ETM_EXCEPTION_AT_TARGET, /* the same, and also where the last branch went */
    ETM_EXCEPTION_RETURN,
    ETM_Q,         /* instructions that were not traced */
    ETM_Q_ADDRESS, /* the same, and where the flow is after them */
    ETM_RESET,
    ETM_TRANSACTION_START,
    ETM_TRANSACTION_FAILURE,
    ETM_COMMIT,     /* of the oldest `count` elements */
    ETM_CANCEL,     /* of the newest `count` */
    ETM_MISPREDICT, /* in this order: adds `atoms`, cancels `count`, inverts the newest atom */
};

enum etm_state {
    ETM_STATE_UNKNOWN,
    ETM_STATE_AARCH64,
    ETM_STATE_AARCH32,
};

/* The oldest atom is bit 0; 1 is E. */
struct etm_atoms {
    uint32_t bits : 24, count : 8;
};

struct etm_packet {
    uint64_t address;
    union {
        uint32_t count;
        uint32_t inverted; /* of ETM_ATOMS: the bits that a Mispredict has changed */
    };
    uint32_t task; /* the thread that a context names, or 0 */
    struct etm_atoms atoms;
    uint8_t kind;  /* enum etm_packet_kind */
    uint8_t state; /* enum etm_state, if the packet holds a context */
};

/* Cuts a stream into packets. Zeroed but for `config`, it waits for an A-sync. */
struct etm_reader {
    uint64_t history[ETM_HISTORY_SIZE]; /* the latest addresses, newest first */
    struct etm_config config;
    /* The bytes of the packet that was read last, borrowed until the next call. */
    const uint8_t *bytes;
    uint8_t size;
    bool synced;
    bool in_async;        /* past the least number of its zeros */
    uint8_t zeros;        /* in a row, while waiting */
    uint8_t owed_address; /* the kind for the next address, or 0 */
    uint8_t held_size;
    uint8_t held[ETM_PACKET_MAX_SIZE]; /* a packet cut by the end of a feed */
};

/* Reads a packet and advances `*at`. False once all bytes up to `end` are used. */
bool etm_reader_next(struct etm_reader *reader, const uint8_t **at, const uint8_t *end,
                     struct etm_packet *packet);
/* Forgets everything, and waits for an A-sync. */
void etm_reader_reset(struct etm_reader *reader);

/* Writes `number` as packets hold it, in up to five bytes, and gives the end. */
uint8_t *etm_put_number(uint8_t *at, uint32_t number);
/* For a header of ETM_HEADER_ATOMS or above. */
struct etm_atoms etm_atoms_of(uint8_t header);

/* The address bits in the 4 or 8 little-endian bytes of a long A64 or A32 address. */
static inline uint64_t etm_long_address(uint64_t payload)
{
    return (payload & ~0xffffULL) | (payload & 0x7f00) << 1 | (payload & 0x7f) << 2;
}
