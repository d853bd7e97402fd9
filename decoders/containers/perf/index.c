/* The first pass over a perf.data file. It lists the trace's chunks and pieces (see feed.c), the
 * tasks and their mappings, and decodes nothing: perf writes each CPU's records in turn, so the
 * mapping that a chunk needs may come later in the file. */
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/text.h"
#include "decoders/containers/perf/perf.h"
#include "decoders/perf_abi.h"

enum {
    INFO_INTEL_PT = 1,
    INFO_CS_ETM = 3,
    MISC_BUILD_ID_SIZE = 1 << 15,
    CHUNK_ALIGNMENT = 8,
};

/* The bodies of records. Those that end with a name stop before it. */
struct mmap_body {
    uint32_t pid, tid;
    uint64_t address, size, file_offset;
};

struct mmap2_body {
    struct mmap_body mapping;
    uint8_t build_id_size, reserved[3];
    uint8_t build_id[PERF_BUILD_ID_SIZE];
    uint32_t protection, flags;
};

struct build_id_body {
    uint32_t pid;
    uint8_t build_id[PERF_BUILD_ID_SIZE];
    uint8_t size, reserved[3];
};

struct task_body {
    uint32_t pid, tid;
};

struct fork_body {
    uint32_t pid, parent, tid, parent_tid;
};

struct aux_body {
    uint64_t offset, size, flags;
};

struct auxtrace_body {
    uint64_t size, offset, reference;
    uint32_t index, tid, cpu;
} __attribute__((packed));

union body {
    struct mmap_body mmap;
    struct mmap2_body mmap2;
    struct build_id_body build_id;
    struct task_body task;
    struct fork_body fork;
    struct aux_body aux;
    struct auxtrace_body auxtrace;
    uint64_t hardware_id;
};

struct kernel_mapping {
    struct perf_mapping mapping;
    const char *anchor;
};

struct indexer {
    struct perf *perf;
    const struct perf_record *record;
    union body body;
    struct file_view rest; /* of the record, after the body */
    struct perf_stamp stamp;
    struct perf_moment moment;
    uint64_t latest_time; /* which the last record need not have, as CPUs take turns */
    uint64_t released;    /* the offset up to which the file has left memory */
    bool lost_records;
    VEC(struct kernel_mapping) kernel;
    struct table buffers; /* by CPU and tid: the index of the latest chunk, plus 1 */
};

static int note_thread(struct indexer *indexer, uint32_t pid, uint32_t tid)
{
    return table_set(&indexer->perf->tasks.pid_by_tid, tid, 0, pid);
}

static int add_change(struct indexer *indexer, struct perf_change change)
{
    change.moment = indexer->moment;
    return vec_push(&indexer->perf->tasks.changes, change);
}

static int add_mapping(struct indexer *indexer, const struct perf_build_id *id)
{
    const struct mmap_body *body = &indexer->body.mmap;
    struct perf_mapping mapping = {
        .addresses = {body->address, body->address + MIN(body->size, ~body->address)},
        .file_offset = body->file_offset,
    };
    int file = perf_code_name(&indexer->perf->code, indexer->rest, id);
    if (file < 0 || mapping.addresses.start == mapping.addresses.end)
        return MIN(file, 0);
    mapping.file = file;
    if (body->pid != PERF_NONE)
        return note_thread(indexer, body->pid, body->tid)
                   ?: add_change(indexer, (struct perf_change){.kind = PERF_CHANGE_MAP,
                                                               .pid = body->pid,
                                                               .mapping = mapping});
    bool at_stext = indexer->rest.size &&
                    memmem(indexer->rest.bytes, indexer->rest.size, "]_stext", strlen("]_stext"));
    return vec_push(&indexer->kernel,
                    (struct kernel_mapping){mapping, at_stext ? "_stext" : "_text"});
}

static int take_mmap(struct indexer *indexer)
{
    bool is_data = indexer->record->misc & PERF_RECORD_MISC_MMAP_DATA;
    return is_data ? 0 : add_mapping(indexer, &(struct perf_build_id){0});
}

static int take_mmap2(struct indexer *indexer)
{
    const struct mmap2_body *body = &indexer->body.mmap2;
    struct perf_build_id id = {0};
    if (indexer->record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        memcpy(id.bytes, body->build_id, MIN(body->build_id_size, sizeof(id.bytes)));
    /* Early kernels left the protection at 0. */
    bool is_data = body->protection ? !(body->protection & PROT_EXEC)
                                    : indexer->record->misc & PERF_RECORD_MISC_MMAP_DATA;
    return is_data ? 0 : add_mapping(indexer, &id);
}

static int take_build_id(struct indexer *indexer)
{
    const struct build_id_body *body = &indexer->body.build_id;
    struct perf_build_id id = {0};
    size_t size = indexer->record->misc & MISC_BUILD_ID_SIZE ? body->size : sizeof(id.bytes);
    memcpy(id.bytes, body->build_id, MIN(size, sizeof(id.bytes)));
    return perf_code_set_build_id(&indexer->perf->code, indexer->rest, &id);
}

static int take_comm(struct indexer *indexer)
{
    const struct task_body *body = &indexer->body.task;
    int result = note_thread(indexer, body->pid, body->tid);
    if (result < 0 || !(indexer->record->misc & PERF_RECORD_MISC_COMM_EXEC))
        return result;
    return add_change(indexer, (struct perf_change){.kind = PERF_CHANGE_EXEC, .pid = body->pid});
}

static int take_fork(struct indexer *indexer)
{
    const struct fork_body *body = &indexer->body.fork;
    int result = note_thread(indexer, body->pid, body->tid);
    /* perf makes up such records for processes that it found running, and lists their mappings. */
    if (result < 0 || body->pid == body->parent ||
        indexer->record->misc & PERF_RECORD_MISC_FORK_EXEC)
        return result;
    return add_change(
        indexer,
        (struct perf_change){.kind = PERF_CHANGE_FORK, .pid = body->pid, .parent = body->parent});
}

static int add_switch(struct indexer *indexer, uint32_t pid)
{
    if (indexer->stamp.cpu == PERF_NONE || pid == PERF_NONE)
        return 0;
    struct perf_turn turn = {indexer->moment, indexer->stamp.cpu, pid};
    return vec_push(&indexer->perf->tasks.switches, turn);
}

static int take_switch(struct indexer *indexer)
{
    if (!(indexer->record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        return add_switch(indexer, indexer->stamp.pid);
    bool names_next = indexer->record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    return names_next ? add_switch(indexer, indexer->body.task.pid) : 0;
}

static int take_itrace_start(struct indexer *indexer)
{
    const struct task_body *body = &indexer->body.task;
    return note_thread(indexer, body->pid, body->tid) ?: add_switch(indexer, body->pid);
}

static int take_aux(struct indexer *indexer)
{
    const struct aux_body *body = &indexer->body.aux;
    if (body->size) {
        indexer->perf->has_aux = true;
        indexer->perf->is_raw = body->flags & AUX_FLAG_CORESIGHT_RAW;
    }
    /* In snapshot mode the offsets do not tell which bytes perf kept. */
    if (body->flags & PERF_AUX_FLAG_OVERWRITE ||
        (!body->size && !(body->flags & AUX_FLAGS_OF_LOSS)))
        return 0;
    struct perf_piece piece = {
        .offsets = {body->offset, body->offset + MIN(body->size, ~body->offset)},
        .moment = indexer->moment,
        .pid = indexer->stamp.pid,
        .tid = indexer->stamp.tid,
        .cpu = indexer->stamp.cpu,
        .is_raw = body->flags & AUX_FLAG_CORESIGHT_RAW,
        .lost_trace = body->flags & AUX_FLAGS_OF_LOSS,
    };
    return vec_push(&indexer->perf->pieces, piece);
}

static int take_auxtrace(struct indexer *indexer)
{
    struct perf *perf = indexer->perf;
    const struct auxtrace_body *body = &indexer->body.auxtrace;
    struct perf_chunk chunk = {
        .bytes = indexer->record->payload,
        .offset = body->offset,
        .reference = body->reference,
        .file_offset = indexer->record->offset,
        .moment = {indexer->latest_time, indexer->moment.order},
        .cpu = body->cpu,
        .tid = body->tid,
    };
    if (body->offset > INT64_MAX)
        return perf_file_damage(&perf->file, chunk.file_offset, "an AUXTRACE has an absurd offset");
    uint64_t *latest =
        table_insert(&indexer->buffers, chunk.cpu, chunk.cpu == PERF_NONE ? chunk.tid : 0);
    if (!latest)
        return -ERROR_MEMORY;
    if (*latest) {
        struct perf_chunk *before = &perf->chunks.items[*latest - 1];
        uint64_t excess = before->offset + before->bytes.size - chunk.offset;
        before->padding = excess < MIN(CHUNK_ALIGNMENT, before->bytes.size) ? excess : 0;
        chunk.buffer = before->buffer;
    } else if (perf->buffer_count == PERF_MAX_BUFFERS) {
        return fail(ERROR_LIMIT, "%s has more than %d trace buffers; record by CPU", perf->path,
                    PERF_MAX_BUFFERS);
    } else {
        chunk.buffer = perf->buffer_count++;
    }
    *latest = perf->chunks.count + 1;
    return vec_push(&perf->chunks, chunk);
}

static int take_info(struct indexer *indexer)
{
    struct perf *perf = indexer->perf;
    struct file_view info = indexer->record->body;
    uint32_t type = perf_u32(info, 0);
    if (type != INFO_INTEL_PT && type != INFO_CS_ETM)
        return fail(ERROR_UNSUPPORTED,
                    "%s holds a trace of kind %u, not Intel PT or CoreSight; "
                    "record with -e intel_pt// or -e cs_etm//",
                    perf->path, type);
    if (vec_reserve(&perf->info, info.size) < 0)
        return -ERROR_MEMORY;
    memcpy(perf->info.items, info.bytes, info.size);
    perf->info.count = info.size;
    perf->info_offset = indexer->record->offset;
    perf->protocol = type == INFO_INTEL_PT ? &perf_pt_protocol : &perf_etm_protocol;
    return 0;
}

static int take_hardware_id(struct indexer *indexer)
{
    uint8_t trace_id = indexer->body.hardware_id;
    return table_set(&indexer->perf->trace_id_by_cpu, indexer->stamp.cpu, 0, trace_id);
}

/* Such as "GenuineIntel,6,78,3", or "GenuineIntel-6-4E-3" with the last two in hex. */
static int take_cpuid(struct indexer *indexer)
{
    static const char vendor[] = "GenuineIntel";
    char text[64] = "", *at = text + strlen(vendor);
    if (indexer->rest.size)
        memcpy(text, indexer->rest.bytes, MIN(indexer->rest.size, sizeof(text) - 1));
    if (!text_starts_with(text, vendor))
        return 0;
    unsigned long numbers[3] = {0};
    int radix = *at == '-' ? 16 : 10;
    for (size_t i = 0; i < COUNT_OF(numbers) && *at; i++)
        numbers[i] = strtoul(at + 1, &at, i ? radix : 10);
    indexer->perf->pt = (struct pt_format){numbers[0], numbers[1], numbers[2]};
    return 0;
}

static int take_lost(struct indexer *indexer)
{
    indexer->lost_records = true;
    return 0;
}

static const struct record_kind {
    int32_t type;
    size_t body_size;
    int (*take)(struct indexer *indexer);
} record_kinds[] = {
    {PERF_RECORD_SWITCH_CPU_WIDE, sizeof(struct task_body), take_switch},
    {PERF_RECORD_SWITCH, 0, take_switch},
    {PERF_RECORD_AUX, sizeof(struct aux_body), take_aux},
    {PERF_RECORD_MMAP, sizeof(struct mmap_body), take_mmap},
    {PERF_RECORD_MMAP2, sizeof(struct mmap2_body), take_mmap2},
    {PERF_RECORD_COMM, sizeof(struct task_body), take_comm},
    {PERF_RECORD_FORK, sizeof(struct fork_body), take_fork},
    {PERF_RECORD_ITRACE_START, sizeof(struct task_body), take_itrace_start},
    {PERF_RECORD_LOST, 0, take_lost},
    {RECORD_HARDWARE_ID, sizeof(uint64_t), take_hardware_id},
    {PERF_TOOL_BUILD_ID, sizeof(struct build_id_body), take_build_id},
    {PERF_TOOL_AUXTRACE_INFO, sizeof(uint64_t), take_info},
    {PERF_TOOL_AUXTRACE, sizeof(struct auxtrace_body), take_auxtrace},
    {PERF_TOOL_CPUID, 0, take_cpuid},
};

static int take_known(struct indexer *indexer, const struct record_kind *kind)
{
    struct perf *perf = indexer->perf;
    const struct perf_record *record = indexer->record;
    if (record->body.size < kind->body_size)
        return perf_file_damage(&perf->file, record->offset, "a record is too short for its kind");
    if (++indexer->moment.order > PERF_MAX_NOTES)
        return fail(ERROR_LIMIT, "%s has more than %d records about tasks and trace; record less",
                    perf->path, PERF_MAX_NOTES);
    if (kind->body_size)
        memcpy(&indexer->body, record->body.bytes, kind->body_size);
    indexer->rest = perf_slice(record->body, kind->body_size, SIZE_MAX);
    if (record->type > 0 && record->type < PERF_TOOL_ATTR) {
        indexer->stamp = perf_file_stamp(&perf->file, record);
        perf->has_times |= indexer->stamp.has_time;
        if (indexer->stamp.has_time)
            indexer->moment.time = indexer->stamp.time;
        indexer->latest_time = MAX(indexer->latest_time, indexer->stamp.time);
    }
    return kind->take(indexer);
}

static int take_record(void *context, const struct perf_record *record)
{
    struct indexer *indexer = context;
    struct perf *perf = indexer->perf;
    indexer->record = record;
    if (record->type != PERF_TOOL_BUILD_ID && record->type != PERF_TOOL_CPUID &&
        record->offset > indexer->released + CONTAINER_PIECE_SIZE) {
        container_release(&perf->file.view, indexer->released, record->offset - indexer->released);
        indexer->released = record->offset;
    }
    for (size_t i = 0; i < COUNT_OF(record_kinds); i++)
        if (record_kinds[i].type == record->type)
            return take_known(indexer, &record_kinds[i]);
    return 0;
}

static int compare_pieces(const void *first, const void *second)
{
    const struct perf_piece *a = first, *b = second;
    int order = COMPARE(a->buffer, b->buffer) ?: COMPARE(a->offsets.start, b->offsets.start);
    return order ?: COMPARE(a->moment.order, b->moment.order);
}

/* Sorts the pieces into their buffers. An empty one only tells of a loss after the one before. */
static void sort_pieces(struct perf *perf, const struct table *buffers)
{
    vec_each (piece, &perf->pieces) {
        const uint64_t *latest =
            piece->cpu != PERF_NONE ? table_find(buffers, piece->cpu, 0) : NULL;
        latest = latest ?: table_find(buffers, PERF_NONE, piece->tid);
        piece->buffer = latest ? perf->chunks.items[*latest - 1].buffer : PERF_NONE;
        /* If the record does not say whose it is, its bytes may well be there. */
        piece->seen =
            !latest && piece->cpu == PERF_NONE && perf->chunks.count && !piece->lost_trace;
    }
    vec_sort(&perf->pieces, compare_pieces);
    size_t kept = 0;
    vec_each (piece, &perf->pieces) {
        struct perf_piece *before = kept ? &perf->pieces.items[kept - 1] : NULL;
        bool follows = before && before->buffer == piece->buffer;
        piece->earliest = follows ? before->moment.time : 0;
        if (follows && piece->offsets.start == piece->offsets.end)
            before->lost_trace = true;
        else
            perf->pieces.items[kept++] = *piece;
    }
    perf->pieces.count = kept;
}

static int place_code(struct perf *perf, const struct indexer *indexer)
{
    perf->code.protocol = perf->protocol->protocol;
    int result = perf_layouts_init(&perf->layouts, &perf->code);
    vec_each (kernel, &indexer->kernel)
        result =
            result ?: perf_layouts_add_kernel(&perf->layouts, &kernel->mapping, kernel->anchor);
    return result ?: perf_tasks_replay(&perf->tasks, &perf->layouts);
}

static int check_has_trace(const struct perf *perf)
{
    if (!perf->protocol)
        return fail(ERROR_INPUT,
                    "%s holds no hardware trace; record with -e intel_pt// or -e cs_etm//",
                    perf->path);
    vec_each (attr, &perf->file.attrs)
        if (attr->sample_type & PERF_SAMPLE_AUX && !perf->chunks.count)
            return fail(ERROR_UNSUPPORTED,
                        "%s has trace only inside samples; record without --aux-sample",
                        perf->path);
    return 0;
}

int perf_index(struct perf *perf)
{
    struct indexer indexer = {.perf = perf};
    perf->file.take = take_record;
    perf->file.context = &indexer;
    int result = perf_file_read(&perf->file);
    perf->file.context = NULL;
    if (result == -ERROR_INPUT && perf->protocol)
        result = container_note_damage(&perf->container);
    result = result ?: check_has_trace(perf);
    if (result == 0) {
        sort_pieces(perf, &indexer.buffers);
        result = perf->protocol->open(perf, (struct file_view){perf->info.items, perf->info.count})
                     ?: place_code(perf, &indexer);
    }
    if (indexer.lost_records)
        log_warning(
            "%s: perf lost records, so some mappings may be unknown; record with a larger -m",
            perf->path);
    vec_finish(&indexer.kernel);
    table_finish(&indexer.buffers);
    return result;
}
