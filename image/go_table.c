#include "image/go_table.h"

#include "image/elf.h"

enum {
    POINTER_SIZE_PLACE = 7, /* behind the magic number, two zeros and the unit of instructions */
    HEADER_START = 8,
};

/* The words that follow at the start of the table, since Go 1.18. */
struct go_header {
    uint64_t function_count, file_count, text_start;
    uint64_t names, units, files, counters, functions; /* distances from the table's start */
};

static bool read_header(const struct module *module, uint64_t offset, struct go_header *header)
{
    size_t available, word = module->private->word_size;
    uint64_t words[sizeof *header / sizeof(uint64_t)];
    const uint8_t *bytes = module_bytes_at(module, offset, &available);
    if (!bytes || available < HEADER_START + COUNT_OF(words) * word)
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = elf_number(bytes + HEADER_START + i * word, word);
    memcpy(header, words, sizeof *header);
    uint64_t text = header->text_start - module->link_base;
    return bytes[POINTER_SIZE_PLACE] == word && text && module_is_code(module, text) &&
           header->function_count && header->functions <= available &&
           header->function_count < (available - header->functions) / 8;
}

/* Gives its offset, or 0. */
static uint64_t find_header(const struct module *module, struct go_header *header)
{
    static const uint8_t magics[][6] = {{0xf1, 0xff, 0xff, 0xff}, {0xf0, 0xff, 0xff, 0xff}};
    for (size_t version = 0; version < COUNT_OF(magics); version++)
        for (uint64_t at = 0;
             (at = elf_find_bytes(module, at + 1, magics[version], sizeof magics[version]));)
            if (read_header(module, at, header))
                return at;
    return 0;
}

/* A function's record starts with its entry point, and then has the distance of its name. */
static const char *read_name(const struct module *module, uint64_t record, uint64_t names)
{
    uint64_t distance;
    size_t available;
    if (!elf_read(module, record + 4, 4, &distance))
        return "";
    const char *name = (const char *)module_bytes_at(module, names + distance, &available);
    return name && memchr(name, '\0', available) ? name : "";
}

int go_table_each(const struct module *module, go_table_visitor visit, void *context)
{
    struct go_header header;
    uint64_t table = module->private->is_go ? find_header(module, &header) : 0;
    if (!table)
        return 0;
    uint64_t text = header.text_start - module->link_base, entries = table + header.functions;
    int result = 0;
    for (uint64_t i = 0; result == 0 && i < header.function_count; i++) {
        uint64_t start = 0, record = 0, end = 0;
        elf_read(module, entries + 8 * i, 4, &start);
        elf_read(module, entries + 8 * i + 4, 4, &record);
        elf_read(module, entries + 8 * (i + 1), 4, &end);
        result = visit(context, module, (struct range){text + start, text + end},
                       read_name(module, entries + record, table + header.names));
    }
    return result;
}
