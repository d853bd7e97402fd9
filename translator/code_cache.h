/* The memory that the supervisor writes and one program can only read and execute: the catalog,
 * and areas for emitted code. All processes forked from that program share it. */
#pragma once

#include "arch/codegen.h"
#include "base/table.h"
#include "decoders/edges.h"
#include "translator/region.h"

#define CODE_CACHE_NAME "hwcov-code"

/* What each 64-bit counter, and each indirect site, of COVERAGE_EXACT stands for. One with no
 * `from` counts returns to `to`. */
typedef VEC(struct edge) counter_list;

/* Code that is seldom run goes to `cold`, out of the way of the CPU's caches. */
struct code_area {
    struct range addresses; /* in the target */
    struct emitter hot, cold;
    uint8_t *hot_published, *cold_published; /* their cursors, as of then */
    struct lookup_stubs stubs;
};

/* The file holds the catalog, then the areas. */
struct code_cache {
    int fd;
    enum isa isa; /* this and the next are as for its emitters */
    bool is_native;
    uint8_t *memory;
    uint64_t address;             /* of the catalog, in the target */
    uint8_t *aliases[AREA_COUNT]; /* the room for a second mapping of an area, or NULL */
    size_t catalog_size, area_size;
    struct catalog_view view;
    uint32_t block_count, probe_count;
    struct table probes_at; /* from a module and an offset to the first probe's index plus 1 */
    uint64_t findings;      /* where the target has its struct findings, or 0 */
    counter_list counters;
    range_list functions; /* emitted for the program to call, as it does its own code */
    struct code_area areas[AREA_COUNT];
};

/* Sized to fit the address-space limit, which the target inherits. */
int code_cache_init(struct code_cache *cache, enum isa isa, bool is_native);
void code_cache_finish(struct code_cache *cache);

size_t code_cache_probe_capacity(const struct code_cache *cache);
size_t code_cache_area_offset(const struct code_cache *cache, unsigned index);
/* Tells where the target has mapped an area. */
int code_cache_place(struct code_cache *cache, unsigned index, uint64_t address);
/* The catalog as seen by a process that has it at `address`. */
struct catalog_layout code_cache_layout_at(const struct code_cache *cache, uint64_t address);

/* Finds a block, or adds an empty one. */
int code_cache_block(struct code_cache *cache, uint32_t region, uint64_t pc, struct block **block);
/* Must come between emitting code and letting the target reach it. Fails if the area is full. */
int code_cache_publish(struct code_cache *cache, struct code_area *area);
/* The same for the first area, whose code from `start` on is functions for the program. */
int code_cache_publish_functions(struct code_cache *cache, uint64_t start);
/* Whether it is time to start afresh, before a run fills it. */
bool code_cache_is_crowded(const struct code_cache *cache);

/* The first probe at an address: its index plus 1, or 0. */
uint32_t code_cache_find_probe(const struct code_cache *cache, const struct region *region,
                               uint64_t pc);
/* For that result, if it is a comparison and alone: the address of a byte that is not 0 while the
 * probe has nothing to do. Otherwise 0. */
uint64_t code_cache_probe_gate(const struct code_cache *cache, uint32_t first);
/* For that result: the redirect among the probes there, or NULL. */
const struct probe_site *code_cache_find_redirect(const struct code_cache *cache, uint32_t first);
