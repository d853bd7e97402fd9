/* A hardware source. The target's events write into the one ring; from there the trace moves to the
 * backlog, and on through the streams into the decoder.
 *
 * - The events are opened on the forkserver, so each worker has a copy, which starts with a sync
 *   point. Where that cannot be, they are opened on the worker.
 * - They stay on from run to run, as only the agent runs in between. A run's trace ends where the
 *   ring does once its tasks have left the CPU.
 * - PT writes no sync point when it goes on, so the stream of a worker goes on too.
 * - After any loss they are closed, since the kernel may have turned some of them off.
 *
 * Linux clears an output error of PT without a flag. It shows as trace that breaks off while
 * tracing is on, or as a unit that writes no more; one that strikes while tracing is off leaves
 * no sign. A sink that is busy, or PT that writes nothing, in more than 16 runs in a row is an
 * error. */
#include "collector/perf/capture.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "collector/perf/drain.h"
#include "collector/perf/events.h"
#include "collector/perf/filters.h"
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
    bool is_trial, keep_tails;
    int waiters; /* callers that want the lock, to whom the reader gives way */

    pthread_mutex_t lock; /* for all below, and the ring */
    struct events events;
    bool in_run;
    bool is_resumed;              /* the run goes on with the stream of the last */
    bool is_enabled, is_filtered; /* the events are on, and have `filters.text` */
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
    if (capture->in_run && capture->reader_result == 0) {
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
    if (result < 0 || (result == 0 && capture->is_filtered))
        return result;
    filters_cover(&capture->filters, capture->pmu.filter_count);
    if (events_filter(&capture->events, capture->filters.text)) {
        capture->filters_work = capture->is_filtered = true;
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

static int start_tracing(struct capture *capture, pid_t task, const struct space *space)
{
    int result = capture->events.open
                     ? 0
                     : events_open(&capture->events, &capture->pmu, &capture->drain.ring, task);
    if (!filters_are_for(&capture->filters, space)) {
        filters_clear(&capture->filters);
        capture->is_filtered = false;
    }
    result = result ?: widen_filters(capture, space);
    if (result == 0 && !capture->is_enabled)
        result = events_enable(&capture->events);
    capture->is_enabled = result == 0;
    return result;
}

/* Drops what was traced since the last run. Gives 1 if the events are none the worse for it. */
static int discard_trace(struct capture *capture)
{
    struct backlog *backlog = &capture->backlog;
    bool has_streams = capture->streams.open.count;
    int result = backlog_fill(backlog, &capture->drain.ring, true);
    bool is_whole = !backlog->faults.gaps && !backlog->faults.failed_starts;
    backlog_clear(backlog);
    if (result == 0 && has_streams)
        result = streams_close(&capture->streams, 0)
                     ?: pipeline_collect(capture->streams.pipeline, NULL, NULL, NULL);
    return result ?: is_whole;
}

static int stop_tracing(struct capture *capture)
{
    if (!capture->events.open)
        return 0;
    events_close(&capture->events);
    capture->is_enabled = capture->is_filtered = false;
    int result = discard_trace(capture);
    capture->backlog.forkserver = 0;
    return MIN(result, 0);
}

static int decode_rest(struct capture *capture, pid_t spared_task)
{
    int result = capture->reader_result;
    capture->reader_result = 0;
    if (result < 0)
        error_set("%s", capture->reader_message);
    result = result ?: backlog_fill(&capture->backlog, &capture->drain.ring, true);
    while (result == 0 && capture->backlog.first)
        result = streams_decode(&capture->streams, &capture->backlog, SIZE_MAX);
    int closed = streams_close(&capture->streams, spared_task);
    return result ?: closed;
}

/* The decoder has counted the gaps that fell within a stream, but there are others. */
static void count_losses(const struct capture *capture, bool escaped, bool has_trace,
                         struct source_output *output, uint64_t truncations_before)
{
    const struct backlog_faults *faults = &capture->backlog.faults;
    uint64_t gaps = faults->gaps + faults->failed_starts + capture->streams.dropped +
                    capture->streams.cuts + escaped;
    output->is_silent = !gaps && !has_trace;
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
    if (capture->streams.cuts && !faults->gaps)
        log_warning_once("trace was lost, as %s stopped writing in the middle of a run; look for "
                         "'ToPA ERROR' in the kernel's log, and use --source soft if it recurs",
                         capture->pmu.name);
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

/* PT starts every event with a sync point, whatever its filters let through. CoreSight may have
 * nothing to say of a run that stays out of scope. */
static int check_silence(struct capture *capture, bool is_silent)
{
    capture->silent_runs = is_silent ? capture->silent_runs + 1 : 0;
    if (capture->pmu.format.protocol != TRACE_PT)
        return capture->silent_runs % FAILED_RUNS_LIMIT == 1 ? pmu_check_etm_allowed(&capture->pmu)
                                                             : 0;
    if (capture->silent_runs <= FAILED_RUNS_LIMIT)
        return 0;
    return fail(ERROR_SYSTEM,
                "%s has written no trace for %u runs in a row; check it with 'hwcov doctor "
                "--selftest', or use --source soft",
                capture->pmu.name, capture->silent_runs);
}

/* Brings the run's trace into the ring. Gives 1 if a task has run where it was not traced. */
static int await_trace(struct capture *capture, bool process_waits)
{
    struct task_counts *counts = &capture->backlog.task_counts;
    int result = refill(capture);
    bool has_strays = task_counts_living(counts, process_waits);
    if (result == 0 && has_strays)
        result = task_counts_observe(counts);
    /* Between runs the sink must be free for the other runners of this job. */
    if (capture->pmu.shares_sink) {
        events_disable(&capture->events);
        capture->is_enabled = false;
    }
    /* Only a worker that has inherited its events is among the counted tasks. */
    bool is_over = !process_waits && !has_strays && capture->backlog.forkserver;
    struct event_times times = is_over || !capture->is_enabled ? events_read(&capture->events)
                                                               : events_flush(&capture->events);
    return result ?: events_were_escaped(&capture->events, times);
}

static bool can_keep_events(const struct capture *capture, bool process_waits)
{
    const struct backlog *backlog = &capture->backlog;
    const struct task_counts *counts = &backlog->task_counts;
    if (capture->keep_tails || task_counts_living(counts, process_waits) ||
        counts->first_task_ended)
        return false;
    if (!process_waits)
        return backlog->forkserver;
    /* Tasks trade the copies that they have inherited, so the worker's stream may have ended. */
    return !(backlog->forkserver && counts->has_others) &&
           backlog_space(backlog, (pid_t)counts->process) == capture->streams.first_space;
}

/* Whether a fresh event writes its sync point. */
static bool is_unit_writing(struct capture *capture)
{
    struct trial_outcome outcome = {0};
    return stop_tracing(capture) == 0 &&
           trial_trace_self(&capture->pmu, &capture->drain.ring, &outcome) == 0 &&
           outcome.has_trace;
}

/* Two ends of a run's trace are in doubt. An event that goes on may have nothing to say of a run
 * that stays out of scope. And PT stops for good at a bad output region, which begins with a page,
 * where tracing may happen to be off. Gives whether the unit has worked at all. */
static bool settle_doubts(struct capture *capture)
{
    const struct backlog *backlog = &capture->backlog;
    if (capture->pmu.format.protocol != TRACE_PT || backlog->faults.gaps || capture->streams.cuts)
        return backlog->has_trace;
    if (!backlog->has_trace)
        return capture->is_resumed && is_unit_writing(capture);
    if (ring_trace_tail(&capture->drain.ring) % getpagesize() == 0 && !is_unit_writing(capture))
        capture->streams.cuts++;
    return true;
}

/* Fills the output, and gives 1 if a task has escaped. */
static int collect_run(struct capture *capture, struct source_output *output)
{
    const struct task_counts *counts = &capture->backlog.task_counts;
    int escaped = await_trace(capture, output->process_waits);
    bool goes_on = output->process_waits && capture->pmu.format.protocol == TRACE_PT;
    int decoded = decode_rest(capture, goes_on ? (pid_t)counts->process : 0);
    /* Also after a failure, or the edges would show up in the next run. */
    int collected =
        pipeline_collect(capture->streams.pipeline, output->map, output->edges, &output->losses);
    int result = MIN(escaped, 0) ?: decoded;
    result = result ?: collected;
    result = result ?: check_sink(capture);
    return result ?: escaped || task_counts_has_missing(counts);
}

static int end_run(struct capture *capture, struct source_output *output)
{
    drain_set_running(&capture->drain, false);
    capture->in_run = false;
    uint64_t truncations = output->losses.truncations;
    int escaped = collect_run(capture, output), result = MIN(escaped, 0);
    bool keeps = can_keep_events(capture, output->process_waits);
    bool has_trace = result < 0 || capture->pmu.is_traceless || settle_doubts(capture);
    if (result == 0)
        count_losses(capture, escaped, has_trace, output, truncations);
    if (result == 0 && !capture->is_trial)
        explain_losses(capture, escaped, output->is_silent);
    result = result ?: check_silence(capture, output->is_silent);
    backlog_clear(&capture->backlog);
    int stopped =
        result == 0 && keeps && !trace_losses_total(&output->losses) ? 0 : stop_tracing(capture);
    capture->streams.dropped = capture->streams.cuts = 0;
    return result ?: stopped;
}

static int begin_run(struct capture *capture, pid_t pid, const struct space *space)
{
    struct backlog *backlog = &capture->backlog;
    if (capture->in_run)
        end_run(capture, &(struct source_output){0});
    int result = backlog->forkserver || capture->events.owner == pid ? 0 : stop_tracing(capture);
    capture->is_resumed = capture->streams.open.count;
    capture->streams.first_space = space;
    backlog->task_counts.first_task = backlog->forkserver ?: (uint32_t)pid;
    backlog->task_counts.process = pid;
    result = result ?: backlog_set_space(backlog, pid, space);
    if (result == 0 && backlog->forkserver)
        result = task_counts_expect_process(&backlog->task_counts);
    result = result ?: start_tracing(capture, pid, space);
    capture->in_run = result == 0;
    drain_set_running(&capture->drain, capture->in_run);
    return result;
}

static int prepare_fork(struct capture *capture, pid_t server, const struct space *space)
{
    if (capture->in_run)
        end_run(capture, &(struct source_output){0});
    int is_usable = capture->events.owner == server ? discard_trace(capture) : 0;
    int result = is_usable ? MIN(is_usable, 0) : stop_tracing(capture);
    /* The forkserver would take a shared sink between runs. Tails go by thread, and so need the
     * worker to have events of its own, which it cannot trade. */
    if (result < 0 || capture->pmu.shares_sink || capture->keep_tails)
        return result;
    result = start_tracing(capture, server, space);
    capture->backlog.forkserver = capture->events.open ? server : 0;
    /* It may have been killed. Any other cause is met again when the run begins. */
    return result < 0 ? stop_tracing(capture) : 0;
}

static int forget_space(struct capture *capture, const struct space *space)
{
    if (space == capture->filters.last_space) {
        filters_clear(&capture->filters);
        capture->is_filtered = false;
    }
    int result = space == capture->streams.first_space ? stop_tracing(capture) : 0;
    return result ?: pipeline_forget(capture->streams.pipeline, space);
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
    if (!capture->in_run)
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

int capture_before_fork(struct source *source, pid_t server, const struct space *space)
{
    struct capture *capture = enter(source);
    return leave(capture, prepare_fork(capture, server, space));
}

int capture_begin(struct source *source, pid_t pid, const struct space *space)
{
    struct capture *capture = enter(source);
    return leave(capture, begin_run(capture, pid, space));
}

int capture_code_changed(struct source *source, pid_t pid, const struct space *space)
{
    struct capture *capture = enter(source);
    return leave(capture, follow_code(capture, pid, space));
}

int capture_end(struct source *source, struct source_output *output)
{
    struct capture *capture = enter(source);
    return leave(capture, end_run(capture, output));
}

int capture_last_branches(struct source *source, pid_t tid, struct edge *edges, size_t limit)
{
    struct capture *capture = enter(source);
    return leave(capture, pipeline_last_edges(capture->streams.pipeline, tid, edges, limit));
}

int capture_forget(struct source *source, const struct space *space)
{
    struct capture *capture = enter(source);
    return leave(capture, forget_space(capture, space));
}

int capture_save_recording(struct source *source)
{
    struct capture *capture = enter(source);
    return leave(capture,
                 stop_tracing(capture) ?: pipeline_save_recording(capture->streams.pipeline));
}

void capture_destroy(struct source *source)
{
    if (!source)
        return;
    struct capture *capture = enter(source);
    events_close(&capture->events);
    capture->in_run = false;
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
    if (config->seat.is_held)
        request.first_cpu = config->seat.cpu;
    else if (!config->is_trial)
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

int capture_create(const struct source_ops *ops, pmu_discover discover,
                   const struct source_config *config, struct source **source)
{
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return fail_memory();
    capture->source.ops = ops;
    capture->is_trial = config->is_trial;
    capture->keep_tails = config->keep_tails;
    capture->failed_runs = FAILED_RUNS_LIMIT;
    pthread_mutex_init(&capture->lock, NULL);
    int result = set_up(capture, discover, config);
    if (result < 0)
        capture_destroy(&capture->source);
    else
        *source = &capture->source;
    return result;
}
