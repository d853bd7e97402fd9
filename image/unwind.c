#include "image/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/table.h"
#include "image/elf.h"
#include "image/go_table.h"

static int add_function(const struct module *module, listed_functions *functions, uint64_t start,
                        uint64_t size, bool has_landing_pads)
{
    size_t available;
    if (!size || !module_is_code(module, start) || !module_bytes_at(module, start, &available) ||
        size > available || !module_is_code(module, start + size - 1))
        return 0;
    return vec_push(functions, (struct listed_function){{start, start + size}, has_landing_pads});
}

/* Bytes that lie at a known offset of the module. */
struct reader {
    const struct module *module;
    const uint8_t *at, *end;
    uint64_t offset;
};

static bool read_number(struct reader *reader, uint8_t encoding, uint64_t *value)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    size_t size = encoding & 7 ? sizes[encoding & 7] : reader->module->private->word_size;
    if (!size || reader->at > reader->end || size > (size_t)(reader->end - reader->at))
        return false;
    *value = elf_number(reader->at, size);
    uint64_t sign = encoding & DW_EH_PE_signed ? 1ULL << (8 * size - 1) : 0;
    *value = (*value ^ sign) - sign;
    reader->at += size;
    reader->offset += size;
    return true;
}

static bool read_pointer(struct reader *reader, uint8_t encoding, uint64_t *offset)
{
    uint64_t place = reader->offset;
    uint8_t relation = encoding & 0xf0;
    if (!read_number(reader, encoding, offset))
        return false;
    *offset += relation == DW_EH_PE_pcrel ? place : -reader->module->link_base;
    return relation == DW_EH_PE_pcrel || relation == DW_EH_PE_absptr;
}

enum {
    CIE_HAS_LANDING_PADS = 1 << 8, /* above the encoding of its FDEs' addresses */
};

/* False for a CIE whose FDEs are of no use. That of a signal frame starts before its code. */
static bool summarize_cie(const struct module *module, const Dwarf_CIE *cie, uint64_t *summary)
{
    struct reader reader = {module, cie->augmentation_data, cie->initial_instructions};
    uint64_t skipped;
    *summary = DW_EH_PE_absptr;
    if (cie->augmentation[0] != 'z' || !reader.at)
        return cie->augmentation[0] == '\0';
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'S')
            return false;
        if (!strchr("LPR", *letter))
            continue;
        if (reader.at >= reader.end)
            return false;
        uint8_t encoding = *reader.at++;
        if (*letter == 'P' && !read_number(&reader, encoding, &skipped))
            return false;
        *summary |= *letter == 'R' ? encoding : CIE_HAS_LANDING_PADS;
    }
    return true;
}

static int add_fde(struct reader reader, uint64_t summary, listed_functions *functions)
{
    uint64_t start, size;
    if (!read_pointer(&reader, summary, &start) || !read_number(&reader, summary, &size))
        return 0;
    return add_function(reader.module, functions, start, size, summary & CIE_HAS_LANDING_PADS);
}

static int read_eh_frame(const struct module *module, uint64_t offset, listed_functions *functions)
{
    Elf_Data data = {.d_type = ELF_T_BYTE};
    const uint8_t *bytes = module_bytes_at(module, offset, &data.d_size);
    data.d_buf = (void *)bytes;
    struct table cies = {0};
    Dwarf_CFI_Entry entry;
    int result = 0;
    for (Dwarf_Off at = 0, next;
         bytes && result == 0 && dwarf_next_cfi(module->bytes, &data, true, at, &next, &entry) == 0;
         at = next) {
        uint64_t summary, *found;
        if (dwarf_cfi_cie_p(&entry)) {
            if (summarize_cie(module, &entry.cie, &summary))
                result = table_set(&cies, at, 0, summary);
        } else if ((found = table_find(&cies, entry.fde.CIE_pointer, 0))) {
            struct reader reader = {module, entry.fde.start, entry.fde.end,
                                    offset + (entry.fde.start - bytes)};
            result = add_fde(reader, *found, functions);
        }
    }
    table_finish(&cies);
    return result;
}

enum {
    MAX_LOOKALIKES = 64, /* of a table that has to be found by its first bytes */
};

static int list_eh_frame(const struct module *module, listed_functions *functions)
{
    uint64_t header = module->private->eh_frame_header, start = 0;
    size_t available;
    const uint8_t *bytes = header ? module_bytes_at(module, header, &available) : NULL;
    if (bytes && available > 4) {
        struct reader reader = {module, bytes + 4, bytes + available, header + 4};
        return read_pointer(&reader, bytes[1], &start) ? read_eh_frame(module, start, functions)
                                                       : 0;
    }
    /* GCC links static programs without the header. Their table starts with the usual CIE. */
    static const uint8_t usual_cie[] = {0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0};
    int result = 0;
    for (int i = 0; module->entry && i < MAX_LOOKALIKES && result == 0 && !functions->count; i++) {
        start = elf_find_bytes(module, start + 1, usual_cie, sizeof usual_cie);
        if (!start)
            break;
        result = read_eh_frame(module, start - 1, functions);
    }
    return result;
}

static int add_go_function(void *context, const struct module *module, struct range offsets,
                           UNUSED const char *name)
{
    return add_function(module, context, offsets.start, offsets.end - offsets.start, true);
}

static int compare_functions(const void *left, const void *right)
{
    const struct listed_function *a = left, *b = right;
    return COMPARE(a->offsets.start, b->offsets.start) ?: COMPARE(a->offsets.end, b->offsets.end);
}

int unwind_list_functions(const struct module *module, listed_functions *functions)
{
    int result = list_eh_frame(module, functions);
    result = result ?: go_table_each(module, add_go_function, functions);
    vec_sort(functions, compare_functions);
    size_t kept = 0;
    vec_each (function, functions)
        if (!kept || function->offsets.start >= functions->items[kept - 1].offsets.end)
            functions->items[kept++] = *function;
    functions->count = kept;
    return result;
}
