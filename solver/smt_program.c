/* hwcov-smt: answers the requests of smt.c with Z3, on the socket that is its standard input. */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>
#include <z3.h>

#include "solver/smt.h"

enum {
    MOST_EASY_NODES = 150,
    QUERIES_PER_CONTEXT = 256, /* which keeps every term until it is deleted */
};

struct query {
    Z3_context z3;
    struct smt_request sizes;
    struct label_node *nodes;
    struct demand *demands;
    uint8_t *tables;
    Z3_ast *terms;
};

typedef Z3_ast (*binary_maker)(Z3_context, Z3_ast, Z3_ast);
typedef Z3_ast (*rounding_maker)(Z3_context, Z3_ast, Z3_ast, Z3_ast);

static const binary_maker binary_makers[LABEL_OP_COUNT] = {
    [LABEL_ADD] = Z3_mk_bvadd,
    [LABEL_SUBTRACT] = Z3_mk_bvsub,
    [LABEL_MULTIPLY] = Z3_mk_bvmul,
    [LABEL_DIVIDE] = Z3_mk_bvudiv,
    [LABEL_DIVIDE_SIGNED] = Z3_mk_bvsdiv,
    [LABEL_REMAINDER] = Z3_mk_bvurem,
    [LABEL_REMAINDER_SIGNED] = Z3_mk_bvsrem,
    [LABEL_AND] = Z3_mk_bvand,
    [LABEL_OR] = Z3_mk_bvor,
    [LABEL_XOR] = Z3_mk_bvxor,
    [LABEL_SHIFT_LEFT] = Z3_mk_bvshl,
    [LABEL_SHIFT_RIGHT] = Z3_mk_bvlshr,
    [LABEL_SHIFT_RIGHT_SIGNED] = Z3_mk_bvashr,
    [LABEL_CONCAT] = Z3_mk_concat,
    [LABEL_EQUAL] = Z3_mk_eq,
    [LABEL_BELOW] = Z3_mk_bvult,
    [LABEL_LESS] = Z3_mk_bvslt,
    [LABEL_FLOAT_EQUAL] = Z3_mk_fpa_eq,
    [LABEL_FLOAT_LESS] = Z3_mk_fpa_lt,
};

static const rounding_maker rounding_makers[LABEL_OP_COUNT] = {
    [LABEL_FLOAT_ADD] = Z3_mk_fpa_add,
    [LABEL_FLOAT_SUBTRACT] = Z3_mk_fpa_sub,
    [LABEL_FLOAT_MULTIPLY] = Z3_mk_fpa_mul,
    [LABEL_FLOAT_DIVIDE] = Z3_mk_fpa_div,
};

static Z3_ast number(Z3_context z3, uint64_t value, unsigned width)
{
    return Z3_mk_unsigned_int64(z3, value, Z3_mk_bv_sort(z3, width));
}

static Z3_ast as_bit(Z3_context z3, Z3_ast truth)
{
    return Z3_mk_ite(z3, truth, number(z3, 1, 1), number(z3, 0, 1));
}

static Z3_sort float_sort(Z3_context z3, unsigned width)
{
    return width == 64 ? Z3_mk_fpa_sort_64(z3) : Z3_mk_fpa_sort_32(z3);
}

static Z3_ast as_float(const struct query *query, label_id label)
{
    return Z3_mk_fpa_to_fp_bv(query->z3, query->terms[label],
                              float_sort(query->z3, query->nodes[label].width));
}

static Z3_ast truncate_float(Z3_context z3, Z3_ast real, unsigned from, unsigned width)
{
    uint64_t least = UINT64_C(1) << (width - 1);
    Z3_ast limit = Z3_mk_fpa_numeral_double(z3, (double)least, float_sort(z3, from));
    return Z3_mk_ite(z3, Z3_mk_fpa_lt(z3, Z3_mk_fpa_abs(z3, real), limit),
                     Z3_mk_fpa_to_sbv(z3, Z3_mk_fpa_rtz(z3), real, width),
                     number(z3, least, width));
}

static Z3_ast make_float(const struct query *query, const struct label_node *node)
{
    Z3_context z3 = query->z3;
    Z3_ast nearest = Z3_mk_fpa_rne(z3);
    if (node->op == LABEL_FLOAT_FROM_SIGNED)
        return Z3_mk_fpa_to_ieee_bv(z3,
                                    Z3_mk_fpa_to_fp_signed(z3, nearest, query->terms[node->first],
                                                           float_sort(z3, node->width)));
    Z3_ast a = as_float(query, node->first);
    switch (node->op) {
    case LABEL_FLOAT_TO_SIGNED:
        return truncate_float(z3, a, query->nodes[node->first].width, node->width);
    case LABEL_FLOAT_CONVERT:
        return Z3_mk_fpa_to_ieee_bv(
            z3, Z3_mk_fpa_to_fp_float(z3, nearest, a, float_sort(z3, node->width)));
    case LABEL_FLOAT_ROOT:
        return Z3_mk_fpa_to_ieee_bv(z3, Z3_mk_fpa_sqrt(z3, nearest, a));
    case LABEL_FLOAT_UNORDERED:
        return Z3_mk_bvor(z3, as_bit(z3, Z3_mk_fpa_is_nan(z3, a)),
                          as_bit(z3, Z3_mk_fpa_is_nan(z3, as_float(query, node->second))));
    case LABEL_FLOAT_EQUAL:
    case LABEL_FLOAT_LESS:
        return as_bit(z3, binary_makers[node->op](z3, a, as_float(query, node->second)));
    default:
        return Z3_mk_fpa_to_ieee_bv(
            z3, rounding_makers[node->op](z3, nearest, a, as_float(query, node->second)));
    }
}

/* A decision tree on the bits of the offset, for the entries from `start` that differ only below
 * `bit`. Equal terms are one in Z3, so runs of equal entries fold. */
static Z3_ast make_entries(const struct query *query, const struct label_node *node, uint64_t start,
                           unsigned bit)
{
    Z3_context z3 = query->z3;
    uint64_t size = node->width / 8, entry = 0;
    if (start + size > node->third)
        return number(z3, 0, node->width);
    /* Offsets are taken to be as aligned as the run's was. */
    uint64_t aligned = size | query->nodes[node->first].value;
    if (bit <= (unsigned)__builtin_ctzll(aligned)) {
        memcpy(&entry, query->tables + node->detail + start, size);
        return number(z3, entry, node->width);
    }
    Z3_ast clear = make_entries(query, node, start, bit - 1);
    Z3_ast set = make_entries(query, node, start | UINT64_C(1) << (bit - 1), bit - 1);
    Z3_ast tested = Z3_mk_extract(z3, bit - 1, bit - 1, query->terms[node->first]);
    return set == clear ? set : Z3_mk_ite(z3, Z3_mk_eq(z3, tested, number(z3, 1, 1)), set, clear);
}

static Z3_ast make_lookup(const struct query *query, const struct label_node *node)
{
    Z3_context z3 = query->z3;
    Z3_ast is_inside = Z3_mk_bvult(z3, query->terms[node->first], number(z3, node->third, 64));
    return Z3_mk_ite(z3, is_inside, make_entries(query, node, 0, 32), number(z3, 0, node->width));
}

static Z3_ast make_high_product(const struct query *query, const struct label_node *node)
{
    Z3_context z3 = query->z3;
    Z3_ast (*extend)(Z3_context, unsigned, Z3_ast) =
        node->op == LABEL_MULTIPLY_HIGH ? Z3_mk_zero_ext : Z3_mk_sign_ext;
    Z3_ast product = Z3_mk_bvmul(z3, extend(z3, node->width, query->terms[node->first]),
                                 extend(z3, node->width, query->terms[node->second]));
    return Z3_mk_extract(z3, 2 * node->width - 1, node->width, product);
}

static Z3_ast make_term(const struct query *query, label_id label)
{
    Z3_context z3 = query->z3;
    const struct label_node *node = &query->nodes[label];
    if (label_is_variable(node))
        return Z3_mk_const(z3, Z3_mk_int_symbol(z3, (int)label), Z3_mk_bv_sort(z3, node->width));
    if (node->op >= LABEL_FLOAT_ADD)
        return make_float(query, node);
    Z3_ast first = query->terms[node->first];
    switch (node->op) {
    case LABEL_CONSTANT:
        return number(z3, node->value, node->width);
    case LABEL_MULTIPLY_HIGH:
    case LABEL_MULTIPLY_HIGH_SIGNED:
        return make_high_product(query, node);
    case LABEL_EQUAL ... LABEL_LESS:
        return as_bit(z3, binary_makers[node->op](z3, first, query->terms[node->second]));
    case LABEL_EXTRACT:
        return Z3_mk_extract(z3, node->detail + node->width - 1, node->detail, first);
    case LABEL_ZERO_EXTEND:
        return Z3_mk_zero_ext(z3, node->width - query->nodes[node->first].width, first);
    case LABEL_SIGN_EXTEND:
        return Z3_mk_sign_ext(z3, node->width - query->nodes[node->first].width, first);
    case LABEL_SELECT:
        return Z3_mk_ite(z3, Z3_mk_eq(z3, first, number(z3, 1, 1)), query->terms[node->second],
                         query->terms[node->third]);
    case LABEL_LOOKUP:
        return make_lookup(query, node);
    default:
        return binary_makers[node->op](z3, first, query->terms[node->second]);
    }
}

static void assert_demands(const struct query *query, Z3_solver solver)
{
    Z3_context z3 = query->z3;
    for (size_t i = 0; i < query->sizes.demand_count; i++) {
        const struct demand *demand = &query->demands[i];
        unsigned width = query->nodes[demand->label].width;
        Z3_ast term = query->terms[demand->label], low = number(z3, demand->low, width);
        Z3_ast high = number(z3, MIN(demand->high, label_mask(width)), width);
        Z3_solver_assert(z3, solver,
                         low == high ? Z3_mk_eq(z3, term, low) : Z3_mk_bvuge(z3, term, low));
        Z3_solver_assert(z3, solver, Z3_mk_bvule(z3, term, high));
    }
}

static void reply(uint64_t value)
{
    if (write(STDIN_FILENO, &value, sizeof value) != sizeof value)
        _exit(1);
}

/* A variable that the model leaves open keeps its value. */
static void reply_with_values(const struct query *query, Z3_model model)
{
    for (size_t i = 1; i < query->sizes.node_count; i++) {
        if (!label_is_variable(&query->nodes[i]))
            continue;
        uint64_t value = query->nodes[i].value;
        Z3_ast found;
        if (model && Z3_model_eval(query->z3, model, query->terms[i], false, &found) &&
            Z3_is_numeral_ast(query->z3, found))
            Z3_get_numeral_uint64(query->z3, found, &value);
        reply(value);
    }
}

/* The tactics for a logic take some milliseconds to set up, which only hard queries repay. */
static Z3_solver make_solver(const struct query *query)
{
    bool has_floats = false, is_hard = query->sizes.node_count > MOST_EASY_NODES;
    for (size_t i = 1; i < query->sizes.node_count; i++) {
        enum label_op op = query->nodes[i].op;
        has_floats |= op >= LABEL_FLOAT_ADD;
        is_hard |= op >= LABEL_MULTIPLY && op <= LABEL_REMAINDER_SIGNED;
    }
    if (!is_hard && !has_floats)
        return Z3_mk_simple_solver(query->z3);
    return Z3_mk_solver_for_logic(query->z3,
                                  Z3_mk_string_symbol(query->z3, has_floats ? "QF_FPBV" : "QF_BV"));
}

static void answer(struct query *query)
{
    Z3_context z3 = query->z3;
    for (size_t i = 1; i < query->sizes.node_count; i++)
        query->terms[i] = make_term(query, i);
    Z3_solver solver = make_solver(query);
    Z3_solver_inc_ref(z3, solver);
    assert_demands(query, solver);
    Z3_lbool truth = Z3_solver_check(z3, solver);
    if (truth == Z3_L_TRUE) {
        Z3_model model = Z3_solver_get_model(z3, solver);
        Z3_model_inc_ref(z3, model);
        reply(OUTCOME_SOLVED);
        reply_with_values(query, model);
        Z3_model_dec_ref(z3, model);
    } else {
        reply(truth == Z3_L_FALSE ? OUTCOME_IMPOSSIBLE : OUTCOME_UNKNOWN);
        reply_with_values(query, NULL);
    }
    Z3_solver_dec_ref(z3, solver);
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        _exit(1);
    return memory;
}

static void receive(void *bytes, size_t size)
{
    if (size && recv(STDIN_FILENO, bytes, size, MSG_WAITALL) != (ssize_t)size)
        _exit(0);
}

static void *receive_array(size_t count, size_t size)
{
    void *array = allocate(count, size);
    receive(array, count * size);
    return array;
}

static void serve(Z3_context z3)
{
    struct query query = {z3};
    receive(&query.sizes, sizeof query.sizes);
    query.nodes = receive_array(query.sizes.node_count, sizeof *query.nodes);
    query.demands = receive_array(query.sizes.demand_count, sizeof *query.demands);
    query.tables = receive_array(query.sizes.tables_size, 1);
    query.terms = allocate(query.sizes.node_count, sizeof(Z3_ast));
    answer(&query);
    free(query.nodes);
    free(query.demands);
    free(query.tables);
    free((void *)query.terms);
}

/* Z3's own handler would print. The parent counts the query as lost. */
static void give_up(Z3_context z3 UNUSED, Z3_error_code code UNUSED)
{
    _exit(1);
}

int main(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_AS, &(struct rlimit){SMT_MAX_MEMORY, SMT_MAX_MEMORY});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    for (bool is_first = true;; is_first = false) {
        Z3_config config = Z3_mk_config();
        Z3_context z3 = Z3_mk_context(config);
        Z3_del_config(config);
        Z3_set_error_handler(z3, give_up);
        if (is_first)
            reply(0);
        for (int i = 0; i < QUERIES_PER_CONTEXT; i++)
            serve(z3);
        Z3_del_context(z3);
    }
}
