/* Two rules fill the gaps between decisions. A call returns, unless its callee cannot, or the next
 * branch did not run so often. And a branch that ran more often than its function's own edges lead
 * to it was reached from the function's start, whoever made the call. */
#include "coverage/profile/infer.h"

#include "base/error.h"
#include "image/code.h"
#include "image/sweep.h"

#define NOWHERE UINT64_MAX

enum {
    MAX_STEPS = 1 << 14, /* instructions followed from one edge */
    MAX_DEPTH = 16,      /* of calls to functions without a branch */
};

/* What is known of an offset: the second half of a key in `notes`. */
enum note {
    NOTE_OBSERVED,    /* how often the decision there ran */
    NOTE_REACHED,     /* how often the walks came to it */
    NOTE_EXPLAINED,   /* the difference between those has been entered */
    NOTE_CALLED,      /* known entries to a function whose branch tells all its entries */
    NOTE_NEXT_BRANCH, /* cached */
    NOTE_CAN_RETURN,  /* cached */
};

struct inference {
    struct propagation *propagation;
    const struct sweep *sweep;
    struct table notes;
    size_t steps;
    int result;
};

static uint64_t get_note(const struct inference *inference, uint64_t offset, enum note note)
{
    const uint64_t *value = table_find(&inference->notes, offset, note);
    return value ? *value : 0;
}

static uint64_t add_note(struct inference *inference, uint64_t offset, enum note note,
                         uint64_t amount)
{
    uint64_t *value = table_insert(&inference->notes, offset, note);
    if (value)
        *value += amount;
    else
        inference->result = -ERROR_MEMORY;
    return amount;
}

static void enter(struct inference *inference, uint64_t offset, uint64_t count)
{
    inference->result =
        inference->result ?: propagation_enter(inference->propagation, offset, count);
}

static bool decode(const struct inference *inference, uint64_t offset, struct insn *insn)
{
    return range_list_holds(&inference->propagation->scope, offset) &&
           code_decode(inference->propagation->module, offset, insn);
}

static bool starts_function(const struct inference *inference, uint64_t offset)
{
    const struct range *function = sweep_function_at(inference->sweep, offset);
    return function && function->start == offset;
}

static bool has_way_out(const struct inference *inference, struct range function)
{
    struct insn insn;
    for (uint64_t offset = function.start; offset < function.end; offset += insn.size) {
        if (!decode(inference, offset, &insn))
            return true;
        bool jumps = insn.class == INSN_JUMP || insn.class == INSN_CONDITIONAL;
        if (insn.class == INSN_RETURN || insn.class == INSN_INDIRECT_JUMP ||
            (jumps && !range_holds(function, insn.target)))
            return true;
    }
    return false;
}

static bool can_return(struct inference *inference, uint64_t offset, const struct insn *call)
{
    const struct range *caller = sweep_function_at(inference->sweep, offset);
    if (caller && offset + call->size >= caller->end)
        return false;
    if (call->class != INSN_CALL)
        return true;
    const uint64_t *known = table_find(&inference->notes, call->target, NOTE_CAN_RETURN);
    if (known)
        return *known;
    const struct range *callee = sweep_function_at(inference->sweep, call->target);
    return add_note(inference, call->target, NOTE_CAN_RETURN,
                    !code_callee_exits(inference->propagation->module, call->target) &&
                        (!callee || has_way_out(inference, *callee)));
}

/* Where the function goes on after an instruction that decides nothing, or NOWHERE. */
static uint64_t step(struct inference *inference, uint64_t offset, const struct insn *insn)
{
    switch (insn->class) {
    case INSN_OTHER:
    case INSN_FAR:
        return offset + insn->size;
    case INSN_JUMP:
        return starts_function(inference, insn->target) ? NOWHERE : insn->target;
    case INSN_CALL:
    case INSN_INDIRECT_CALL:
        return can_return(inference, offset, insn) ? offset + insn->size : NOWHERE;
    default:
        return NOWHERE;
    }
}

/* Follows the function from `offset`, and gives `goal`, an earlier branch, or NOWHERE. */
static uint64_t follow(struct inference *inference, uint64_t offset, uint64_t goal)
{
    struct insn insn;
    for (size_t i = 0; i < MAX_STEPS && decode(inference, offset, &insn); i++) {
        if (offset == goal || insn.class == INSN_CONDITIONAL)
            return offset;
        offset = step(inference, offset, &insn);
    }
    return NOWHERE;
}

static uint64_t next_branch(struct inference *inference, uint64_t offset)
{
    const uint64_t *known = table_find(&inference->notes, offset, NOTE_NEXT_BRANCH);
    return known
               ? *known
               : add_note(inference, offset, NOTE_NEXT_BRANCH, follow(inference, offset, NOWHERE));
}

static bool is_first_branch(struct inference *inference, uint64_t offset)
{
    const struct range *function = sweep_function_at(inference->sweep, offset);
    return function && next_branch(inference, function->start) == offset;
}

/* How many of `count` calls can have returned to `offset`, to judge by the branch that follows. */
static uint64_t limit_returns(struct inference *inference, uint64_t offset, uint64_t count,
                              bool is_from_start)
{
    uint64_t branch = next_branch(inference, offset);
    if (branch == NOWHERE)
        return count;
    uint64_t room = get_note(inference, branch, NOTE_OBSERVED);
    /* At least once, a function came to its first branch from its start. */
    room -= room && !is_from_start && is_first_branch(inference, branch);
    return MIN(count, room);
}

static void walk(struct inference *inference, uint64_t offset, uint64_t count, unsigned depth);

static void walk_into(struct inference *inference, uint64_t offset, uint64_t count, unsigned depth)
{
    if (starts_function(inference, offset) && next_branch(inference, offset) != NOWHERE)
        add_note(inference, offset, NOTE_CALLED, count);
    else if (depth < MAX_DEPTH)
        walk(inference, offset, count, depth + 1);
}

/* Enters the returns that follow `offset`, up to the function's next branch. */
static void walk(struct inference *inference, uint64_t offset, uint64_t count, unsigned depth)
{
    struct insn insn;
    uint64_t loop_head = NOWHERE;
    bool is_from_start = starts_function(inference, offset);
    while (count && inference->steps++ < MAX_STEPS && decode(inference, offset, &insn)) {
        uint64_t next = step(inference, offset, &insn);
        if (table_find(&inference->notes, offset, NOTE_OBSERVED))
            add_note(inference, offset, NOTE_REACHED, count);
        if (insn.class == INSN_CALL || (insn.class == INSN_JUMP && next == NOWHERE))
            walk_into(inference, insn.target, count, depth);
        if (next != NOWHERE && (insn.class == INSN_CALL || insn.class == INSN_INDIRECT_CALL)) {
            count = limit_returns(inference, next, count, is_from_start);
            enter(inference, next, count);
        }
        if (next == loop_head)
            return;
        if (next <= offset)
            loop_head = next;
        offset = next;
    }
}

/* Entries that a branch proves, kept until every call that may explain them is known. */
typedef VEC(struct infer_end) proven_list;

static void explain(struct inference *inference, const struct infer_end *decision,
                    proven_list *proven)
{
    uint64_t observed = get_note(inference, decision->offset, NOTE_OBSERVED);
    uint64_t reached = get_note(inference, decision->offset, NOTE_REACHED);
    if (is_first_branch(inference, decision->offset))
        reached = MIN(reached, observed - 1);
    if (observed <= reached || table_find(&inference->notes, decision->offset, NOTE_EXPLAINED))
        return;
    struct infer_end entry = {decision->offset, decision->kind, observed - reached};
    const struct range *function = sweep_function_at(inference->sweep, decision->offset);
    if (function && follow(inference, function->start, decision->offset) == decision->offset)
        entry.offset = function->start;
    inference->steps = 0;
    walk(inference, entry.offset, entry.count, 0);
    add_note(inference, decision->offset, NOTE_EXPLAINED, true);
    inference->result = inference->result ?: vec_push(proven, entry);
}

int infer_entries(struct propagation *propagation, const infer_end_list *sources,
                  const infer_end_list *targets)
{
    if (!sources->count && !targets->count)
        return 0;
    struct inference inference = {propagation};
    int result = sweep_get(propagation->module, &inference.sweep);
    if (result < 0)
        return result;
    vec_each (source, sources)
        add_note(&inference, source->offset, NOTE_OBSERVED, source->count);
    vec_each (target, targets) {
        enter(&inference, target->offset, target->count);
        inference.steps = 0;
        walk_into(&inference, target->offset, target->count, 0);
    }
    /* Branches first: an indirect one is not always seen, as its target may be out of scope. */
    proven_list proven = {0};
    for (int indirect = 0; indirect < 2; indirect++)
        vec_each (source, sources)
            if ((source->kind == EDGE_INDIRECT) == indirect)
                explain(&inference, source, &proven);
    vec_each (entry, &proven) {
        uint64_t called = MIN(entry->count, get_note(&inference, entry->offset, NOTE_CALLED));
        add_note(&inference, entry->offset, NOTE_CALLED, -called);
        enter(&inference, entry->offset, entry->count - called);
    }
    vec_finish(&proven);
    table_finish(&inference.notes);
    return inference.result;
}
