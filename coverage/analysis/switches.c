/* Finds where each switch statement can go. */
#include "coverage/analysis/steps.h"
#include "image/code.h"

enum {
    MAX_PATH = 4096,     /* instructions searched for the address of a jump table */
    MAX_BIAS_STEPS = 16, /* from the bounds check back to where the first case is subtracted */
    MAX_CASES = 65536,
};

/* A search through one function, which gives each block a path from the entry. The address of a
 * table may be loaded anywhere on it. */
struct walk {
    struct module_analysis *module;
    const struct function *function;
    struct table came_from; /* by a block's address: the block before it, or 0 */
    VEC(const struct block *) queue;
    VEC(struct insn_step) path, steps; /* backwards from the jump; of one block, forwards */
};

static const struct block *block_before(const struct walk *walk, const struct block *block)
{
    return (const struct block *)(uintptr_t)*table_find(&walk->came_from, (uintptr_t)block, 0);
}

static int visit(struct walk *walk, uint64_t offset, const struct block *from)
{
    const struct block *block =
        function_holds(walk->function, offset) ? analysis_block_at(walk->module, offset) : NULL;
    if (!block || table_find(&walk->came_from, (uintptr_t)block, 0))
        return 0;
    return table_set(&walk->came_from, (uintptr_t)block, 0, (uintptr_t)from)
               ?: vec_push(&walk->queue, block);
}

static int trace_path(struct walk *walk, const struct block *block)
{
    const struct module *module = walk->module->module;
    int result = 0;
    for (walk->path.count = 0; block && walk->path.count < MAX_PATH && result == 0;
         block = block_before(walk, block)) {
        struct insn insn;
        size_t available;
        walk->steps.count = 0;
        for (uint64_t at = block->start;
             at < block->end && result == 0 && code_decode(module, at, &insn); at += insn.size)
            result =
                vec_push(&walk->steps, (struct insn_step){module_bytes_at(module, at, &available),
                                                          module->link_base + at, insn.size});
        while (walk->steps.count && result == 0)
            result = vec_push(&walk->path, walk->steps.items[--walk->steps.count]);
    }
    return result;
}

static void decode_step(const struct walk *walk, size_t index, struct instruction *op,
                        struct operands *operands)
{
    uint64_t offset = walk->path.items[index].address - walk->module->module->link_base;
    analysis_decode(walk->module, offset, op, operands);
}

/* The index of the comparison that checks the bounds, or the length of the path. */
static size_t find_bounds_check(const struct walk *walk)
{
    bool has_branched = false;
    size_t index = 0;
    for (; index < walk->path.count; index++) {
        struct instruction op;
        decode_step(walk, index, &op, NULL);
        if (has_branched && op.form.flags_written)
            break;
        has_branched |= op.insn.class == INSN_CONDITIONAL;
    }
    return index;
}

/* The value of the table's first case: what was subtracted from the register that is checked. */
static int64_t find_first_value(const struct walk *walk)
{
    size_t check = find_bounds_check(walk);
    if (check == walk->path.count)
        return 0;
    struct instruction op;
    struct operands operands;
    decode_step(walk, check, &op, &operands);
    uint8_t index = operand_term(operands.items[0]);
    size_t end = MIN(walk->path.count, check + MAX_BIAS_STEPS);
    for (size_t i = check + 1; i < end && index < REGISTER_COUNT; i++) {
        decode_step(walk, i, &op, &operands);
        if (op.insn.class == INSN_CALL || op.insn.class == INSN_INDIRECT_CALL)
            break;
        if (!(operands.written >> index & 1) || operands.calculation == CALCULATION_EXTEND)
            continue;
        struct operand sum = operands.result, amount = operands.items[1];
        if (operands.calculation == CALCULATION_SUBTRACT && amount.kind == OPERAND_CONSTANT)
            return (uint32_t)amount.constant;
        if (operands.calculation == CALCULATION_DECREMENT)
            return 1;
        if (operands.calculation == CALCULATION_INCREMENT)
            return -1;
        if (sum.kind != OPERAND_SUM || sum.index != OPERAND_ABSENT)
            break;
        if (sum.constant)
            return -(int64_t)(int32_t)sum.constant;
        index = sum.base;
    }
    return 0;
}

/* The way of the bounds check that does not lead to the jump. */
static uint32_t find_default(const struct walk *walk, const struct block *block)
{
    for (const struct block *before; (before = block_before(walk, block)); block = before)
        if (before->class == INSN_CONDITIONAL)
            return before->target == block->start ? before->end : before->target;
    return PROFILE_NONE;
}

static int compare_cases(const void *left, const void *right)
{
    const struct switch_case *a = left, *b = right;
    return COMPARE(a->target, b->target) ?: COMPARE(a->value, b->value);
}

static bool has_case(const struct module_analysis *module, struct range cases, uint64_t target)
{
    for (size_t i = cases.start; i < cases.end; i++)
        if (module->cases.items[i].target == target)
            return true;
    return false;
}

/* A run that went elsewhere shows that the table or its size was misread. */
static bool fits_the_runs(const struct module_analysis *module, const struct switch_jump *jump)
{
    const struct profile_module *counts = module->counts;
    for (size_t i = profile_edges_from(counts, jump->offset);
         i < counts->edges.count && counts->edges.items[i].from == jump->offset; i++)
        if (!has_case(module, jump->cases, counts->edges.items[i].to))
            return false;
    return true;
}

static int read_table(struct walk *walk, const struct block *block)
{
    struct module_analysis *module = walk->module;
    struct jump_table table;
    int result = trace_path(walk, block);
    if (result < 0 ||
        !insn_find_jump_table(module->module->isa, walk->path.items, walk->path.count,
                              module->module->got, &table) ||
        table.count > MAX_CASES)
        return result;
    size_t first = module->cases.count;
    struct switch_jump jump = {
        block->last, find_default(walk, block), {first, first + table.count}, true};
    int64_t value = find_first_value(walk);
    uint64_t target;
    for (size_t i = 0;
         i < table.count && result == 0 && code_read_arm(module->module, &table, i, &target); i++)
        result = vec_push(&module->cases, (struct switch_case){target, value++});
    if (module->cases.count < jump.cases.end || !fits_the_runs(module, &jump)) {
        module->cases.count = first;
        return result;
    }
    qsort(module->cases.items + first, table.count, sizeof *module->cases.items, compare_cases);
    for (size_t i = first; i < jump.cases.end && result == 0; i++)
        result = visit(walk, module->cases.items[i].target, block);
    return result ?: vec_push(&module->switches, jump);
}

static int follow(struct walk *walk, const struct block *block)
{
    if (block->class == INSN_INDIRECT_JUMP)
        return read_table(walk, block);
    int result = block->class == INSN_CALL ? 0 : visit(walk, block->target, block);
    return result < 0 || !block->falls_into ? result : visit(walk, block->end, block);
}

static bool jumps_indirectly(const struct module_analysis *module, const struct function *function)
{
    function_each_block (block, module, function)
        if (block->class == INSN_INDIRECT_JUMP)
            return true;
    return false;
}

static int walk_function(struct module_analysis *module, const struct function *function)
{
    struct walk walk = {module, function};
    size_t next = 0;
    int result = 0;
    /* A block that the entry does not lead to, such as a landing pad, starts a path of its own. */
    function_each_block (block, module, function) {
        result = result ?: visit(&walk, block->start, NULL);
        while (next < walk.queue.count && result == 0)
            result = follow(&walk, walk.queue.items[next++]);
    }
    table_finish(&walk.came_from);
    vec_finish(&walk.queue);
    vec_finish(&walk.path);
    vec_finish(&walk.steps);
    return result;
}

static int compare_switches(const void *left, const void *right)
{
    const struct switch_jump *a = left, *b = right;
    return COMPARE(a->offset, b->offset);
}

int switches_read(struct module_analysis *module)
{
    int result = 0;
    vec_each (function, &module->functions)
        if (jumps_indirectly(module, function))
            result = result ?: walk_function(module, function);
    vec_sort(&module->switches, compare_switches);
    return result;
}

/* Adds a case for each block that neither the entry, a direct branch nor a known table leads to. */
static int add_orphans(struct module_analysis *module, const struct function *function)
{
    struct table targets = {0};
    int result = table_set(&targets, function->offsets.start, 0, true);
    function_each_block (block, module, function) {
        result = result ?: table_set(&targets, block->target, 0, true);
        if (block->falls_into)
            result = result ?: table_set(&targets, block->end, 0, true);
        const struct switch_jump *jump = analysis_switch_of(module, block);
        struct range cases = jump ? jump->cases : (struct range){0};
        for (size_t i = cases.start; i < cases.end; i++)
            result = result ?: table_set(&targets, module->cases.items[i].target, 0, true);
    }
    function_each_block (block, module, function)
        if (!table_find(&targets, block->start, 0))
            result = result ?: vec_push(&module->cases, (struct switch_case){block->start});
    table_finish(&targets);
    return result;
}

/* A jump that has run, and always left its function, is a tail call. */
static bool may_be_switch(const struct module_analysis *module, const struct function *function,
                          const struct block *block)
{
    if (block->class != INSN_INDIRECT_JUMP || analysis_switch_of(module, block))
        return false;
    const struct profile_module *counts = module->counts;
    for (size_t i = profile_edges_from(counts, block->last);
         i < counts->edges.count && counts->edges.items[i].from == block->last; i++)
        if (function_holds(function, counts->edges.items[i].to))
            return true;
    return !block->count;
}

int switches_guess(struct module_analysis *module)
{
    VEC(struct switch_jump) guessed = {0};
    int result = 0;
    vec_each (function, &module->functions) {
        if (!function->ratios[METRIC_FUNCTIONS].covered || !jumps_indirectly(module, function))
            continue;
        struct range cases = {module->cases.count};
        result = result ?: add_orphans(module, function);
        cases.end = module->cases.count;
        function_each_block (block, module, function)
            if (cases.start < cases.end && result == 0 && may_be_switch(module, function, block))
                result = vec_push(&guessed, (struct switch_jump){block->last, PROFILE_NONE, cases});
    }
    vec_each (jump, &guessed)
        result = result ?: vec_push(&module->switches, *jump);
    vec_sort(&module->switches, compare_switches);
    vec_finish(&guessed);
    return result;
}
