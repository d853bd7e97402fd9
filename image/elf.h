/* What image/ knows of an ELF file beyond struct module. All of it comes from the program headers,
 * as the loader's view does, so section headers may be missing or wrong. */
#pragma once

#include <gelf.h>
#include <pthread.h>
#include <string.h>

#include "base/table.h"
#include "image/module.h"

struct module_private {
    Elf *elf;             /* libelf is not thread-safe: hold `lock` once the module is shared */
    pthread_mutex_t lock; /* also held while a part below is made */
    unsigned word_size;
    bool is_fixed; /* loads only at link_base, so its pointers have no relocations */
    bool is_go;
    bool has_packed_code; /* see elf_is_packed_segment() */
    struct range dynamic;
    uint64_t dynamic_strings, eh_frame_header; /* offsets, or 0 */
    uint64_t content_hash;                     /* 0 until it is needed */
    struct sweep *sweep;
    struct symbols *symbols;
    struct table tracked; /* what tracking.c has found out */
};

/* Fills in a module that has its path and bytes. elf_finish() also takes a half-built one. */
int elf_init(struct module *module);
void elf_finish(struct module *module);

/* When UPX packs a library, the headers of the segments that it has packed stay, with no type. */
static inline bool elf_is_packed_segment(const GElf_Phdr *header)
{
    return header->p_type == PT_NULL && header->p_filesz && (header->p_flags & PF_R);
}

/* A little-endian number of up to 8 bytes. The usual sizes compile to one load. */
static inline uint64_t elf_number(const uint8_t *bytes, unsigned size)
{
    uint64_t value = 0;
    if (size == 8)
        memcpy(&value, bytes, 8);
    else if (size == 4)
        memcpy(&value, bytes, 4);
    else
        memcpy(&value, bytes, size);
    return value;
}

/* The same, from an offset. False if the file does not hold it. */
bool elf_read(const struct module *module, uint64_t offset, unsigned size, uint64_t *value);
/* The first offset from `from` on at which the file holds these bytes, or 0. */
uint64_t elf_find_bytes(const struct module *module, uint64_t from, const void *pattern,
                        size_t size);
/* The value of a dynamic tag, or 0. */
uint64_t elf_dynamic_value(const struct module *module, uint64_t tag);
/* The same for a tag that repeats, one value a call. `position` starts at 0. */
uint64_t elf_dynamic_next(const struct module *module, uint64_t tag, uint64_t *position);
/* The same for a tag that holds an address, as an offset. */
uint64_t elf_dynamic_offset(const struct module *module, uint64_t tag);
/* The offsets of a table that two tags give, cut to what the file holds. */
struct range elf_dynamic_range(const struct module *module, uint64_t tag, uint64_t size_tag);
/* A borrowed string from the dynamic string table, or NULL. */
const char *elf_dynamic_string(const struct module *module, uint64_t index);

/* Both accept NULL. */
void sweep_destroy(struct sweep *sweep);
void symbols_destroy(struct symbols *symbols);
