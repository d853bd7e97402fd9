/* A hardware source. Each run gets events of its own, which write into the one ring; from there
 * the trace moves to the backlog, and on through the streams into the decoder. */
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "collector/perf/drain.h"
#include "collector/perf/events.h"
#include "collector/perf/filters.h"
#include "collector/perf/perf.h"
#include "collector/perf/selftest.h"
#include "collector/perf/streams.h"
#include "collector/perf/trial.h"

/* How much is decoded between two looks at the ring. */
#define SLICE_SIZE (16 * KIB)
/* A sink that has worked may be borrowed for a moment, as by another user's 'hwcov doctor'. */
#define FAILED_RUNS_LIMIT 16

struct capture {
    struct source source;
    struct pmu pmu;
    struct drain drain;
    bool is_trial;
    int waiters; /* callers that want the lock, to whom the reader gives way */

    pthread_mutex_t lock; /* for all below, and the ring */
    struct events events;
    struct filters filters;
    bool filters_work;
    struct backlog backlog;
    struct streams streams;
    unsigned failed_runs; /* in a row; starts at the limit */
    unsigned silent_runs; /* in a row */
    int reader_result;
    char reader_message[512];
};

static struct capture *enter(struct source *source)
{
    struct capture *capture = (struct capture *)source;
    __atomic_add_fetch(&capture->waiters, 1, __ATOMIC_RELAXED);
    pthread_mutex_lock(&capture->lock);
    __atomic_sub_fetch(&capture->waiters, 1, __ATOMIC_RELAXED);
    return capture;
}

static int leave(struct capture *capture, int result)
{
    if (capture->backlog.first)
        drain_wake(&capture->drain);
    pthread_mutex_unlock(&capture->lock);
    return result;
}

/* Empties the ring while the run goes on. Past the backlog's limit the ring fills instead, which
 * counts as a loss. */
static int refill(struct capture *capture)
{
    struct backlog *backlog = &capture->backlog;
    if (backlog->size >= BACKLOG_LIMIT)
        return 0;
    int result = backlog_fill(backlog, &capture->drain.ring, false);
    if (backlog->stopped)
        events_restart(&capture->events);
    backlog->stopped = false;
    return result;
}

static int decode_while_running(struct capture *capture)
{
    int result;
    while ((result = refill(capture)) == 0 && capture->backlog.first &&
           !__atomic_load_n(&capture->waiters, __ATOMIC_RELAXED) &&
           (result = streams_decode(&capture->streams, &capture->backlog, SLICE_SIZE)) == 0)
        ;
    return result;
}

static void on_trace(void *context)
{
    struct capture *capture = context;
    pthread_mutex_lock(&capture->lock);
    if (capture->events.open && capture->reader_result == 0) {
        capture->reader_result = decode_while_running(capture);
        if (capture->reader_result < 0)
            snprintf(capture->reader_message, sizeof capture->reader_message, "%s",
                     error_message());
    }
    pthread_mutex_unlock(&capture->lock);
}

/* Lets the code of `space` through, besides that of the run so far. */
static int widen_filters(struct capture *capture, const struct space *space)
{
    if (capture->pmu.filter_count == 0)
        return 0;
    int result = filters_add(&capture->filters, space);
    if (result < 0)
        return result;
    filters_cover(&capture->filters, capture->pmu.filter_count);
    if (events_filter(&capture->events, capture->filters.text)) {
        capture->filters_work = true;
        return 0;
    }
    /* Linux before 5.18 takes no user addresses. The decoder then does all the filtering. */
    if (errno == EINVAL && !capture->filters_work) {
        capture->pmu.filter_count = 0;
        return 0;
    }
    return fail_errno("%s refused the address filters '%s'", capture->pmu.name,
                      capture->filters.text);
}

static int decode_rest(struct capture *capture)
{
    int result = capture->reader_result;
    capture->reader_result = 0;
    if (result < 0)
        error_set("%s", capture->reader_message);
    result = result ?: backlog_fill(&capture->backlog, &capture->drain.ring, true);
    while (result == 0 && capture->backlog.first)
        result = streams_decode(&capture->streams, &capture->backlog, SIZE_MAX);
    int closed = streams_close(&capture->streams);
    return result ?: closed;
}

/* The decoder has counted the gaps that fell within a stream, but there are others. */
static void count_losses(const struct capture *capture, bool escaped, struct source_output *output,
                         uint64_t truncations_before)
{
    const struct backlog_faults *faults = &capture->backlog.faults;
    uint64_t gaps = faults->gaps + faults->failed_starts + capture->streams.dropped + escaped;
    output->is_silent = !gaps && !capture->backlog.has_trace;
    output->losses.truncations =
        MAX(output->losses.truncations, truncations_before + gaps + output->is_silent);
}

static void explain_losses(const struct capture *capture, bool escaped, bool is_silent)
{
    const struct backlog_faults *faults = &capture->backlog.faults;
    if (is_silent)
        log_warning_once("%s wrote no trace at all for a run, which counts as lost; check it with "
                         "'hwcov doctor --selftest', or use --source soft",
                         capture->pmu.name);
    /* An event that could not start has missed time too. */
    if (escaped && !faults->gaps && !faults->failed_starts)
        log_warning_once("the target has left CPU %d, where it is traced, so edges are missing; "
                         "keep it from setting its affinity, or use --source soft",
                         capture->pmu.cpu);
    if (capture->streams.dropped)
        log_warning_once("trace was dropped: a run had more than %d tasks, or the sink held only "
                         "the trace of another source",
                         STREAMS_LIMIT);
    if (trial_explain(&capture->pmu, faults) < 0)
        log_warning_once("trace was lost: %s", error_message());
    else if (faults->gaps)
        log_warning_once("trace was lost, as it came faster than the buffer of %zu KiB emptied; "
                         "narrow the scope, or raise HWCOV_TRACE_BUFFER",
                         capture->drain.ring.trace_size / KIB);
}

static int check_sink(struct capture *capture)
{
    const struct backlog_faults *faults = &capture->backlog.faults;
    capture->failed_runs = faults->failed_starts ? capture->failed_runs + 1 : 0;
    return capture->failed_runs > FAILED_RUNS_LIMIT ? trial_explain(&capture->pmu, faults) : 0;
}

/* PT starts every run with a sync point, whatever its filters let through. CoreSight may have
 * nothing to say of a run that stays out of scope. */
static int check_silence(struct capture *capture, bool is_silent)
{
    capture->silent_runs = is_silent ? capture->silent_runs + 1 : 0;
    if (capture->silent_runs <= FAILED_RUNS_LIMIT || capture->pmu.format.protocol != TRACE_PT)
        return 0;
    return fail(ERROR_SYSTEM,
                "%s has written no trace for %u runs in a row; check it with 'hwcov doctor "
                "--selftest', or use --source soft",
                capture->pmu.name, capture->silent_runs);
}

static int end_run(struct capture *capture, struct source_output *output)
{
    drain_set_running(&capture->drain, false);
    /* Exits are recorded only while the events are open. */
    int result = refill(capture) ?: task_counts_observe(&capture->backlog.task_counts);
    bool escaped = events_close(&capture->events);
    uint64_t truncations = output->losses.truncations;
    int decoded = decode_rest(capture);
    result = result ?: decoded;
    escaped |= task_counts_has_missing(&capture->backlog.task_counts);
    /* Also after a failure, or the edges would show up in the next run. */
    int collected =
        pipeline_collect(capture->streams.pipeline, output->map, output->edges, &output->losses);
    result = result ?: collected;
    result = result ?: check_sink(capture);
    if (result == 0)
        count_losses(capture, escaped, output, truncations);
    if (result == 0 && !capture->is_trial)
        explain_losses(capture, escaped, output->is_silent);
    result = result ?: check_silence(capture, output->is_silent);
    backlog_clear(&capture->backlog);
    capture->streams.dropped = 0;
    return result;
}

static int begin_run(struct capture *capture, pid_t pid, const struct space *space)
{
    if (capture->events.open)
        end_run(capture, &(struct source_output){0});
    capture->streams.first_space = space;
    capture->backlog.task_counts.first_task = pid;
    filters_clear(&capture->filters);
    int result = backlog_set_space(&capture->backlog, pid, space);
    result = result ?: events_open(&capture->events, &capture->pmu, &capture->drain.ring, pid);
    result = result ?: widen_filters(capture, space);
    result = result ?: events_enable(&capture->events);
    drain_set_running(&capture->drain, result == 0);
    return result;
}

/* Trace reaches the ring when its task leaves the CPU, and a waiting task may still be on its way
 * out. It has left once this thread has run there. */
static void flush_cpu(int cpu)
{
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) == 0 && events_pin(0, cpu) == 0)
        sched_setaffinity(0, sizeof own, &own);
}

static int follow_code(struct capture *capture, pid_t pid, const struct space *space)
{
    struct backlog *backlog = &capture->backlog;
    if (!capture->events.open)
        return 0;
    int result = 0;
    if (backlog_space(backlog, pid) != space) {
        flush_cpu(capture->pmu.cpu);
        events_set_apart(&capture->pmu, pid);
        result = backlog_fill(backlog, &capture->drain.ring, false)
                     ?: backlog_set_space(backlog, pid, space);
    }
    result = result ?: widen_filters(capture, space);
    result = result ?: refill(capture);
    /* New tasks copy their ranges from the first task's event, which the kernel stops updating when
     * that task ends. From then on only the absence of filters reaches them all. */
    if (result == 0 && capture->pmu.filter_count && backlog->task_counts.first_task_ended &&
        !events_filter(&capture->events, ""))
        return fail_errno("%s refused to drop its address filters", capture->pmu.name);
    return result;
}

static int capture_begin(struct source *source, pid_t pid, const struct space *space)
{
    struct capture *capture = enter(source);
    return leave(capture, begin_run(capture, pid, space));
}

static int capture_code_changed(struct source *source, pid_t pid, const struct space *space)
{
    struct capture *capture = enter(source);
    return leave(capture, follow_code(capture, pid, space));
}

static int capture_end(struct source *source, struct source_output *output)
{
    struct capture *capture = enter(source);
    return leave(capture, end_run(capture, output));
}

static int capture_last_branches(struct source *source, pid_t tid, struct edge *edges, size_t limit)
{
    struct capture *capture = enter(source);
    return leave(capture, pipeline_last_edges(capture->streams.pipeline, tid, edges, limit));
}

static int capture_forget(struct source *source, const struct space *space)
{
    struct capture *capture = enter(source);
    return leave(capture, pipeline_forget(capture->streams.pipeline, space));
}

static int capture_save_recording(struct source *source)
{
    struct capture *capture = enter(source);
    return leave(capture, pipeline_save_recording(capture->streams.pipeline));
}

static void capture_destroy(struct source *source)
{
    if (!source)
        return;
    struct capture *capture = enter(source);
    events_close(&capture->events);
    leave(capture, 0);
    drain_finish(&capture->drain);
    pipeline_destroy(capture->streams.pipeline);
    streams_finish(&capture->streams);
    backlog_finish(&capture->backlog);
    filters_finish(&capture->filters);
    pthread_mutex_destroy(&capture->lock);
    free(capture);
}

static int set_up(struct capture *capture, pmu_discover discover,
                  const struct source_config *config)
{
    struct pmu_request request;
    int result = pmu_request_init(&request);
    if (result < 0)
        return result;
    if (!config->is_trial)
        pmu_request_take_turn(&request);
    result = discover(&request, &capture->pmu);
    if (result < 0)
        return result;
    backlog_init(&capture->backlog, &capture->pmu.format);
    capture->streams.format = capture->pmu.format;
    struct pipeline_options decoding = {
        .decoder = config->decoder,
        .scoped = true,
        .keep_tails = config->keep_tails,
        .numbering = config->numbering,
        .record_folder = config->record_folder,
    };
    struct drain_options draining = {&capture->pmu, request, on_trace, capture};
    return pipeline_create(&decoding, &capture->streams.pipeline)
               ?: drain_init(&capture->drain, &draining);
}

static int capture_create(const struct source_ops *ops, pmu_discover discover,
                          const struct source_config *config, struct source **source)
{
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return fail_memory();
    capture->source.ops = ops;
    capture->is_trial = config->is_trial;
    capture->failed_runs = FAILED_RUNS_LIMIT;
    pthread_mutex_init(&capture->lock, NULL);
    int result = set_up(capture, discover, config);
    if (result < 0)
        capture_destroy(&capture->source);
    else
        *source = &capture->source;
    return result;
}

static int pt_check(void)
{
    return trial_run(pmu_discover_pt, &(struct trial){0}) ?: selftest_prove(&source_pt_ops);
}

static int pt_create(const struct source_config *config, struct source **source)
{
    return capture_create(&source_pt_ops, pmu_discover_pt, config, source);
}

static int etm_check(void)
{
    return trial_run(pmu_discover_etm, &(struct trial){0}) ?: selftest_prove(&source_etm_ops);
}

static int etm_create(const struct source_config *config, struct source **source)
{
    return capture_create(&source_etm_ops, pmu_discover_etm, config, source);
}

#define SHARED_OPS                                                                            \
    .destroy = capture_destroy, .begin = capture_begin, .code_changed = capture_code_changed, \
    .end = capture_end, .last_branches = capture_last_branches, .forget = capture_forget,     \
    .save_recording = capture_save_recording

const struct source_ops source_pt_ops = {
    .kind = SOURCE_PT, .check = pt_check, .create = pt_create, SHARED_OPS};
const struct source_ops source_etm_ops = {
    .kind = SOURCE_ETM, .check = etm_check, .create = etm_create, SHARED_OPS};
