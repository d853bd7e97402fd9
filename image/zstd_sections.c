#include "image/zstd_sections.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/error.h"
#include "base/shared_memory.h"

enum {
    COMPRESSION_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which <elf.h> has from glibc 2.37 */
    SECTION_ALIGNMENT = 16,
    MAX_COPY_GIB = 16,
};

#define MAX_COPY_SIZE ((uint64_t)MAX_COPY_GIB << 30)

struct packed_section {
    Elf64_Shdr header;
    const char *bytes;
    uint64_t size, expanded_size;
};

static bool read_packed(Elf *elf, Elf_Scn *section, struct packed_section *packed)
{
    size_t file_size;
    const char *file = elf_rawfile(elf, &file_size);
    const Elf64_Shdr *header = gelf_getshdr(section, &packed->header);
    union {
        Elf32_Chdr narrow;
        Elf64_Chdr wide;
    } compression;
    size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!header || !(header->sh_flags & SHF_COMPRESSED) || header->sh_size < skipped ||
        header->sh_offset > file_size || header->sh_size > file_size - header->sh_offset)
        return false;
    memcpy(&compression, file + header->sh_offset, skipped);
    packed->bytes = file + header->sh_offset + skipped;
    packed->size = header->sh_size - skipped;
    packed->expanded_size =
        gelf_getclass(elf) == ELFCLASS32 ? compression.narrow.ch_size : compression.wide.ch_size;
    return compression.narrow.ch_type == COMPRESSION_ZSTD;
}

static void write_header(Elf *elf, size_t index, const GElf_Shdr *wide, char *copy)
{
    GElf_Ehdr file;
    Elf32_Shdr narrow = {wide->sh_name,      wide->sh_type,   wide->sh_flags, wide->sh_addr,
                         wide->sh_offset,    wide->sh_size,   wide->sh_link,  wide->sh_info,
                         wide->sh_addralign, wide->sh_entsize};
    size_t size = gelf_fsize(elf, ELF_T_SHDR, 1, EV_CURRENT);
    memcpy(copy + gelf_getehdr(elf, &file)->e_shoff + index * size,
           size == sizeof narrow ? (const void *)&narrow : wide, size);
}

/* The expanded sections follow the file, and their headers are pointed there. */
static int fill_copy(Elf *elf, char *copy)
{
    size_t file_size;
    const char *file = elf_rawfile(elf, &file_size);
    memcpy(copy, file, file_size);
    uint64_t end = ALIGN_UP(file_size, SECTION_ALIGNMENT);
    struct packed_section packed;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!read_packed(elf, section, &packed))
            continue;
        uint64_t size = packed.expanded_size;
        if (ZSTD_decompress(copy + end, size, packed.bytes, packed.size) != size)
            return fail(ERROR_INPUT, "section %zu is damaged", elf_ndxscn(section));
        packed.header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        packed.header.sh_offset = end;
        packed.header.sh_size = size;
        write_header(elf, elf_ndxscn(section), &packed.header, copy);
        end += ALIGN_UP(size, SECTION_ALIGNMENT);
    }
    return 1;
}

int zstd_sections_expand(Elf *elf, int *fd)
{
    size_t file_size;
    if (!gelf_getehdr(elf, &(GElf_Ehdr){0}) || !elf_rawfile(elf, &file_size))
        return 0;
    uint64_t added = 0;
    struct packed_section packed;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (read_packed(elf, section, &packed))
            added += ALIGN_UP(MIN(packed.expanded_size, MAX_COPY_SIZE), SECTION_ALIGNMENT);
    if (!added)
        return 0;
    uint64_t size = ALIGN_UP(file_size, SECTION_ALIGNMENT) + added;
    if (size >= MAX_COPY_SIZE)
        return fail(ERROR_LIMIT, "the file may expand to %d GiB at most", MAX_COPY_GIB);
    int copy = shared_memory_create("debug sections");
    void *memory;
    int result = copy < 0 ? copy : shared_memory_map(copy, 0, size, &memory);
    if (result == 0) {
        result = fill_copy(elf, memory);
        munmap(memory, size);
    }
    if (result > 0)
        *fd = copy;
    else if (copy >= 0)
        close(copy);
    return result;
}
