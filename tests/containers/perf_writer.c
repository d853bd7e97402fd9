#include "tests/containers/perf_writer.h"

#include <elf.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <zstd.h>

#include "decoders/containers/perf/file.h"

enum {
    PAGE = 0x1000,
    PMU_TYPE = 8,
    EVENT_ID = 7,
    BUILD_ID_SIZE = 20,
};

#define put_words(list, ...) \
    put_bytes(list, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static uint64_t pair(uint32_t low, uint32_t high)
{
    return (uint64_t)high << 32 | low;
}

static void pad(byte_list *list, size_t unit)
{
    while (list->count % unit)
        put(list, 0);
}

static void put_id(byte_list *list, uint8_t id)
{
    for (int i = 0; i < BUILD_ID_SIZE; i++)
        put(list, id);
}

static void put_name(byte_list *list, const char *name)
{
    put_bytes(list, name, strlen(name) + 1);
    pad(list, sizeof(uint64_t));
}

void write_program(const char *name, unsigned machine, uint8_t id, const void *code, size_t size)
{
    const Elf64_Nhdr note = {sizeof("GNU"), BUILD_ID_SIZE, NT_GNU_BUILD_ID};
    const size_t note_at = sizeof(Elf64_Ehdr) + 3 * sizeof(Elf64_Phdr);
    const size_t note_size = sizeof(note) + sizeof("GNU") + BUILD_ID_SIZE;
    const Elf64_Phdr segments[3] = {
        {PT_LOAD, PF_R, 0, 0, 0, PAGE, PAGE, PAGE},
        {PT_LOAD, PF_X, PAGE, TEXT_OFFSET, TEXT_OFFSET, size, size, PAGE},
        {PT_NOTE, PF_R, note_at, note_at, note_at, note_size, note_size, 4},
    };
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(header),
        .e_ehsize = sizeof(header),
        .e_phentsize = sizeof(*segments),
        .e_phnum = COUNT_OF(segments),
    };
    byte_list file = {0};
    put_bytes(&file, &header, sizeof(header));
    put_bytes(&file, segments, sizeof(segments));
    put_bytes(&file, &note, sizeof(note));
    put_bytes(&file, "GNU", sizeof("GNU"));
    put_id(&file, id);
    pad(&file, PAGE);
    put_bytes(&file, code, size);
    write_scratch(name, file.items, file.count);
}

static void put_record(byte_list *list, uint32_t type, uint16_t misc, const byte_list *body)
{
    struct perf_event_header header = {type, misc, sizeof(header) + body->count};
    put_bytes(list, &header, sizeof(header));
    put_bytes(list, body->items, body->count);
}

void write_pt_info(struct perf_writer *writer, bool is_snapshot)
{
    byte_list body = {0};
    put_words(&body, 1, PMU_TYPE, 0, 1, 0, 1, 0x400, 0x800, 2, is_snapshot, writer->cpu != NO_CPU,
              0x200, 0x3c000, 100, 1, 2, 0, 0);
    put_record(&writer->records, PERF_TOOL_AUXTRACE_INFO, 0, &body);
}

void write_etm_info(struct perf_writer *writer, bool is_ete)
{
    const struct etm_format *usual = &etm_usual_format;
    byte_list body = {0};
    put_words(&body, 3, 1, pair(2, PMU_TYPE), 0);
    for (uint64_t cpu = 0; cpu < 2; cpu++)
        put_words(&body, is_ete ? 0x5050505050505050 : 0x4040404040404040, cpu, 8, 0x41,
                  0x10 + 2 * cpu, usual->trcidr0, usual->trcidr1, usual->trcidr2, 0, 0xcc,
                  is_ete ? ETM_USUAL_ETE_DEVARCH : 0);
    put_record(&writer->records, PERF_TOOL_AUXTRACE_INFO, 0, &body);
}

void write_record(struct perf_writer *writer, uint32_t type, uint16_t misc, const void *body,
                  size_t size)
{
    byte_list whole = {0};
    put_bytes(&whole, body, size);
    put_words(&whole, pair(writer->pid, writer->pid), writer->time, writer->cpu, EVENT_ID);
    put_record(&writer->records, type, misc | PERF_RECORD_MISC_USER, &whole);
}

void write_mapping(struct perf_writer *writer, const char *path, uint64_t base, uint8_t id)
{
    byte_list body = {0};
    put_words(&body, pair(writer->pid, writer->pid), base + TEXT_OFFSET, PAGE, PAGE);
    put(&body, id ? BUILD_ID_SIZE : 0, 0, 0, 0);
    put_id(&body, id);
    put_words(&body, pair(PROT_EXEC, MAP_PRIVATE));
    put_name(&body, path);
    write_record(writer, PERF_RECORD_MMAP2, id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0, body.items,
                 body.count);
}

void write_build_id(struct perf_writer *writer, const char *path, uint8_t id)
{
    byte_list body = {0};
    put(&body, 0xff, 0xff, 0xff, 0xff);
    put_id(&body, id);
    put(&body, 0, 0, 0, 0);
    put_name(&body, path);
    put_record(writer->is_pipe ? &writer->records : &writer->build_ids,
               writer->is_pipe ? PERF_TOOL_BUILD_ID : 0, PERF_RECORD_MISC_USER, &body);
}

void write_aux(struct perf_writer *writer, uint64_t offset, uint64_t size, uint64_t flags)
{
    const uint64_t body[] = {offset, size, flags};
    write_record(writer, PERF_RECORD_AUX, 0, body, sizeof(body));
}

void write_auxtrace(struct perf_writer *writer, const byte_list *trace)
{
    uint32_t index = writer->cpu % COUNT_OF(writer->offsets);
    byte_list body = {0}, padded = {0};
    put_bytes(&padded, trace->items, trace->count);
    pad(&padded, sizeof(uint64_t));
    put_words(&body, padded.count, writer->offsets[index], writer->time, pair(index, writer->pid),
              writer->cpu);
    put_record(&writer->records, PERF_TOOL_AUXTRACE, 0, &body);
    put_bytes(&writer->records, padded.items, padded.count);
    writer->offsets[index] += trace->count;
}

void write_trace(struct perf_writer *writer, const byte_list *trace, uint64_t flags)
{
    write_aux(writer, writer->offsets[writer->cpu % COUNT_OF(writer->offsets)], trace->count,
              flags);
    write_auxtrace(writer, trace);
}

byte_list zstd_compress(const uint8_t *bytes, size_t size)
{
    size_t bound = ZSTD_compressBound(size);
    byte_list packed = {keep(malloc(bound)), 0, bound};
    packed.count = ZSTD_compress(packed.items, bound, bytes, size, 1);
    return packed;
}

void compress_records(struct perf_writer *writer, size_t start, uint32_t type)
{
    enum {
        SLICE = 50
    };
    byte_list plain = writer->records;
    writer->records = (byte_list){0};
    put_bytes(&writer->records, plain.items, start);
    for (size_t at = start; at < plain.count; at += SLICE) {
        byte_list body = {0},
                  packed = zstd_compress(plain.items + at, MIN(plain.count - at, SLICE));
        if (type == PERF_TOOL_COMPRESSED2)
            put_words(&body, packed.count);
        put_bytes(&body, packed.items, packed.count);
        pad(&body, type == PERF_TOOL_COMPRESSED2 ? sizeof(uint64_t) : 1);
        put_record(&writer->records, type, 0, &body);
    }
}

void save_perf_data(const struct perf_writer *writer)
{
    enum {
        HEADER_SIZE = 104,
        SECTION_SIZE = 16,
        BUILD_ID_FEATURE = 1 << 2,
    };
    struct perf_event_attr attr = {
        .type = PMU_TYPE,
        .size = PERF_ATTR_SIZE_VER5,
        .config = 0xe601 ^ writer->config, /* for PT: TSC, and an MTC for every 8 crystal ticks */
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_IDENTIFIER | writer->sample_type,
        .exclude_kernel = true,
        .sample_id_all = true,
        .context_switch = true,
    };
    byte_list file = {0}, event = {0};
    put_bytes(&file, "PERFILE2", sizeof(uint64_t));
    put_bytes(&event, &attr, attr.size);
    put_words(&event, EVENT_ID);
    if (writer->is_pipe) {
        put_words(&file, 16);
        put_record(&file, PERF_TOOL_ATTR, 0, &event);
    } else {
        uint64_t ids_at = HEADER_SIZE + attr.size + SECTION_SIZE,
                 entry_size = attr.size + SECTION_SIZE;
        put_words(&file, HEADER_SIZE, entry_size, HEADER_SIZE, entry_size,
                  ids_at + sizeof(uint64_t), writer->records.count, 0, 0, BUILD_ID_FEATURE, 0, 0,
                  0);
        put_bytes(&file, &attr, attr.size);
        put_words(&file, ids_at, sizeof(uint64_t), EVENT_ID);
    }
    put_bytes(&file, writer->records.items, writer->records.count);
    if (!writer->is_pipe) {
        put_words(&file, file.count + SECTION_SIZE, writer->build_ids.count);
        put_bytes(&file, writer->build_ids.items, writer->build_ids.count);
    }
    write_scratch("perf.data", file.items, file.count);
}
