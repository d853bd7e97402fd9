#include "tests/labels/trial.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_FAILURES_TOLD = 40
};

void trial_begin(struct trial *trial)
{
    trial->output = open(scratch("output"), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    struct runner_options options = {&trial->target, .labels = true, .stdout_fd = trial->output};
    assert_ok(runner_create(&options, &trial->runner));
}

void trial_end(struct trial *trial)
{
    runner_destroy(trial->runner);
    close(trial->output);
}

static uint64_t parse_number(const struct label_node *node, const uint8_t *input)
{
    const char *text = format("%.*s", (int)node->second, input + node->detail);
    return node->third ? strtoull(text, NULL, (int)node->third)
                       : label_from_real(strtod(text, NULL), 64);
}

uint64_t *trial_evaluate(const struct trial *trial, const uint8_t *input, size_t size)
{
    const struct label_trace *trace = trial->trace;
    uint64_t *values = calloc(trace->node_count, sizeof *values);
    for (size_t i = 1; i < trace->node_count; i++) {
        const struct label_node *node = &trace->nodes[i];
        if (node->op == LABEL_INPUT)
            values[i] = node->detail < size ? input[node->detail] : 0;
        else if (node->op == LABEL_INPUT_SIZE)
            values[i] = size;
        else if (node->op == LABEL_NUMBER)
            values[i] = parse_number(node, input) & label_mask(node->width);
        else
            values[i] =
                node->op == LABEL_CONSTANT ? node->value : label_evaluate(trace, node, values);
    }
    return values;
}

void trial_label(struct trial *trial, const void *input, size_t size, uint64_t timeout_ms)
{
    cr_assert_eq(ftruncate(trial->output, 0), 0);
    assert_ok(runner_run(trial->runner, input, size, timeout_ms, &trial->result));
    trial->printed = read_file(scratch("output"), NULL);
    trial->trace = runner_labels(trial->runner);
    cr_assert_not_null(trial->trace);
    uint64_t *values = trial_evaluate(trial, input, size);
    for (size_t i = 1; i < trial->trace->node_count; i++) {
        const struct label_node *node = &trial->trace->nodes[i];
        if (values[i] != node->value)
            cr_assert_fail("node %zu, op %u: %#lx, not %#lx", i, node->op, node->value, values[i]);
    }
    free(values);
}

const char *trial_run_natively(const struct trial *trial, const void *input, size_t size)
{
    FILE *file = fopen(scratch("input"), "w");
    cr_assert(file && fwrite(input, 1, size, file) == size && fclose(file) == 0);
    const char *command = "";
    for (const char *const *word = trial->target.argv; *word; word++)
        command = format("%s %s", command, strcmp(*word, "@@") == 0 ? "input" : *word);
    struct outcome outcome = shell("%s < input", command);
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    return outcome.out;
}

/* The label of value `number`, or 0. `*at` goes on through the events. */
static label_id find_shown(const struct label_trace *trace, size_t *at, uint64_t number)
{
    while (*at < trace->event_count &&
           (trace->events[*at].kind != LABEL_EVENT_ALLOCATION ||
            trace->nodes[trace->events[*at].label].value >> 8 != number))
        ++*at;
    if (*at == trace->event_count)
        cr_assert_fail("value %lu has no event for its number", number);
    const struct label_event *mark = &trace->events[(*at)++], *next = mark + 1;
    if (*at == trace->event_count || next->kind != LABEL_EVENT_ALLOCATION || next->pc == mark->pc)
        return 0;
    ++*at;
    return next->label;
}

void trial_predict(const struct trial *trial, const void *input, size_t size, const char *shown)
{
    uint64_t *values = trial_evaluate(trial, input, size), number = 0;
    const char *before = trial->printed;
    size_t at = 0, failures = 0;
    for (; *shown && *before; number++) {
        char *name;
        uint64_t real = strtoull(shown, &name, 16);
        label_id label = find_shown(trial->trace, &at, number);
        uint64_t predicted = label ? values[label] : strtoull(before, NULL, 16);
        shown = strchr(shown, '\n') + 1;
        before = strchr(before, '\n') + 1;
        if (predicted != real && failures++ < MOST_FAILURES_TOLD)
            cr_expect_fail("value %lu,%.*s: %#lx by %s, and %#lx in truth", number,
                           (int)(shown - name - 1), name, predicted,
                           label ? "its label" : "no label", real);
    }
    free(values);
    cr_assert(number && !*shown && !*before && !failures, "%zu of %lu are wrong", failures, number);
}

void trial_predict_native(const struct trial *trial, const void *input, size_t size)
{
    trial_predict(trial, input, size, trial_run_natively(trial, input, size));
}
