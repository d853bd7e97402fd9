/* One ELF file. An "offset" is an address less that of the file's ELF header, so it is the same
 * wherever the module is loaded. Modules may be read from several threads at once. */
#pragma once

#include "arch/insn.h"
#include "base/vec.h"

struct module_segment {
    struct range offsets; /* in memory */
    uint64_t file_offset, file_size;
    uint32_t flags; /* PF_R, PF_W, PF_X */
};

struct module {
    char *path;
    const char *name;  /* the last part of the path */
    char *soname;      /* or NULL */
    char *interpreter; /* or NULL: static, or a library */
    char *build_id;    /* lower-case hex; a hash of the content where the file has no build id */
    uint64_t identity; /* a hash of build_id */
    enum isa isa;
    const uint8_t *bytes; /* the whole file */
    size_t size;
    uint64_t link_base; /* the address that the file itself gives to its ELF header */
    uint64_t entry;     /* an offset, or 0 */
    uint64_t extent;    /* one past the highest offset */
    uint64_t got;       /* the address that 32-bit x86 code counts from; or 0 */
    VEC(struct module_segment) segments;
    struct module_private *private;
};

/* Owns modules, and opens each file (by device, inode and change time) only once. Thread-safe. */
struct module_store;

int module_store_create(struct module_store **store);
void module_store_destroy(struct module_store *store);
/* A file that is not ELF, or is for an instruction set not in enum isa, is refused by name. */
int module_store_open(struct module_store *store, const char *path, const struct module **module);
/* The same from a borrowed descriptor, as the file may have been deleted. */
int module_store_open_fd(struct module_store *store, int fd, const char *path,
                         const struct module **module);
/* The same from a copy of the bytes, as for the vDSO or an unpacked program. */
int module_store_add_bytes(struct module_store *store, const char *name, const void *bytes,
                           size_t size, const struct module **module);

/* Of all that is loaded. Unlike the identity, it tells a patched file from the original. */
uint64_t module_content_hash(const struct module *module);
/* The file's bytes for `offset`, and how many follow in that segment; NULL if it has none. */
const uint8_t *module_bytes_at(const struct module *module, uint64_t offset, size_t *available);
/* Where the ELF header lies, given an executable mapping of `file_offset` at `address`. */
bool module_base_from_mapping(const struct module *module, uint64_t address, uint64_t file_offset,
                              uint64_t *base);
/* The offsets of the code that the file holds for a segment: empty unless it is executable. */
struct range module_segment_code(const struct module_segment *segment);
/* As module_bytes_at(), for executable bytes alone. */
const uint8_t *module_code_at(const struct module *module, uint64_t offset, size_t *available);
/* Whether the file holds executable bytes for `offset`. */
bool module_is_code(const struct module *module, uint64_t offset);
/* Whether `offset` lies in a writable segment. */
bool module_is_writable(const struct module *module, uint64_t offset);
