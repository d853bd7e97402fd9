/* The input that is being worked on: its plain run, and its labelled one. */
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "solver/state.h"

enum {
    LEAST_TIMEOUT_MS = 200,
    ANSWER_SLOWDOWN = 10,
    LEAST_LABELLED_TIMEOUT_MS = 3000,
    LABELLED_SLOWDOWN = 50,
};

int bytes_copy(byte_list *to, const byte_list *from)
{
    int result = vec_reserve(to, from->count + 1);
    if (result == 0) {
        memcpy(to->items, from->items, from->count);
        to->count = from->count;
    }
    return result;
}

int input_read(struct solver *solver, const char *path)
{
    char *bytes;
    size_t size;
    int result = file_read(path, CORPUS_MAX_INPUT_SIZE, &bytes, &size);
    if (result < 0)
        return result;
    vec_finish(&solver->input);
    solver->input = (byte_list){(uint8_t *)bytes, size, size + 1};
    return 0;
}

static int keep_run(struct solver *solver, const struct judgement *judgement)
{
    uint64_t slowest_ms = ANSWER_SLOWDOWN * judgement->nanoseconds / MILLISECOND;
    solver->timeout_ms = MIN(LEAST_TIMEOUT_MS + slowest_ms, solver->options.timeout_ms);
    solver->length = judgement->length;
    edge_set_clear(&solver->edges);
    int result = 0;
    vec_each (edge, &judgement->run.edges->edges)
        result = result ?: edge_set_add(&solver->edges, edge);
    return result;
}

/* A program that reads into a buffer and never asks how much it got compares bytes that a short
 * input does not have. Room at the end gives them labels, if it changes nothing else. */
static int pad(struct solver *solver)
{
    byte_list *input = &solver->input;
    int result = vec_reserve(input, (size_t)INPUT_PADDED_SIZE);
    if (result < 0)
        return result;
    memset(input->items + input->count, 0, INPUT_PADDED_SIZE - input->count);
    struct judgement padded;
    result =
        judge_peek(&solver->judge, input->items, INPUT_PADDED_SIZE, solver->timeout_ms, &padded);
    if (result == 0 && !padded.has_failed && !padded.timed_out && padded.length == solver->length &&
        padded.run.edges->edges.count == solver->edges.edges.count)
        input->count = INPUT_PADDED_SIZE;
    return result;
}

static int count_gap(struct solver_totals *totals, const struct label_gap *gap)
{
    vec_each (known, &totals->gaps)
        if (strcmp(known->mnemonic, gap->mnemonic) == 0) {
            known->count += gap->count;
            return 0;
        }
    int result = vec_reserve(&totals->gaps, totals->gaps.count + 1);
    char *mnemonic = result == 0 ? strdup(gap->mnemonic) : NULL;
    if (!mnemonic)
        return fail_memory();
    totals->gaps.items[totals->gaps.count++] = (struct solver_gap){mnemonic, gap->count};
    return 0;
}

static int run_labelled(struct solver *solver, uint64_t plain_ms)
{
    struct run_result run;
    int result = runner_run(solver->labeller, solver->input.items, solver->input.count,
                            LEAST_LABELLED_TIMEOUT_MS + LABELLED_SLOWDOWN * plain_ms, &run);
    if (result < 0)
        return result;
    const struct label_trace *trace = runner_labels(solver->labeller);
    if (!trace)
        return -ERROR_MEMORY;
    solver->is_cut = run.timed_out || trace->event_count >= LABEL_EVENT_CAPACITY ||
                     trace->node_count >= LABEL_NODE_CAPACITY;
    solver->totals.labelled_runs++;
    solver->totals.cut_events += trace->cut_events;
    solver->totals.cut_expressions += trace->cut_expressions;
    for (size_t i = 0; i < trace->gap_count; i++)
        result = result ?: count_gap(&solver->totals, &trace->gaps[i]);
    return result ?: path_load(&solver->path, trace);
}

int input_label(struct solver *solver, bool may_pad)
{
    struct judgement plain;
    int result = judge_peek(&solver->judge, solver->input.items, solver->input.count,
                            solver->options.timeout_ms, &plain);
    if (result < 0 || plain.has_failed || plain.timed_out)
        return result;
    result = keep_run(solver, &plain);
    if (result == 0 && may_pad && solver->input.count < INPUT_PADDED_SIZE)
        result = pad(solver);
    result = result ?: run_labelled(solver, plain.nanoseconds / MILLISECOND);
    return result ?: 1;
}

struct edge_end input_site(const struct solver *solver, size_t event)
{
    if (event == NO_SITE)
        return (struct edge_end){0};
    uint64_t pc = event_at(solver, event)->pc;
    const struct placement *code = space_find(runner_space(solver->labeller), pc);
    if (!code || !code->in_scope)
        return (struct edge_end){pc};
    return (struct edge_end){pc, code->module, pc - code->base};
}
