/* Comparisons that no input passes on the present path, but one may on a path nearby. A decoder
 * that has a branch for digits and one for letters gives each character its own path, and the
 * fuzzer sees no progress in their mixtures. So this is a climb: solve the parts of the comparison
 * that can be, and give the bytes of another a character of some other class. Or flip a branch on
 * them, which makes a varint, a number or a UTF-8 sequence longer. */
#include <xxhash.h>

#include "solver/invert.h"
#include "solver/parts.h"
#include "solver/state.h"

enum {
    MAX_IDLE_ROUNDS = 150, /* that solve no more parts than before */
    MAX_DRAWS = 64,        /* for an input that still comes to the branch */
    MAX_PART_BYTES = 24,
    MAX_FLIPPED_DISTANCE = 256, /* in events, before the comparison */
    MAX_REPAIRS = 4,
    MAX_TIMEOUTS = 4,
    USUAL_PART_BYTES = 4, /* more have too many mixtures */
};

struct climb {
    struct edge_end site;
    uint64_t pass, draws, timeouts;
    bool wanted;
    byte_list best;
    size_t best_count;
    /* The offsets that one of its unsolved parts depends on. */
    uint32_t offsets[MAX_PART_BYTES];
    size_t offset_count;
};

static uint64_t draw(struct climb *climb)
{
    climb->draws++;
    return XXH3_64bits(&climb->draws, sizeof climb->draws);
}

static void list_offsets(const struct formula *formula, label_id label, struct climb *climb,
                         unsigned *budget)
{
    const struct label_node *node = &formula->nodes.items[label];
    if (!*budget || climb->offset_count == MAX_PART_BYTES)
        return;
    --*budget;
    bool is_new = node->op == LABEL_INPUT;
    for (size_t i = 0; i < climb->offset_count; i++)
        is_new &= climb->offsets[i] != node->detail;
    if (is_new)
        climb->offsets[climb->offset_count++] = node->detail;
    for (unsigned i = 0; i < label_operand_count(node->op); i++)
        list_offsets(formula, label_operand(node, i), climb, budget);
}

static bool changes_with(struct formula *formula, label_id part, label_id variable)
{
    for (unsigned bit = 0; bit < 8; bit++) {
        formula_reset(formula);
        formula->values.items[variable] ^= 1U << bit;
        formula_evaluate(formula);
        if (formula->values.items[part] != formula->nodes.items[part].value)
            return true;
    }
    return false;
}

/* A decoder shifts all that it has read through one register, but only the last few characters show
 * in each byte that it takes out. */
static void list_telling_offsets(struct formula *formula, label_id part, struct climb *climb)
{
    climb->offset_count = 0;
    vec_each (variable, &formula->variables)
        if (formula->nodes.items[*variable].op == LABEL_INPUT &&
            climb->offset_count < MAX_PART_BYTES && changes_with(formula, part, *variable))
            climb->offsets[climb->offset_count++] = formula->nodes.items[*variable].detail;
    if (!climb->offset_count)
        list_offsets(formula, part, climb, &(unsigned){FORMULA_MAX_NODES});
}

/* The formula's last demand. If few bytes show in it, they are tried beside the answer so far,
 * which is much quicker than to have Z3 prove that it cannot be met. */
static int solve_part(struct solver *solver, label_id part)
{
    struct formula *formula = &solver->formula;
    struct climb telling = {0};
    list_telling_offsets(formula, part, &telling);
    label_id bytes[INVERT_MAX_BYTES];
    size_t count = 0;
    formula_reset(formula);
    vec_each (variable, &formula->variables) {
        const struct label_node *node = &formula->nodes.items[*variable];
        if (node->op != LABEL_INPUT || node->detail >= solver->answer.count)
            continue;
        formula->values.items[*variable] = solver->answer.items[node->detail];
        for (size_t i = 0; i < telling.offset_count && count < INVERT_MAX_BYTES; i++)
            if (node->detail == telling.offsets[i])
                bytes[count++] = *variable;
    }
    if (formula_holds(formula))
        return OUTCOME_SOLVED;
    enum solvability outcome = OUTCOME_UNKNOWN;
    if (count && count == telling.offset_count)
        outcome = invert_last_demand(formula, bytes, count);
    return outcome != OUTCOME_UNKNOWN ? (int)outcome : query_solve_formula(solver, EFFORT_BRIEF);
}

/* Leaves the answer for as many parts as go together. Gives their number, and one of the others.
 * ERROR_LIMIT ends the climb. */
static int solve_parts(struct solver *solver, struct climb *climb, const struct parts *parts,
                       label_id *unsolved)
{
    struct formula *formula = &solver->formula;
    formula->demands.items[0] = (struct demand){0, UINT64_MAX, formula->demands.items[0].label};
    int solved = 0, result = bytes_copy(&solver->answer, &solver->input);
    for (size_t i = 0; i < parts->count && result >= 0; i++) {
        result = vec_push(&formula->demands, parts->items[i])
                     ?: solve_part(solver, parts->items[i].label);
        if (result == OUTCOME_TIMED_OUT && ++climb->timeouts == MAX_TIMEOUTS)
            return -ERROR_LIMIT;
        if (result == OUTCOME_SOLVED) {
            solved++;
            result = query_answer(solver, true);
        } else if (result > 0) {
            formula->demands.count--;
            *unsolved = *unsolved ?: parts->items[i].label;
        }
    }
    return result < 0 ? result : solved;
}

static size_t find_pass(const struct solver *solver, const struct climb *climb)
{
    uint64_t passes = 0;
    for (size_t event = 0; event < solver->path.trace.event_count; event++)
        if (event_is_branch_at(solver, event, climb->site.address) && passes++ == climb->pass)
            return event;
    return SIZE_MAX;
}

enum round {
    ROUND_IDLE,
    ROUND_BETTER,
    ROUND_DONE,
};

static int compare_parts(const void *left, const void *right)
{
    return COMPARE(((const struct demand *)left)->label, ((const struct demand *)right)->label);
}

/* On the labelled input. Gives an enum round, or an error. */
static int try_path(struct solver *solver, struct climb *climb)
{
    size_t event = find_pass(solver, climb);
    if (event == SIZE_MAX)
        return ROUND_IDLE;
    if (event_value(solver, event) == climb->wanted)
        return bytes_copy(&solver->answer, &solver->input) ?: ROUND_DONE;
    struct goal goal = goal_to_flip(solver, event);
    struct parts parts;
    int result = query_prepare(solver, &goal);
    if (result <= 0 || !parts_split(&solver->formula, &parts))
        return MIN(result, 0);
    /* A field that changes its length moves those after it. */
    qsort(parts.items, parts.count, sizeof *parts.items, compare_parts);
    label_id unsolved = 0;
    int solved = solve_parts(solver, climb, &parts, &unsolved);
    if (solved < 0 || !unsolved)
        return solved < 0 ? solved : ROUND_DONE;
    if ((size_t)solved < climb->best_count)
        return ROUND_IDLE;
    enum round round = (size_t)solved > climb->best_count ? ROUND_BETTER : ROUND_IDLE;
    struct climb next = *climb;
    next.best_count = solved;
    list_telling_offsets(&solver->formula, unsolved, &next);
    /* More bytes can make more values. */
    if (round == ROUND_IDLE && next.offset_count < climb->offset_count && draw(climb) % 16)
        return ROUND_IDLE;
    next.draws = climb->draws;
    *climb = next;
    return bytes_copy(&climb->best, &solver->answer) ?: (int)round;
}

static uint8_t draw_character(struct climb *climb)
{
    static const char classes[] = "0159ACFNZacfnz+/-_= ";
    uint64_t number = draw(climb);
    return number % 8 ? (uint8_t)classes[number / 8 % (sizeof classes - 1)]
                      : (uint8_t)(number >> 8);
}

/* Gives 1 if it has made and labelled an input that comes to the branch as often. */
static int stray(struct solver *solver, struct climb *climb)
{
    byte_list *input = &solver->input;
    for (int i = 0; i < MAX_DRAWS && solver_proceeds(solver); i++) {
        int result = bytes_copy(input, &climb->best);
        for (uint64_t changes = 1 + draw(climb) % 2; changes && result == 0; changes--) {
            uint32_t offset = climb->offsets[draw(climb) % climb->offset_count];
            if (offset < input->count)
                input->items[offset] = draw_character(climb);
        }
        struct judgement run;
        result =
            result
                ?: judge_peek(&solver->judge, input->items, input->count, solver->timeout_ms, &run);
        if (result < 0)
            return result;
        if (judge_count(run.run.edges, climb->site, false) +
                judge_count(run.run.edges, climb->site, true) >
            climb->pass)
            return input_label(solver, false);
    }
    return 0;
}

/* Gives 1 if the branch depends on a byte of the unsolved part, or on the one after it. */
static int bears_on_part(struct solver *solver, const struct climb *climb, size_t event)
{
    struct path *path = &solver->path;
    if (event_at(solver, event)->kind != LABEL_EVENT_BRANCH)
        return 0;
    int result = path_find_variables(path, event_at(solver, event)->label);
    vec_each (variable, &path->variables) {
        const struct label_node *node = &path->nodes.items[*variable];
        for (size_t i = 0; i < climb->offset_count && node->op == LABEL_INPUT; i++)
            result = result ?: node->detail - climb->offsets[i] <= 1;
    }
    return result;
}

/* The later a branch, the likelier it is chosen: the last one has ended the field. Gives 1 if it
 * has made and labelled an input. */
static int stray_by_flip(struct solver *solver, struct climb *climb)
{
    int result = bytes_copy(&solver->input, &climb->best) ?: input_label(solver, true);
    size_t end = result > 0 ? find_pass(solver, climb) : SIZE_MAX, chosen = SIZE_MAX;
    if (end == SIZE_MAX)
        return MIN(result, 0);
    for (size_t event = end; event-- > end - MIN(end, (size_t)MAX_FLIPPED_DISTANCE);) {
        result = bears_on_part(solver, climb, event);
        if (result < 0)
            return result;
        chosen = result ? event : chosen;
        if (result && draw(climb) % 4 == 0)
            break;
    }
    result = chosen == SIZE_MAX ? 0 : query_flip(solver, chosen);
    /* The other way may check further bytes, and give up at the first that is wrong. */
    for (int i = 0; i < MAX_REPAIRS && result > 0 && find_pass(solver, climb) == SIZE_MAX; i++) {
        size_t count = solver->path.trace.event_count;
        bool can_repair =
            count > chosen + 1 && event_at(solver, count - 1)->kind == LABEL_EVENT_BRANCH;
        result = can_repair ? query_flip(solver, count - 1) : 0;
    }
    return result;
}

static int climb_on(struct solver *solver, struct climb *climb)
{
    int round = try_path(solver, climb);
    for (int idle = 0; round >= 0 && round != ROUND_DONE; idle = round ? 0 : idle + 1) {
        if (idle == MAX_IDLE_ROUNDS || !climb->offset_count || !solver_proceeds(solver))
            return 0;
        int result = draw(climb) % 2 ? stray_by_flip(solver, climb) : stray(solver, climb);
        if (result < 0)
            return result;
        round = result ? try_path(solver, climb) : ROUND_IDLE;
    }
    return round < 0 ? round : 1;
}

int detour_applies(struct solver *solver, size_t event)
{
    struct goal goal = goal_to_flip(solver, event);
    struct parts parts;
    int result = query_prepare(solver, &goal);
    if (result <= 0 || solver->formula.demands.count == 1 || !parts_split(&solver->formula, &parts))
        return MIN(result, 0);
    return solver->formula.variables.count <= parts.count * USUAL_PART_BYTES;
}

int detour_take(struct solver *solver, size_t event)
{
    struct climb climb = {input_site(solver, event), event_pass(solver, event),
                          .wanted = !event_value(solver, event)};
    byte_list start = {0};
    int result = bytes_copy(&start, &solver->input) ?: climb_on(solver, &climb);
    result = result == -ERROR_LIMIT ? 0 : result;
    /* The caller goes on with the path that it had. */
    int restored = bytes_copy(&solver->input, &start) ?: input_label(solver, false);
    vec_finish(&start);
    vec_finish(&climb.best);
    if (restored <= 0 || find_pass(solver, &climb) != event) {
        solver->path.trace.event_count = 0;
        return MIN(restored, 0);
    }
    return result;
}
