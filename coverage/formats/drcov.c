/* The two formats that disassemblers read: drcov version 2, and module+offset. */
#include <endian.h>
#include <inttypes.h>

#include "base/plain.h"
#include "coverage/formats/formats.h"
#include "image/code.h"

/* Runs have no one base, so modules that can move get made-up ones, a whole offset range apart. */
#define FIRST_MADE_UP_BASE 0x7f0000000000
#define MADE_UP_BASE_STEP 0x100000000

enum {
    MAX_RECORD_SIZE = 0x7fff /* one reader takes the size as signed */
};

struct drcov_record {
    uint32_t start;
    uint16_t size, module;
};

/* The start of the block that ran: all of it, unless every run stopped inside. */
static struct range executed_part(const struct module_analysis *module, const struct block *block)
{
    struct range part = {block->start, block->start};
    for (const struct profile_span *span; block->count && part.end < block->end &&
                                          (span = profile_span_from(module->counts, part.end)) &&
                                          span->start <= part.end;)
        part.end = MIN(span->end, block->end);
    return part;
}

/* Where a record ends, at an instruction. */
static uint64_t record_end(const struct module *module, struct range part)
{
    if (part.end - part.start <= MAX_RECORD_SIZE)
        return part.end;
    uint64_t end = part.start;
    struct insn insn;
    while (end - part.start <= MAX_RECORD_SIZE - INSN_MAX_SIZE)
        end += code_decode(module, end, &insn) ? insn.size : 1;
    return end;
}

/* Gives their number. Without a stream, it only counts. */
static size_t write_records(FILE *stream, const struct analysis *analysis)
{
    size_t count = 0;
    vec_each (module, &analysis->modules) {
        vec_each (block, &module->blocks) {
            for (struct range part = executed_part(module, block); part.start < part.end; count++) {
                uint64_t end = record_end(module->module, part);
                struct drcov_record record = {htole32(part.start), htole16(end - part.start),
                                              htole16(module - analysis->modules.items)};
                if (stream)
                    fwrite(&record, sizeof record, 1, stream);
                part.start = end;
            }
        }
    }
    return count;
}

int format_drcov(FILE *stream, const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    fprintf(stream,
            "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count %zu\n"
            "Columns: id, base, end, entry, path\n",
            analysis->modules.count);
    uint64_t fixed_end = 0;
    for (size_t id = 0; id < analysis->modules.count; id++) {
        const struct module *module = analysis->modules.items[id].module;
        uint64_t base = module->link_base;
        if (base && base >= fixed_end)
            fixed_end = base + module->extent;
        else
            base = FIRST_MADE_UP_BASE + id * MADE_UP_BASE_STEP;
        fprintf(stream, "%zu, 0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64 ", ", id, base,
                base + module->extent, module->entry ? base + module->entry : 0);
        plain_write_field(stream, module->path, ",");
        fputc('\n', stream);
    }
    fprintf(stream, "BB Table: %zu bbs\n", write_records(NULL, analysis));
    write_records(stream, analysis);
    return 0;
}

int format_module_offsets(FILE *stream, const struct report *report)
{
    vec_each (module, &report->analysis->modules) {
        vec_each (block, &module->blocks) {
            if (block->count) {
                plain_write_line(stream, module->name);
                fprintf(stream, "+%" PRIx32 "\n", block->start);
            }
        }
    }
    return 0;
}
