/* Writes ETM packets and frames, and decodes them. */
#pragma once

#include "decoders/etm/packet.h"
#include "tests/support/support.h"

typedef VEC(uint8_t) byte_list;

void put_bytes(byte_list *list, const void *bytes, size_t size);
#define put(list, ...) \
    put_bytes(list, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

enum {
    ATOM_N = 0xf6,
    ATOM_E = 0xf7,
    TRACE_ON = 0x04,
    CANCEL = 0x2e,
    MISPREDICT = 0x30,
    AARCH64_CONTEXT = 0x30,
    AARCH32_CONTEXT = 0x20,
};

#define A64_NOP 0xd503201fU
#define A64_BR 0xd61f0000U
#define A64_BLR 0xd63f0000U
#define A64_RET 0xd65f03c0U
/* Distances are in instructions. */
#define A64_B(distance) (0x14000000U | ((distance) & 0x3ffffff))
#define A64_BL(distance) (0x94000000U | ((distance) & 0x3ffffff))
#define A64_B_EQ(distance) (0x54000000U | ((distance) & 0x7ffff) << 5)

struct etm_writer {
    byte_list bytes;
    uint64_t history[ETM_HISTORY_SIZE];
};

/* An A-sync, a Trace Info, and an address with a context. An odd address is a Thumb one. */
void write_sync(struct etm_writer *writer, uint64_t address, uint8_t context);
void write_address_with_context(struct etm_writer *writer, uint64_t address, uint8_t context);
/* In the shortest form that will do. */
void write_address(struct etm_writer *writer, uint64_t address);
void write_source_address(struct etm_writer *writer, uint64_t address);
void write_exception(struct etm_writer *writer, uint64_t address, bool is_branch_target);
/* Such as "EEN", one packet each. */
void write_atoms(struct etm_writer *writer, const char *atoms);

/* Adds whole frames that carry `bytes` under one ID. */
void write_frames(byte_list *frames, uint8_t trace_id, const byte_list *bytes);

struct decoded {
    const char *edges;
    struct trace_losses losses;
};

struct space *space_of_code(uint64_t address, const void *code, size_t size);
/* Feeds `piece` bytes at a time. */
struct decoded decode_etm(enum decoder_kind decoder, const struct etm_format *format,
                          const struct space *space, const byte_list *trace, size_t piece);
/* Writes a file in the scratch folder. */
void write_scratch(const char *name, const void *bytes, size_t size);
/* Keeps memory reachable until the test ends, so that tests need not free it. */
void *keep(void *memory);
