/* Where labels come from, what they last through, and the events that they make. */
#include "config.h"
#include "tests/labels/trial.h"
#include "tests/network/isolated.h"
#include "translator/label_check.h"

#define FIRST "0123456789abcdef"
#define SECOND "The quick brown fox jumps"
#define TEXT(text) text, sizeof(text) - 1

static const char *program = LABELLED("flows");

static struct trial start(const char *way, const char *file, struct target target)
{
    static const char *argv[4];
    argv[0] = program;
    argv[1] = way;
    argv[2] = file;
    struct trial trial = {target};
    trial.target.argv = argv;
    trial_begin(&trial);
    return trial;
}

/* Later runs must have no label of an earlier one. */
static void check_way(const char *way, const char *file, struct target target)
{
    struct trial trial = start(way, file, target);
    for (int run = 0; run < 2; run++) {
        trial_label(&trial, TEXT(FIRST), 0);
        trial_predict_native(&trial, TEXT(SECOND));
        trial_label(&trial, TEXT(SECOND), 0);
        trial_predict_native(&trial, TEXT(FIRST));
    }
    trial_end(&trial);
}

Test(flows, from_a_file)
{
    check_way("calls", "@@", (struct target){0});
}

Test(flows, from_standard_input_with_forks)
{
    check_way("calls", NULL, (struct target){.reset = RESET_FORK, .start = START_KIND_ENTRY});
}

Test(flows, from_a_real_file)
{
    check_way("calls", "@@", (struct target){.files = FILES_REAL});
}

Test(flows, through_stdio)
{
    check_way("stdio", "@@", (struct target){0});
}

Test(flows, of_the_size)
{
    check_way("sizes", "@@", (struct target){0});
}

Test(flows, through_threads_and_children)
{
    check_way("tasks", "@@", (struct target){0});
}

Test(flows, through_signals)
{
    check_way("signals", "@@", (struct target){.clock = CLOCK_KIND_REAL});
}

Test(flows, past_a_routine_that_never_returns)
{
    check_way("escape", "@@", (struct target){0});
}

Test(flows, into_another_program)
{
    check_way("execute", "@@", (struct target){0});
}

Test(flows, beside_the_heap_checker)
{
    struct target target = {0};
    assert_ok(target_set(&target, "heap"));
    check_way("stdio", "@@", target);
}

Test(flows, from_a_socket)
{
    struct outcome outcome = isolated("build/tests/labels/label-offsets socket=tcp:4000 " FIRST
                                      " build/tests/labels/labelled-flows serve");
    cr_assert_str_eq(outcome.out, "0 5 ", "%s%s", outcome.out, outcome.err);
}

Test(flows, into_a_function_of_a_library)
{
    struct trial trial = {
        {.argv = (const char *[]){BUILD_ROOT "/tests/labels/liblabelled.so", NULL},
         .call = "take(data, size)"}};
    trial_begin(&trial);
    trial_label(&trial, TEXT(FIRST), 0);
    uint64_t *values = trial_evaluate(&trial, (const uint8_t *)SECOND, strlen(SECOND));
    bool is_shown = false;
    for (size_t i = 0; i < trial.trace->event_count; i++)
        is_shown |= values[trial.trace->events[i].label] == SECOND[5] * strlen(SECOND);
    cr_assert(is_shown);
    free(values);
    trial_end(&trial);
}

Test(flows, end_where_memory_is_overwritten)
{
    struct trial trial = start("overwritten", "@@", (struct target){0});
    trial_label(&trial, (uint8_t[16]){0}, 16, 0);
    trial_predict_native(&trial, TEXT(FIRST));
    trial_end(&trial);
}

Test(flows, from_the_arguments_of_a_loop)
{
    struct trial trial =
        start("loop", NULL, (struct target){.persistent = "take", .input_args = "1,2"});
    for (int run = 0; run < 3; run++) {
        trial_label(&trial, FIRST, 16 - run, 0);
        trial_predict(&trial, TEXT(SECOND), format("%zx data\n", SECOND[5] * strlen(SECOND)));
    }
    cr_assert(trial.result.was_reused);
    trial_end(&trial);
}

static const struct label_node *node_of(const struct trial *trial, const struct label_event *event)
{
    return &trial->trace->nodes[event->label];
}

/* What a branch tests, whichever way it is laid out. */
static const struct label_node *condition_of(const struct trial *trial, size_t index)
{
    const struct label_node *node = node_of(trial, &trial->trace->events[index]);
    return node->op == LABEL_XOR ? &trial->trace->nodes[node->first] : node;
}

Test(events, are_those_of_the_program_alone)
{
    static const uint8_t kinds[] = {LABEL_EVENT_BRANCH, LABEL_EVENT_BRANCH,     LABEL_EVENT_DIVISOR,
                                    LABEL_EVENT_STORE,  LABEL_EVENT_ALLOCATION, LABEL_EVENT_COPY,
                                    LABEL_EVENT_LOAD,   LABEL_EVENT_TARGET};
    struct trial trial = start("events", "@@", (struct target){0});
    trial_label(&trial, TEXT(FIRST), 0);
    const struct label_event *events = trial.trace->events;
    cr_assert_eq(trial.trace->event_count, COUNT_OF(kinds));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        cr_assert_eq(events[i].kind, kinds[i], "event %zu is of kind %u", i, events[i].kind);
    cr_assert_eq(condition_of(&trial, 0)->op, LABEL_EQUAL);
    cr_assert_eq(condition_of(&trial, 1)->op, LABEL_AND);
    cr_assert_eq(node_of(&trial, &events[2])->value, '2');
    cr_assert_eq(node_of(&trial, &events[4])->value, 3 * '4');
    cr_assert_eq(node_of(&trial, &events[5])->value, '5');
    uint64_t *values = trial_evaluate(&trial, (const uint8_t *)"0123456789abcdeX", 16);
    cr_assert_neq(values[events[1].label], node_of(&trial, &events[1])->value);
    free(values);
    values = trial_evaluate(&trial, (const uint8_t *)"0123457789abcdeX", 16);
    cr_assert_eq(values[events[1].label], node_of(&trial, &events[1])->value);
    cr_assert(values[events[7].label] &&
              values[events[7].label] != node_of(&trial, &events[7])->value);
    free(values);
    trial_end(&trial);
}

Test(events, end_with_the_cause_of_a_crash)
{
    struct trial trial = start("crash", "@@", (struct target){0});
    trial_label(&trial, TEXT(FIRST), 0);
    cr_assert_eq(WTERMSIG(trial.result.status), SIGSEGV);
    cr_assert_eq(trial.trace->event_count, 1);
    cr_assert_eq(trial.trace->events[0].kind, LABEL_EVENT_LOAD);
    cr_assert_eq(node_of(&trial, trial.trace->events)->value, '1');
    trial_end(&trial);
}

Test(events, outlast_a_timeout)
{
    struct trial trial = start("hang", "@@", (struct target){0});
    trial_label(&trial, TEXT(SECOND), 0);
    uint64_t outcome = node_of(&trial, trial.trace->events)->value;
    trial_label(&trial, TEXT(FIRST), 500);
    cr_assert(trial.result.timed_out);
    cr_assert_eq(trial.trace->event_count, 1);
    cr_assert_neq(node_of(&trial, trial.trace->events)->value, outcome);
    trial_end(&trial);
}

Test(limits, cut_a_busy_place_short)
{
    struct trial trial = start("busy", "@@", (struct target){0});
    trial_label(&trial, TEXT(FIRST), 0);
    cr_assert_str_eq(trial.printed, trial_run_natively(&trial, TEXT(FIRST)));
    cr_assert(trial.trace->event_count > 4096 && trial.trace->event_count < 5000);
    cr_assert(trial.trace->cut_events && trial.trace->cut_expressions);
    trial_end(&trial);
}

Test(limits, cut_a_deep_expression)
{
    struct trial trial = start("deep", "@@", (struct target){0});
    trial_label(&trial, TEXT(FIRST), 0);
    cr_assert_str_eq(trial.printed, trial_run_natively(&trial, TEXT(FIRST)));
    cr_assert_eq(trial.trace->cut_expressions, 1);
    cr_assert_eq(trial.trace->event_count, 1, "only its number is shown");
    trial_end(&trial);
}

Test(limits, count_an_instruction_without_semantics)
{
    struct trial trial = start("gap", "@@", (struct target){0});
    trial_label(&trial, TEXT(FIRST), 0);
    cr_assert_eq(trial.trace->gap_count, 1);
    cr_assert_str_eq(trial.trace->gaps[0].mnemonic, "rcl");
    cr_assert_eq(trial.trace->gaps[0].count, 1);
    cr_assert_eq(trial.trace->event_count, 1, "only its number is shown");
    trial_end(&trial);
}

Test(limits, drop_what_the_target_has_damaged)
{
    static const struct label_node nodes[] = {
        {0},
        {7, .op = LABEL_INPUT, .width = 8},
        {.detail = 1, .op = LABEL_INPUT, .width = 8},
        {.first = 1, .second = 3, .op = LABEL_ADD, .width = 8},
        {.first = 1, .second = 1, .op = LABEL_ADD, .width = 16},
        {.first = 1, .detail = 4, .op = LABEL_EXTRACT, .width = 8},
        {.first = 1, .second = 2, .op = LABEL_ADD, .width = 8},
        {.op = LABEL_OP_COUNT, .width = 8},
        {14, .first = 1, .second = 1, .op = LABEL_ADD, .width = 8},
    };
    struct label_store *store = aligned_alloc(_Alignof(struct label_store), sizeof *store);
    memset(store, 0, offsetof(struct label_store, nodes));
    memcpy(store->nodes, nodes, sizeof nodes);
    store->node_count = COUNT_OF(nodes);
    for (label_id label = 2; label <= COUNT_OF(nodes); label++)
        store->events[store->event_count++] =
            (struct label_event){.label = label, .kind = LABEL_EVENT_DIVISOR};
    struct checked_trace checked = {0};
    assert_ok(label_check(store, 1, &checked));
    cr_assert_eq(checked.trace.event_count, 1);
    cr_assert_eq(checked.trace.cut_events, store->event_count - 1);
    cr_assert_eq(checked.trace.nodes[checked.trace.events[0].label].value, 14);
    checked_trace_finish(&checked);
    free(store);
}

#if HAVE_I386_LIBC
#define FLOWS_IN_32_BITS(way, ...)                           \
    Test(slow_i386, flows_of_##way)                          \
    {                                                        \
        program = LABELLED_I386("flows");                    \
        check_way(#way, "@@", (struct target){__VA_ARGS__}); \
    }

FLOWS_IN_32_BITS(calls, 0)
FLOWS_IN_32_BITS(stdio, 0)
FLOWS_IN_32_BITS(sizes, 0)
FLOWS_IN_32_BITS(tasks, 0)
FLOWS_IN_32_BITS(escape, 0)
FLOWS_IN_32_BITS(execute, 0)
FLOWS_IN_32_BITS(signals, .clock = CLOCK_KIND_REAL)
#endif
