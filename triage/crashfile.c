#include "triage/crashfile.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "abi/heap.h"
#include "arch/postmortem.h"
#include "base/plain.h"
#include "base/text.h"
#include "image/symbols.h"
#include "triage/signature.h"

enum {
    MAX_STORED_FRAMES = 64,
    MAX_STORED_OUTPUT = 16 << 10,
};

/* Only stacks have the prefix. A signature keeps the symbol, by which stores know their buckets. */
static json_t *interceptor_to_json(const char *symbol)
{
    return json_sprintf(HEAP_INTERCEPTOR_PREFIX "%.*s", (int)strcspn(symbol, "."), symbol);
}

static json_t *function_to_json(const struct frame *frame)
{
    const char *symbol = frame_symbol(frame);
    if (heap_is_interceptor(symbol) && strcmp(frame->module->name, HEAP_LIBRARY) == 0)
        return interceptor_to_json(symbol);
    char *name = symbol ? symbols_demangle(symbol) : NULL;
    json_t *value = name ? plain_json_line(name) : NULL;
    free(name);
    return value;
}

static json_t *frame_to_json(const struct crash *crash, const struct frame *frame)
{
    if (!frame->module)
        return json_pack("{so}", "address", document_hex(frame->address));
    struct source_line source = {0};
    if (frame->in_scope && crash->unwinder)
        source = unwinder_source_line(crash->unwinder, frame->address);
    return json_pack("{so so so sb so* so* so* so* so*}", "address", document_hex(frame->address),
                     "module", plain_json_line(frame->module->name), "offset",
                     document_hex(frame->offset), "in_scope", frame->in_scope, "runtime",
                     frame->is_runtime ? json_true() : NULL, "function", function_to_json(frame),
                     "inlined", source.inlined ? plain_json_line(source.inlined) : NULL, "file",
                     source.file ? plain_json_line(source.file) : NULL, "line",
                     source.file ? json_integer(source.line) : NULL);
}

static json_t *stack_to_json(const struct crash *crash, const frame_list *stack)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < MIN(stack->count, (size_t)MAX_STORED_FRAMES); i++)
        json_array_append_new(frames, frame_to_json(crash, &stack->items[i]));
    return frames;
}

static json_t *end_to_json(const struct crash *crash, const struct edge_end *end, bool in_scope)
{
    json_t *place =
        frame_to_json(crash, &(struct frame){end->address, end->module, end->offset, in_scope});
    json_object_del(place, "in_scope");
    return place;
}

static json_t *branches_to_json(const struct crash *crash)
{
    static const char *const kinds[] = {[EDGE_NOT_TAKEN] = "not-taken",
                                        [EDGE_TAKEN] = "taken",
                                        [EDGE_INDIRECT] = "indirect",
                                        [EDGE_RETURN] = "return"};
    json_t *branches = json_array();
    vec_each (edge, &crash->branches)
        json_array_append_new(branches, json_pack("{ss so so}", "kind", kinds[edge->kind], "from",
                                                  end_to_json(crash, &edge->from, true), "to",
                                                  end_to_json(crash, &edge->to, false)));
    return branches;
}

static json_t *registers_to_json(const struct crash *crash)
{
    json_t *registers = json_object();
    if (!crash->has_state)
        return registers;
    json_object_set_new(registers, "pc", document_hex(crash->state.pc));
    const struct postmortem_machine *machine = postmortem_machine_of(crash->state.isa);
    for (unsigned i = 0; i < machine->register_count; i++)
        json_object_set_new(registers, machine->register_names[i],
                            document_hex(crash->state.registers[i]));
    json_object_set_new(registers, "flags", document_hex(crash->state.flags));
    return registers;
}

static char *name_place(const struct crash *crash)
{
    struct frame frames[SIGNATURE_MAX_PLACES];
    if (!signature_frames(crash, frames))
        return crash->site || !crash->state.signal ? NULL : strdup("unknown code");
    const char *prefix = crash->rule == RULE_ALLOCATION ? "a block from " : "";
    const char *symbol = frame_symbol(&frames[0]);
    char *function = symbol ? symbols_demangle(symbol) : NULL;
    char *place =
        text_format("%s%s%s%s+0x%" PRIx64 "%s", prefix, function ?: "", function ? " (" : "",
                    frames[0].module->name, frames[0].offset, function ? ")" : "");
    free(function);
    return place;
}

static json_t *summary_to_json(const struct crash *crash)
{
    char *place = name_place(crash);
    char *summary = text_format("%s%s%s%s%s", crash->kind, place ? " in " : "", place ?: "",
                                crash->detail[0] ? ": " : "", crash->detail);
    json_t *value = summary ? plain_json_line(summary) : NULL;
    free(summary);
    free(place);
    return value;
}

static json_t *signal_to_json(int signal)
{
    if (!signal)
        return json_null();
    const char *name = sigabbrev_np(signal);
    return name ? json_sprintf("SIG%s", name) : json_sprintf("SIG%d", signal);
}

json_t *crashfile_evidence(const struct crash *crash)
{
    const struct runner_crash *state = &crash->state;
    bool has_address = (state->signal == SIGSEGV || state->signal == SIGBUS) && state->code > 0 &&
                       state->code != SI_KERNEL;
    size_t output_size = MIN(crash->output_size, (size_t)MAX_STORED_OUTPUT);
    // clang-format off
    json_t *evidence = json_pack("{ss so so si so? sb sb so so so so so so}",
        "kind", crash->kind,
        "summary", summary_to_json(crash),
        "signal", signal_to_json(state->signal),
        "signal_number", state->signal,
        "fault_address", has_address ? document_hex(state->address) : NULL,
        "heap_checker", crash->from_heap_checker,
        "stack_destroyed", crash->stack_destroyed,
        "stack", stack_to_json(crash, &crash->stack),
        "allocation_stack", stack_to_json(crash, &crash->allocated),
        "free_stack", stack_to_json(crash, &crash->freed),
        "last_branches", branches_to_json(crash),
        "registers", registers_to_json(crash),
        "output", plain_json(crash->output + crash->output_size - output_size, output_size, true));
    // clang-format on
    if (crash->transcript)
        json_object_update(evidence, crash->transcript);
    return evidence;
}

json_t *crashfile_build(const struct space *space)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (placement->in_scope)
            hash += XXH3_64bits(placement->bytes,
                                placement->addresses.end - placement->addresses.start);
    }
    return document_hash(hash);
}

/* Less the ELF header, which stripping changes. */
static uint64_t hash_segments(const struct module *module)
{
    uint64_t hash = 0;
    vec_each (segment, &module->segments) {
        uint64_t skip = segment->file_offset ? 0 : MIN(segment->file_size, sizeof(Elf64_Ehdr));
        hash = XXH3_64bits_withSeed(module->bytes + segment->file_offset + skip,
                                    segment->file_size - skip, hash);
    }
    return hash;
}

json_t *crashfile_modules(const struct space *space)
{
    json_t *hashes = json_array();
    const struct module *last = NULL;
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (!placement->in_scope || !placement->module || placement->module == last)
            continue;
        last = placement->module;
        json_array_append_new(hashes, document_hash(hash_segments(last)));
    }
    return hashes;
}

bool crashfile_is_fixed(const json_t *record)
{
    char status[32];
    snprintf(status, sizeof status, "%s", document_text(record, "status"));
    return strcasecmp(text_trim(status), "fixed") == 0;
}
