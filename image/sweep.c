/* The sweep has three steps:
 *
 * 1. Each function in .eh_frame or Go's table is decoded from end to end. The result is dropped if
 *    anything suggests data.
 * 2. The flow of control is followed from the dropped functions, the entry point, constructors,
 *    destructors, exports, and the target of every direct call and jump.
 * 3. Weaker leads come last: what follows a call, arms of jump tables, and pointers. All that one
 *    reaches is accepted together, and only if it overlaps nothing known and holds no instruction
 *    that compilers do not emit.
 *
 * The last step is a judgement: data after a call that never returns could pass for code. Code
 * that is missed is still traced, and its branches get hashed slots. Without unwind tables, the
 * jump tables of 32-bit x86 code are missed, and those with no bounds check. */
#include "image/code.h"
#include "image/discovery.h"
#include "image/elf.h"

bool sweep_is_instruction(const struct sweep *sweep, uint64_t offset)
{
    uint64_t bit = offset - sweep->code.start;
    return range_holds(sweep->code, offset) && (sweep->starts[bit / 8] >> bit % 8 & 1);
}

bool sweep_is_inside_instruction(const struct module *module, const struct sweep *sweep,
                                 uint64_t offset)
{
    struct instruction op;
    for (unsigned back = 1; back < INSN_MAX_SIZE; back++)
        if (sweep_is_instruction(sweep, offset - back))
            return code_examine_plainly(module, offset - back, &op) && op.insn.size > back;
    return false;
}

static int compare_with_range(const void *key, const void *item)
{
    uint64_t offset = *(const uint64_t *)key;
    const struct range *range = item;
    return (offset >= range->end) - (offset < range->start);
}

const struct range *sweep_function_at(const struct sweep *sweep, uint64_t offset)
{
    if (!sweep->functions.count)
        return NULL;
    return bsearch(&offset, sweep->functions.items, sweep->functions.count, sizeof(struct range),
                   compare_with_range);
}

/* Adds the functions in a gap between listed ones. Each runs from its entry to the last proven
 * instruction, padding aside, before the next entry. */
static int add_unlisted_functions(struct discovery *discovery, struct range gap)
{
    struct sweep *sweep = discovery->sweep;
    size_t listed = sweep->functions.count;
    bool may_have_ended = false;
    struct instruction op;
    for (uint64_t offset = discovery_next(discovery, MARK_START, gap.start); offset < gap.end;
         offset = discovery_next(discovery, MARK_START, offset + 1)) {
        if (!code_examine_plainly(discovery->module, offset, &op))
            continue;
        struct range range = {offset, MIN(offset + op.insn.size, gap.end)};
        bool is_padding = op.traits & TRAIT_PADDING;
        /* The descent may have run into a function from a call that never returns. */
        bool is_pointed = discovery_has(discovery, MARK_POINTED, offset) ||
                          discovery_has(discovery, MARK_CONSTANT, offset);
        bool is_entry =
            discovery_has(discovery, MARK_ENTRY, offset) || (is_pointed && may_have_ended);
        may_have_ended = is_padding || op.insn.class == INSN_CALL;
        if (is_entry || (sweep->functions.count == listed && !is_padding)) {
            if (vec_push(&sweep->functions, range) < 0)
                return -ERROR_MEMORY;
        } else if (!is_padding) {
            sweep->functions.items[sweep->functions.count - 1].end = range.end;
        }
    }
    return 0;
}

static int collect_functions(struct discovery *discovery, const listed_functions *listed)
{
    struct sweep *sweep = discovery->sweep;
    uint64_t done = sweep->code.start;
    int result = 0;
    sweep->functions.count = 0;
    vec_each (function, listed) {
        struct range gap = {done, function->offsets.start};
        result = result ?: add_unlisted_functions(discovery, gap);
        result = result ?: vec_push(&sweep->functions, function->offsets);
        done = function->offsets.end;
    }
    return result ?: add_unlisted_functions(discovery, (struct range){done, sweep->code.end});
}

static int collect_branches(struct discovery *discovery)
{
    discovery_each (offset, discovery, MARK_BRANCH)
        if (vec_push(&discovery->sweep->branches, offset) < 0)
            return -ERROR_MEMORY;
    return 0;
}

static struct range span_of_code(const struct module *module)
{
    struct range span = {0};
    vec_each (segment, &module->segments) {
        struct range code = module_segment_code(segment);
        if (code.start < code.end)
            span = (struct range){span.end ? MIN(span.start, code.start) : code.start,
                                  MAX(span.end, code.end)};
    }
    return span;
}

static int run_discovery(const struct module *module, struct sweep *sweep)
{
    struct discovery discovery = {module, sweep};
    listed_functions listed = {0};
    int result = 0;
    for (size_t i = 0; i < MARK_KINDS; i++) {
        discovery.marks[i] =
            i == MARK_START ? sweep->starts : calloc(discovery_bitmap_size(sweep), 1);
        if (!discovery.marks[i])
            result = fail_memory();
    }
    if (result == 0 && sweep->code.end) {
        result = unwind_list_functions(module, &listed);
        result = result ?: discovery_read_functions(&discovery, &listed);
        result = result ?: discovery_gather_leads(&discovery);
        result = result ?: discovery_follow_leads(&discovery);
        result = result ?: collect_functions(&discovery, &listed);
        result = result ?: collect_branches(&discovery);
    }
    for (size_t i = 0; i < MARK_KINDS; i++)
        if (i != MARK_START)
            free(discovery.marks[i]);
    for (size_t i = 0; i < LEAD_KINDS; i++)
        vec_finish(&discovery.leads[i]);
    vec_finish(&listed);
    return result;
}

static int fill(const struct module *module, struct sweep *sweep)
{
    sweep->code = span_of_code(module);
    if (!(sweep->starts = calloc(discovery_bitmap_size(sweep), 1)))
        return fail_memory();
    if (sweep_cache_read(module, sweep))
        return 0;
    int result = run_discovery(module, sweep);
    if (result == 0)
        sweep_cache_write(module, sweep);
    return result;
}

void sweep_destroy(struct sweep *sweep)
{
    if (!sweep)
        return;
    vec_finish(&sweep->functions);
    vec_finish(&sweep->branches);
    free(sweep->starts);
    free(sweep);
}

int sweep_get(const struct module *module, const struct sweep **sweep)
{
    struct module_private *private = module->private;
    int result = 0;
    pthread_mutex_lock(&private->lock);
    if (!private->sweep) {
        struct sweep *made = calloc(1, sizeof *made);
        result = made ? fill(module, made) : fail_memory();
        if (result < 0)
            sweep_destroy(made);
        else
        private->sweep = made;
    }
    *sweep = private->sweep;
    pthread_mutex_unlock(&private->lock);
    return result;
}
