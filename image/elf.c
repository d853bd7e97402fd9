#include "image/elf.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "image/code.h"

enum {
    MAX_SEGMENTS = 1024,
    MAX_DYNAMIC_ENTRIES = 16384,
    MAX_BUILD_ID = 64,
};

bool elf_read(const struct module *module, uint64_t offset, unsigned size, uint64_t *value)
{
    size_t available;
    const uint8_t *bytes = module_bytes_at(module, offset, &available);
    *value = 0;
    if (!bytes || available < size)
        return false;
    *value = elf_number(bytes, size);
    return true;
}

uint64_t elf_dynamic_next(const struct module *module, uint64_t tag, uint64_t *position)
{
    struct range dynamic = module->private->dynamic;
    uint64_t word = module->private->word_size, found, value;
    for (uint64_t at = dynamic.start + *position; at < dynamic.end; at += 2 * word) {
        if (!elf_read(module, at, word, &found) || found == DT_NULL)
            break;
        *position += 2 * word;
        if (found == tag && elf_read(module, at + word, word, &value))
            return value;
    }
    return 0;
}

uint64_t elf_dynamic_value(const struct module *module, uint64_t tag)
{
    return elf_dynamic_next(module, tag, &(uint64_t){0});
}

uint64_t elf_dynamic_offset(const struct module *module, uint64_t tag)
{
    uint64_t address = elf_dynamic_value(module, tag);
    return address ? address - module->link_base : 0;
}

struct range elf_dynamic_range(const struct module *module, uint64_t tag, uint64_t size_tag)
{
    uint64_t start = elf_dynamic_offset(module, tag), size = elf_dynamic_value(module, size_tag);
    size_t available;
    if (!start || !module_bytes_at(module, start, &available))
        return (struct range){0};
    return (struct range){start, start + MIN(size, available)};
}

const char *elf_dynamic_string(const struct module *module, uint64_t index)
{
    uint64_t strings = module->private->dynamic_strings;
    size_t available;
    const uint8_t *text = strings ? module_bytes_at(module, strings + index, &available) : NULL;
    return text && memchr(text, '\0', available) ? (const char *)text : NULL;
}

static int fail_damaged(const struct module *module, const char *why)
{
    return fail(ERROR_INPUT, "%s is a damaged ELF file (%s); copy or install it again",
                module->path, why);
}

static int read_machine(struct module *module, const GElf_Ehdr *header)
{
    bool little_endian = header->e_ident[EI_DATA] == ELFDATA2LSB;
    if (little_endian && header->e_machine == EM_X86_64)
        module->isa = ISA_X86_64;
    else if (little_endian && header->e_machine == EM_386)
        module->isa = ISA_X86_32;
    else if (little_endian && header->e_machine == EM_AARCH64)
        module->isa = ISA_A64;
    else
        return fail(ERROR_UNSUPPORTED,
                    "%s is for another machine, %s%s (ELF machine %u); hwcov reads x86 and AArch64 "
                    "code",
                    module->path, little_endian ? "" : "big-endian ",
                    dwelf_elf_e_machine_string(header->e_machine) ?: "an unknown one",
                    header->e_machine);
    module->private->word_size = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    return 0;
}

static bool is_in_file(const struct module *module, const GElf_Phdr *header)
{
    return header->p_offset <= module->size && header->p_filesz <= module->size - header->p_offset;
}

static int add_segment(struct module *module, const GElf_Phdr *header)
{
    if (header->p_filesz && !is_in_file(module, header))
        return fail_damaged(module, "it is cut short");
    if (!module->segments.count)
        module->link_base = header->p_vaddr - header->p_offset;
    uint64_t start = header->p_vaddr - module->link_base, end;
    /* A kernel's per-CPU template is linked at 0, and is no part of its address range. */
    if (module->segments.count && header->p_vaddr == 0 && module->link_base)
        return 0;
    if (__builtin_add_overflow(start, MAX(header->p_memsz, header->p_filesz), &end))
        return fail_damaged(module, "a segment runs past the last address");
    if ((header->p_flags & PF_X) && start + header->p_filesz > UINT32_MAX)
        return fail(ERROR_LIMIT, "%s has code more than 4 GiB from its start, which is the limit",
                    module->path);
    module->extent = MAX(module->extent, end);
    struct module_segment segment = {
        {start, end}, header->p_offset, header->p_filesz, header->p_flags};
    return vec_push(&module->segments, segment);
}

static int set_build_id(struct module *module, const uint8_t *bytes, size_t size)
{
    module->build_id = calloc(2 * size + 1, 1);
    if (!module->build_id)
        return fail_memory();
    for (size_t i = 0; i < size; i++)
        snprintf(module->build_id + 2 * i, 3, "%02x", bytes[i]);
    module->identity = XXH3_64bits(module->build_id, 2 * size);
    return 0;
}

static int read_notes(struct module *module, const GElf_Phdr *header)
{
    Elf_Data *data =
        elf_getdata_rawchunk(module->private->elf, (int64_t)header->p_offset, header->p_filesz,
                             header->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    size_t name, content;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &content));) {
        const uint8_t *bytes = data->d_buf;
        if (note.n_namesz >= sizeof "Go" && memcmp(bytes + name, "Go", sizeof "Go") == 0)
            module->private->is_go = true;
        if (!module->build_id && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 && note.n_descsz &&
            note.n_descsz <= MAX_BUILD_ID &&
            set_build_id(module, bytes + content, note.n_descsz) < 0)
            return -ERROR_MEMORY;
    }
    return 0;
}

/* Hashes only what is loaded, less the ELF header, so that stripping changes nothing. */
static int hash_content(struct module *module)
{
    XXH128_hash_t hash = {0};
    vec_each (segment, &module->segments) {
        size_t skip = segment->file_offset ? 0 : MIN(segment->file_size, sizeof(Elf64_Ehdr));
        if (segment->file_size)
            hash = XXH3_128bits_withSeed(module->bytes + segment->file_offset + skip,
                                         segment->file_size - skip, hash.low64);
    }
    return set_build_id(module, (const uint8_t *)&hash, sizeof hash);
}

static int read_other_header(struct module *module, const GElf_Phdr *header)
{
    uint64_t offset = header->p_vaddr - module->link_base;
    module->private->has_packed_code |= elf_is_packed_segment(header) && (header->p_flags & PF_X);
    if (!is_in_file(module, header))
        return 0;
    if (header->p_type == PT_NOTE)
        return read_notes(module, header);
    if (header->p_type == PT_INTERP && !module->interpreter) {
        module->interpreter = strndup((const char *)module->bytes + header->p_offset,
                                      MIN(header->p_filesz, PATH_MAX));
        return module->interpreter ? 0 : fail_memory();
    }
    if (header->p_type == PT_DYNAMIC) {
        uint64_t entry_size = 2 * module->private->word_size;
        uint64_t size = MIN(header->p_filesz, MAX_DYNAMIC_ENTRIES * entry_size);
        module->private->dynamic = (struct range){offset, offset + size};
    }
    if (header->p_type == PT_GNU_EH_FRAME)
        module->private->eh_frame_header = offset;
    return 0;
}

static int read_program_headers(struct module *module)
{
    Elf *elf = module->private->elf;
    size_t count;
    GElf_Phdr header;
    int result = 0;
    if (elf_getphdrnum(elf, &count) < 0)
        return fail_damaged(module, elf_errmsg(-1));
    if (count > MAX_SEGMENTS)
        return fail(ERROR_LIMIT, "%s has %zu program headers; the limit is %d", module->path, count,
                    MAX_SEGMENTS);
    for (int i = 0; result == 0 && i < (int)count; i++) {
        if (!gelf_getphdr(elf, i, &header))
            return fail_damaged(module, elf_errmsg(-1));
        if (header.p_type == PT_LOAD)
            result = add_segment(module, &header);
    }
    if (result == 0 && !module->segments.count)
        return fail_damaged(module, "it has nothing to load");
    for (int i = 0; result == 0 && i < (int)count && gelf_getphdr(elf, i, &header); i++)
        result = read_other_header(module, &header);
    return result;
}

static int read_names(struct module *module)
{
    module->private->dynamic_strings = elf_dynamic_offset(module, DT_STRTAB);
    uint64_t index = elf_dynamic_value(module, DT_SONAME);
    const char *soname = index ? elf_dynamic_string(module, index) : NULL;
    if (soname && !(module->soname = strdup(soname)))
        return fail_memory();
    return module->build_id ? 0 : hash_content(module);
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static int open_header(struct module *module, GElf_Ehdr *header)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    if (module->size >= 2 && memcmp(module->bytes, "#!", 2) == 0)
        return fail(ERROR_INPUT, "%s is a script, not an ELF file; name its interpreter instead",
                    module->path);
    if (module->size < SELFMAG || memcmp(module->bytes, ELFMAG, SELFMAG) != 0)
        return fail(ERROR_INPUT, "%s is not an ELF file; name a Linux program or library",
                    module->path);
    module->private->elf = elf_memory((char *)module->bytes, module->size);
    if (!module->private->elf || !gelf_getehdr(module->private->elf, header))
        return fail_damaged(module, "its header is cut short or invalid");
    return read_machine(module, header);
}

int elf_init(struct module *module)
{
    GElf_Ehdr header;
    int result = open_header(module, &header);
    if (result < 0)
        return result;
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return fail(ERROR_INPUT, "%s is %s; name a linked program or library", module->path,
                    header.e_type == ET_CORE ? "a core dump" : "an object file");
    module->private->is_fixed = header.e_type == ET_EXEC;
    result = read_program_headers(module);
    if (result < 0)
        return result;
    module->entry = header.e_entry ? header.e_entry - module->link_base : 0;
    module->got = module->isa == ISA_X86_32 ? code_find_got(module) : 0;
    return read_names(module);
}

void elf_finish(struct module *module)
{
    elf_end(module->private->elf);
    vec_finish(&module->segments);
    free(module->soname);
    free(module->interpreter);
    free(module->build_id);
}

uint64_t elf_find_bytes(const struct module *module, uint64_t from, const void *pattern,
                        size_t size)
{
    vec_each (segment, &module->segments) {
        uint64_t skip = from > segment->offsets.start ? from - segment->offsets.start : 0;
        if (skip >= segment->file_size)
            continue;
        const uint8_t *bytes = module->bytes + segment->file_offset;
        const uint8_t *found = memmem(bytes + skip, segment->file_size - skip, pattern, size);
        if (found)
            return segment->offsets.start + (found - bytes);
    }
    return 0;
}
