/* Debug sections that are compressed with zstd, which libdw reads only from elfutils 0.189. */
#pragma once

#include "image/elf.h"

/* Gives 1, and the descriptor of a copy of the file in which they are expanded; or 0 if `elf` has
 * none. `elf` is from elf_memory(). */
int zstd_sections_expand(Elf *elf, int *fd);
