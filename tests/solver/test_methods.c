/* The cheap methods and Z3 on random formulas, judged by evaluating their answers. */
#include <signal.h>
#include <sys/wait.h>
#include <xxhash.h>

#include "solver/invert.h"
#include "solver/smt.h"
#include "tests/support/support.h"

enum {
    PATIENT_MS = 600000,
    TABLE_SIZE = 256,
};

static uint64_t draw(void)
{
    static uint64_t draws;
    draws++;
    return XXH3_64bits(&draws, sizeof draws);
}

static label_id add(struct formula *formula, struct label_node node)
{
    int label = formula_add(formula, node);
    assert_ok(label);
    return label;
}

static label_id constant(struct formula *formula, uint64_t value, uint8_t width)
{
    return add(formula, (struct label_node){value & label_mask(width), .width = width});
}

static label_id binary(struct formula *formula, enum label_op op, label_id first, label_id second)
{
    bool is_test = (op >= LABEL_EQUAL && op <= LABEL_LESS) ||
                   (op >= LABEL_FLOAT_EQUAL && op <= LABEL_FLOAT_UNORDERED);
    uint8_t width = is_test ? 1 : formula->nodes.items[first].width;
    return add(formula, (struct label_node){0, first, second, .op = op, width});
}

static label_id field(struct formula *formula, unsigned size)
{
    label_id value = 0;
    for (unsigned i = 1; i <= size; i++) {
        struct label_node byte = {(uint8_t)draw(), .detail = formula->variables.count, LABEL_INPUT,
                                  8};
        label_id high = add(formula, byte);
        value = value ? add(formula, (struct label_node){0, high, value, .op = LABEL_CONCAT, 8 * i})
                      : high;
    }
    return value;
}

/* Demands the value that it has for other variables, so that there is a solution. */
static void demand_possible(struct formula *formula, label_id label)
{
    vec_each (variable, &formula->variables)
        formula->values.items[*variable] = (uint8_t)draw();
    formula_evaluate(formula);
    uint64_t value = formula->values.items[label];
    assert_ok(vec_push(&formula->demands, (struct demand){value, value, label}));
}

static label_id any_operation(struct formula *formula, enum label_op op)
{
    label_id first = field(formula, op >= LABEL_FLOAT_ADD ? 4 : 2), second = field(formula, 2);
    switch (op) {
    case LABEL_EXTRACT:
        return add(formula, (struct label_node){0, first, .detail = 3, op, 7});
    case LABEL_ZERO_EXTEND:
    case LABEL_SIGN_EXTEND:
    case LABEL_FLOAT_CONVERT:
    case LABEL_FLOAT_TO_SIGNED:
    case LABEL_FLOAT_FROM_SIGNED:
        return add(formula, (struct label_node){0, first, .op = op, 64});
    case LABEL_CONCAT:
        return add(formula, (struct label_node){0, first, second, .op = op, 32});
    case LABEL_SELECT:
        return add(formula, (struct label_node){0, binary(formula, LABEL_LESS, first, second),
                                                first, second, .op = op, 16});
    case LABEL_LOOKUP:
        first =
            add(formula, (struct label_node){0, field(formula, 1), .op = LABEL_ZERO_EXTEND, 64});
        return add(formula, (struct label_node){0, first, .third = TABLE_SIZE - 9, .op = op, 8});
    case LABEL_SHIFT_LEFT ... LABEL_SHIFT_RIGHT_SIGNED:
        return binary(formula, op, first,
                      binary(formula, LABEL_AND, second, constant(formula, 31, 16)));
    case LABEL_FLOAT_ADD ... LABEL_FLOAT_UNORDERED:
        return binary(formula, op, first, field(formula, 4));
    default:
        return binary(formula, op, first, second);
    }
}

static void require_z3(const struct smt *smt)
{
    if (smt->is_missing)
        cr_skip_test("this build has no Z3");
}

/* With every variable pinned, Z3 must find the evaluator's value possible, and no other. */
Test(methods, z3_and_the_evaluator_agree_on_every_operation)
{
    uint8_t table[TABLE_SIZE];
    for (size_t i = 0; i < sizeof table; i++)
        table[i] = draw();
    struct smt smt = {0};
    struct formula formula = {.tables = table, sizeof table};
    for (enum label_op op = LABEL_ADD; op < LABEL_OP_COUNT; op++) {
        for (int round = 0; round < 6; round++) {
            formula_clear(&formula);
            label_id result = any_operation(&formula, op);
            demand_possible(&formula, result);
            struct demand *goal = formula.demands.items;
            double real = label_to_real(goal->low, formula.nodes.items[result].width);
            if (op >= LABEL_FLOAT_ADD && real != real)
                continue; /* its bits are not specified */
            goal->low = goal->high ^= round % 2;
            vec_each (variable, &formula.variables) {
                uint64_t value = formula.values.items[*variable];
                assert_ok(vec_push(&formula.demands, (struct demand){value, value, *variable}));
            }
            int outcome = smt_solve(&smt, &formula, PATIENT_MS);
            require_z3(&smt);
            cr_expect_eq(outcome, round % 2 ? OUTCOME_IMPOSSIBLE : OUTCOME_SOLVED, "operation %d",
                         op);
            cr_expect(round % 2 || formula_holds(&formula), "operation %d", op);
        }
    }
    smt_finish(&smt);
    formula_finish(&formula);
}

Test(methods, a_chain_of_invertible_steps_needs_no_z3)
{
    static const enum label_op steps[] = {LABEL_ADD, LABEL_SUBTRACT, LABEL_XOR, LABEL_MULTIPLY};
    struct formula formula = {0};
    for (int round = 0; round < 500; round++) {
        formula_clear(&formula);
        unsigned size = 1 + draw() % 8;
        label_id value = field(&formula, size);
        for (int i = 0; i < 6; i++)
            value = binary(&formula, steps[draw() % COUNT_OF(steps)], value,
                           constant(&formula, draw() | 1, 8 * size));
        demand_possible(&formula, value);
        cr_assert_eq(invert_by_propagation(&formula), OUTCOME_SOLVED, "round %d", round);
        cr_assert(formula_holds(&formula));
    }
    formula_finish(&formula);
}

Test(methods, trying_every_byte_proves_that_none_will_do)
{
    struct formula formula = {0};
    label_id byte = field(&formula, 1), square = binary(&formula, LABEL_MULTIPLY, byte, byte);
    assert_ok(vec_push(&formula.demands, (struct demand){2, 3, square}));
    cr_expect_eq(invert_by_trial(&formula), OUTCOME_IMPOSSIBLE);
    formula.demands.items[0].high = 4;
    cr_expect_eq(invert_by_trial(&formula), OUTCOME_SOLVED);
    cr_expect_eq(formula.values.items[square], 4);
    formula_finish(&formula);
}

Test(methods, a_z3_that_hangs_or_dies_costs_one_query)
{
    struct smt smt = {0};
    struct formula formula = {0};
    demand_possible(&formula, field(&formula, 4));
    int outcome = smt_solve(&smt, &formula, PATIENT_MS);
    require_z3(&smt);
    cr_assert_eq(outcome, OUTCOME_SOLVED);
    for (int dies = 0; dies < 2; dies++) {
        kill(smt.pid, dies ? SIGKILL : SIGSTOP);
        waitid(P_PID, smt.pid, &(siginfo_t){0}, WEXITED | WSTOPPED | WNOWAIT);
        cr_expect_eq(smt_solve(&smt, &formula, dies ? PATIENT_MS : 1), OUTCOME_TIMED_OUT);
        cr_expect_eq(smt_solve(&smt, &formula, PATIENT_MS), OUTCOME_SOLVED);
    }
    smt_finish(&smt);
    formula_finish(&formula);
}
