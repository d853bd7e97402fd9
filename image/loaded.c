#include "image/loaded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "image/elf.h"

#define MAX_FILE_SIZE GIB
/* Where to look for the ELF header, below the code. */
enum {
    MAPPINGS_SEARCHED = 8,
    PAGES_SEARCHED = 64,
};

#define each_load(segment, image)                                          \
    for (const Elf64_Phdr *segment = (image)->segments;                    \
         segment < (image)->segments + (image)->header.e_phnum; segment++) \
        if (segment->p_type == PT_LOAD && segment->p_filesz)

static struct range pages_of(const struct loaded_image *image, const Elf64_Phdr *segment)
{
    uint64_t start = image->bias + segment->p_vaddr, page = getpagesize();
    return (struct range){ALIGN_DOWN(start, page), ALIGN_UP(start + segment->p_filesz, page)};
}

static bool is_narrow(const Elf64_Ehdr *header)
{
    return header->e_ident[EI_CLASS] == ELFCLASS32;
}

static size_t entry_size(const Elf64_Ehdr *header)
{
    return is_narrow(header) ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr);
}

#define HEADER_AS(type, from)   \
    ((type){{0},                \
            (from).e_type,      \
            (from).e_machine,   \
            (from).e_version,   \
            (from).e_entry,     \
            (from).e_phoff,     \
            0,                  \
            (from).e_flags,     \
            (from).e_ehsize,    \
            (from).e_phentsize, \
            (from).e_phnum})
#define SEGMENT_AS(type, from)           \
    ((type){.p_type = (from).p_type,     \
            .p_flags = (from).p_flags,   \
            .p_offset = (from).p_offset, \
            .p_vaddr = (from).p_vaddr,   \
            .p_paddr = (from).p_paddr,   \
            .p_filesz = (from).p_filesz, \
            .p_memsz = (from).p_memsz,   \
            .p_align = (from).p_align})

static bool read_headers(pid_t pid, uint64_t base, struct loaded_image *image)
{
    Elf64_Ehdr *header = &image->header;
    if (process_read(pid, base, header, sizeof *header) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    if (is_narrow(header)) {
        Elf32_Ehdr narrow;
        memcpy(&narrow, header, sizeof narrow);
        *header = HEADER_AS(Elf64_Ehdr, narrow);
        memcpy(header->e_ident, narrow.e_ident, EI_NIDENT);
    }
    size_t size = header->e_phnum * entry_size(header);
    image->base = base;
    if (header->e_phentsize != entry_size(header) || header->e_phnum > LOADED_MAX_HEADERS ||
        header->e_phoff > MAX_FILE_SIZE ||
        process_read(pid, base + header->e_phoff, image->segments, size) != size)
        return false;
    /* In place, and so from the last on. */
    for (size_t i = header->e_phnum; is_narrow(header) && i-- > 0;) {
        Elf32_Phdr narrow;
        memcpy(&narrow, (uint8_t *)image->segments + i * sizeof narrow, sizeof narrow);
        image->segments[i] = SEGMENT_AS(Elf64_Phdr, narrow);
    }
    return true;
}

static void write_headers(const struct loaded_image *image, uint8_t *file)
{
    Elf64_Ehdr header = image->header;
    Elf32_Ehdr narrow = HEADER_AS(Elf32_Ehdr, header);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    for (size_t i = 0; i < header.e_phnum; i++)
        memcpy(file + header.e_phoff + i * entry_size(&header),
               is_narrow(&header) ? (const void *)&SEGMENT_AS(Elf32_Phdr, image->segments[i])
                                  : &image->segments[i],
               entry_size(&header));
    memcpy(narrow.e_ident, header.e_ident, EI_NIDENT);
    if (is_narrow(&header))
        memcpy(file, &narrow, sizeof narrow);
    else
        memcpy(file, &header, sizeof header);
}

/* Gives a packed library the segments that it has once unpacked. Its first one has taken in the
 * packed form of the others, and the file's offsets leave no room for them. */
static void restore_packed_segments(struct loaded_image *image)
{
    Elf64_Phdr *first = image->segments, *end = first + image->header.e_phnum, *packed = first;
    while (packed < end && !elf_is_packed_segment(packed))
        packed++;
    while (first < packed && first->p_type != PT_LOAD)
        first++;
    if (packed == end || first == packed || packed->p_vaddr <= first->p_vaddr)
        return;
    uint64_t link_base = first->p_vaddr - first->p_offset;
    first->p_filesz = first->p_memsz = packed->p_vaddr - first->p_vaddr;
    first->p_flags = PF_R;
    for (Elf64_Phdr *segment = image->segments; segment < end; segment++) {
        if (elf_is_packed_segment(segment))
            segment->p_type = PT_LOAD;
        if (segment->p_filesz)
            segment->p_offset = segment->p_vaddr - link_base;
    }
}

static bool try_base(pid_t pid, uint64_t base, uint64_t address, struct loaded_image *image)
{
    if (!read_headers(pid, base, image))
        return false;
    restore_packed_segments(image);
    bool is_first = true, holds_address = false;
    each_load (segment, image) {
        if (is_first)
            image->bias = base - (segment->p_vaddr - segment->p_offset);
        is_first = false;
        if (segment->p_offset > MAX_FILE_SIZE ||
            segment->p_filesz > MAX_FILE_SIZE - segment->p_offset ||
            (segment->p_vaddr - segment->p_offset) % getpagesize())
            return false;
        holds_address |=
            (segment->p_flags & PF_X) && range_holds(pages_of(image, segment), address);
    }
    /* A file of fixed addresses that lies elsewhere is only data. */
    return holds_address && (image->header.e_type == ET_DYN || image->bias == 0);
}

bool loaded_find(pid_t pid, const struct mappings *mappings, uint64_t address,
                 struct loaded_image *image)
{
    const struct mapping *code = mappings_find(mappings, address);
    size_t index = code - mappings->list.items;
    for (size_t i = 0; i <= MIN(index, MAPPINGS_SEARCHED); i++)
        if (try_base(pid, (code - i)->addresses.start, address, image))
            return true;
    /* The kernel joins neighbours of one kind, so the header need not start a mapping. */
    for (uint64_t i = 1, page = getpagesize(); i <= PAGES_SEARCHED; i++) {
        uint64_t base = code->addresses.start - i * page;
        const struct mapping *below = mappings_find(mappings, base);
        if (!below || below->inode || !(below->protection & PROT_READ))
            break;
        if (try_base(pid, base, address, image))
            return true;
    }
    return false;
}

bool loaded_is_whole(const struct loaded_image *image, const struct mappings *mappings)
{
    each_load (segment, image) {
        const struct mapping *mapping = mappings_find(mappings, image->bias + segment->p_vaddr);
        if (!mapping || !(mapping->protection & PROT_READ) ||
            !(mapping->protection & PROT_WRITE) != !(segment->p_flags & PF_W))
            return false;
    }
    return true;
}

uint64_t loaded_hash(const struct loaded_image *image)
{
    return XXH3_64bits_withSeed(image->segments, image->header.e_phnum * sizeof(Elf64_Phdr),
                                image->header.e_entry);
}

static void copy_segments(pid_t pid, const struct loaded_image *image, bool is_pristine,
                          uint8_t *file)
{
    /* Code goes by whole pages, as it is later compared with memory. */
    each_load (segment, image) {
        struct range pages = pages_of(image, segment);
        if (segment->p_flags & PF_X)
            process_read(pid, pages.start, file + ALIGN_DOWN(segment->p_offset, getpagesize()),
                         pages.end - pages.start);
    }
    each_load (segment, image)
        if (is_pristine || (segment->p_flags & (PF_W | PF_X)) != PF_W)
            process_read(pid, image->bias + segment->p_vaddr, file + segment->p_offset,
                         segment->p_filesz);
}

int loaded_copy(pid_t pid, const struct loaded_image *image, bool is_pristine, uint8_t **bytes,
                size_t *size)
{
    *size = image->header.e_phoff + image->header.e_phnum * entry_size(&image->header);
    each_load (segment, image)
        *size = MAX(*size, segment->p_offset + segment->p_filesz);
    *size = ALIGN_UP(*size, getpagesize());
    *bytes = calloc(1, *size);
    if (!*bytes)
        return fail_memory();
    copy_segments(pid, image, is_pristine, *bytes);
    write_headers(image, *bytes);
    return 0;
}
