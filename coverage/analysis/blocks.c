/* Cuts functions into blocks, and counts them.
 *
 * A case of a jump table that the case before it falls into is a block of its own only once a
 * run has jumped to it, so the total can grow a little with the corpus. */
#include "base/error.h"
#include "coverage/analysis/steps.h"
#include "image/code.h"

/* The first pass cuts after transfers, and notes their targets. The second cuts at those. */
struct cutter {
    struct module_analysis *module;
    VEC(struct block) pieces;
    uint8_t *starts, *leaders; /* a bit for each offset below `size` */
    uint64_t size;
    struct table exits; /* whether a callee never returns */
};

static void set_bit(const struct cutter *cutter, uint8_t *bits, uint64_t offset)
{
    if (offset < cutter->size)
        bits[offset / 8] |= 1 << offset % 8;
}

static bool has_bit(const struct cutter *cutter, const uint8_t *bits, uint64_t offset)
{
    return offset < cutter->size && (bits[offset / 8] >> offset % 8 & 1);
}

static bool callee_exits(struct cutter *cutter, uint64_t target)
{
    const uint64_t *known = table_find(&cutter->exits, target, 0);
    if (known)
        return *known;
    bool exits = code_callee_exits(cutter->module->module, target);
    (void)table_set(&cutter->exits, target, 0, exits);
    return exits;
}

static bool falls_through(struct cutter *cutter, const struct insn *insn)
{
    if (insn->class == INSN_CALL)
        return !callee_exits(cutter, insn->target);
    return insn->class != INSN_JUMP && insn->class != INSN_INDIRECT_JUMP &&
           insn->class != INSN_RETURN && insn->class != INSN_STOP;
}

static bool is_unused_padding(const struct cutter *cutter, uint64_t offset)
{
    if (has_bit(cutter, cutter->leaders, offset))
        return false;
    struct instruction op;
    analysis_decode(cutter->module, offset, &op, NULL);
    return (op.form.operation == OPERATION_NOP || op.form.operation == OPERATION_BREAKPOINT ||
            (op.isa == ISA_X86_32 && (op.traits & TRAIT_PADDING))) &&
           !profile_count_at(cutter->module->counts, offset);
}

/* Reads up to the next transfer of control. The piece is empty if there is no instruction. */
static struct block read_piece(struct cutter *cutter, struct range room, bool is_reached)
{
    struct block piece = {.start = room.start, .end = room.start, .target = PROFILE_NONE};
    struct insn insn;
    while (piece.end < room.end && piece.class == INSN_OTHER &&
           code_decode(cutter->module->module, piece.end, &insn)) {
        if (!is_reached && piece.start == piece.end && is_unused_padding(cutter, piece.end)) {
            piece.start = piece.end += insn.size;
            continue;
        }
        set_bit(cutter, cutter->starts, piece.end);
        piece.last = piece.end;
        piece.end += insn.size;
        piece.class = insn.class;
        piece.falls_into = falls_through(cutter, &insn);
        if (insn.class == INSN_CONDITIONAL || insn.class == INSN_JUMP || insn.class == INSN_CALL) {
            piece.target = MIN(insn.target, PROFILE_NONE);
            set_bit(cutter, cutter->leaders, insn.target);
        }
    }
    return piece;
}

/* After data in the code, only a branch or a run can tell where instructions start again. */
static uint64_t skip_data(const struct cutter *cutter, struct range room)
{
    const struct profile_span *span = profile_span_from(cutter->module->counts, room.start);
    uint64_t offset = room.start + 1;
    while (offset < room.end && !has_bit(cutter, cutter->leaders, offset) &&
           !(span && span->start == offset))
        offset++;
    return offset;
}

static int read_pieces(struct cutter *cutter, struct range room)
{
    int result = 0;
    for (bool is_reached = true; room.start < room.end && result == 0;) {
        struct block piece = read_piece(cutter, room, is_reached);
        is_reached = piece.falls_into;
        room.start = piece.end;
        if (piece.start < piece.end)
            result = vec_push(&cutter->pieces, piece);
        else
            room.start = skip_data(cutter, room);
    }
    return result;
}

static int read_function(struct cutter *cutter, struct range offsets)
{
    int result = 0;
    vec_each (scope, &cutter->module->counts->scope) {
        struct range room = {MAX(offsets.start, scope->start), MIN(offsets.end, scope->end)};
        result = result ?: read_pieces(cutter, room);
    }
    return result;
}

/* A count that rises within a piece shows a way in that no direct branch names: a case of a jump
 * table, or a landing pad. */
static void mark_observed_entries(struct cutter *cutter)
{
    const span_list *spans = &cutter->module->counts->spans;
    vec_each (span, spans)
        if (span == spans->items || span[-1].end < span->start || span[-1].count < span->count)
            set_bit(cutter, cutter->leaders, span->start);
}

static int add_block(struct module_analysis *module, struct block block)
{
    const struct profile_span *span = profile_span_from(module->counts, block.start);
    bool ran = span && span->start <= block.start;
    block.count = ran ? span->count : 0;
    block.first_input = ran ? span->first_input : PROFILE_NONE;
    return vec_push(&module->blocks, block);
}

static int cut_piece(struct cutter *cutter, struct block piece)
{
    int result = 0;
    uint32_t previous = piece.start;
    for (uint32_t offset = piece.start + 1; offset <= piece.last && result == 0; offset++) {
        if (!has_bit(cutter, cutter->starts, offset))
            continue;
        if (has_bit(cutter, cutter->leaders, offset)) {
            struct block head = {.start = piece.start,
                                 .last = previous,
                                 .end = offset,
                                 .target = PROFILE_NONE,
                                 .falls_into = true};
            result = add_block(cutter->module, head);
            piece.start = offset;
        }
        previous = offset;
    }
    return result ?: add_block(cutter->module, piece);
}

/* How often a block went back to the start of its own function, which is no call. */
static uint64_t count_loops(const struct module_analysis *module, const struct function *function,
                            const struct block *block)
{
    if (block->target != function->offsets.start || block->class == INSN_CALL)
        return 0;
    if (block->class == INSN_JUMP)
        return profile_count_at(module->counts, block->last);
    const struct profile_edge *taken = profile_find_side(module->counts, block->last, EDGE_TAKEN);
    return taken ? taken->count : 0;
}

static void count_function(const struct module_analysis *module, struct function *function)
{
    uint64_t entries = module->blocks.items[function->blocks.start].count, loops = 0, sides[2];
    function_each_block (block, module, function) {
        ratio_count(&function->ratios[METRIC_BLOCKS], block->count);
        if (analysis_branch_counts(module, block, sides)) {
            ratio_count(&function->ratios[METRIC_BRANCHES], sides[EDGE_NOT_TAKEN]);
            ratio_count(&function->ratios[METRIC_BRANCHES], sides[EDGE_TAKEN]);
        }
        function->first_input = MIN(function->first_input, block->first_input);
        loops += count_loops(module, function, block);
    }
    function->calls = entries > loops ? entries - loops : entries != 0;
    ratio_count(&function->ratios[METRIC_FUNCTIONS], function->ratios[METRIC_BLOCKS].covered);
}

static int cut_functions(struct cutter *cutter)
{
    struct module_analysis *module = cutter->module;
    size_t next = 0, kept = 0;
    int result = 0;
    vec_each (function, &module->functions) {
        function->blocks.start = module->blocks.count;
        while (result == 0 && next < cutter->pieces.count &&
               cutter->pieces.items[next].start < function->offsets.end)
            result = cut_piece(cutter, cutter->pieces.items[next++]);
        function->blocks.end = module->blocks.count;
        if (function->blocks.start < function->blocks.end) {
            count_function(module, function);
            module->functions.items[kept++] = *function;
        }
    }
    module->functions.count = kept;
    return result;
}

int blocks_cut(struct module_analysis *module)
{
    if (!module->functions.count)
        return 0;
    uint64_t size = module->functions.items[module->functions.count - 1].offsets.end;
    struct cutter cutter = {module, .starts = calloc(size / 8 + 1, 1),
                            .leaders = calloc(size / 8 + 1, 1), .size = size};
    int result = cutter.starts && cutter.leaders ? 0 : fail_memory();
    vec_each (function, &module->functions)
        result = result ?: read_function(&cutter, function->offsets);
    if (result == 0) {
        mark_observed_entries(&cutter);
        result = cut_functions(&cutter);
    }
    vec_finish(&cutter.pieces);
    table_finish(&cutter.exits);
    free(cutter.starts);
    free(cutter.leaders);
    return result;
}
