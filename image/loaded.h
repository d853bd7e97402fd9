/* An ELF file as a process has it in memory, where the kernel has not put it: a loader that was
 * run as a command has, or a packer. */
#pragma once

#include <elf.h>

#include "base/process.h"

enum {
    LOADED_MAX_HEADERS = 64
};

struct loaded_image {
    uint64_t base;     /* of its ELF header */
    uint64_t bias;     /* what to add to the addresses that it gives */
    Elf64_Ehdr header; /* widened, if it is that of a 32-bit file; and so are the next */
    Elf64_Phdr segments[LOADED_MAX_HEADERS]; /* the first `header.e_phnum` */
};

/* Finds the image that has code at `address`, which `mappings` must hold. */
bool loaded_find(pid_t pid, const struct mappings *mappings, uint64_t address,
                 struct loaded_image *image);
/* Whether each segment is there, and writable only if the image says so. */
bool loaded_is_whole(const struct loaded_image *image, const struct mappings *mappings);
/* Tells images apart by their headers, wherever they lie. */
uint64_t loaded_hash(const struct loaded_image *image);
/* Puts the file together again, without sections, in memory that is to be freed. Writable data is
 * left as zeros unless `is_pristine`: it would differ from run to run. */
int loaded_copy(pid_t pid, const struct loaded_image *image, bool is_pristine, uint8_t **bytes,
                size_t *size);
