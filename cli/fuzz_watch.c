#include "cli/fuzz_watch.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/plain.h"
#include "campaign/status.h"
#include "campaign/supervisor.h"

#define ERASE_STATUS "\033[4A\033[J" /* up four lines, and clear all below */

enum {
    POLL_MICROSECONDS = 100000,
    TERMINAL_PERIOD_SECONDS = 1,
    LOG_PERIOD_SECONDS = 10,
};

static void print_contributions(FILE *stream, const struct campaign_status *status)
{
    if (status->has_solver)
        fprintf(stream, "solver: %" PRIu64 " inputs, %" PRIu64 " imported, %" PRIu64 " faults",
                status->solver_finds, status->solver_imports, status->solver_crashes);
    else
        fputs("no solver", stream);
    fprintf(stream, "; memory checks: %" PRIu64 " runs, %" PRIu64 " faults\n", status->checked_runs,
            status->checked_crashes);
}

/* Four lines for a terminal, one for a log. */
static void print_status(FILE *stream, const struct campaign_status *status, const char *gap)
{
    fprintf(stream, "%zu of %zu instances, %.0f exec/s, %" PRIu64 " runs%s", status->active,
            status->instances, status->speed, status->runs, gap);
    fprintf(stream,
            "%" PRIu64 " edges, %" PRIu64 " in the queue, %" PRIu64 " crashes, %" PRIu64 " hangs%s",
            status->edges, status->queue, status->crashes, status->hangs, gap);
    if (status->stability > 0)
        fprintf(stream, "stability %.1f%%, ", status->stability);
    fprintf(stream, "source %s, reset %s, lost trace in %" PRIu64 " runs%s",
            *status->source ? status->source : "?", *status->reset ? status->reset : "?",
            status->lost_runs, gap);
    print_contributions(stream, status);
}

int fuzz_print_status(const char *folder)
{
    struct campaign_status status;
    int result = campaign_status_read(folder, &status);
    if (result == 0 && !status.instances)
        return fail(ERROR_INPUT, "no instance has written its figures to %s yet", folder);
    if (result == 0)
        print_status(stdout, &status, "\n");
    return result;
}

struct display {
    const char *folder;
    bool is_terminal, is_drawn;
    uint64_t started, next;
    size_t planned;
};

static void print_time(const struct display *display)
{
    uint64_t seconds = (clock_now() - display->started) / SECOND;
    fprintf(stderr, "[%" PRIu64 ":%02" PRIu64 ":%02" PRIu64 "] ", seconds / 3600, seconds / 60 % 60,
            seconds % 60);
}

static void erase(struct display *display)
{
    if (display->is_drawn)
        fputs(ERASE_STATUS, stderr);
    display->is_drawn = false;
}

static int draw(struct display *display, size_t running)
{
    struct campaign_status status;
    int result = campaign_status_read(display->folder, &status);
    if (result < 0)
        return result;
    status.active = running;
    status.instances = display->planned;
    print_time(display);
    print_status(stderr, &status, display->is_terminal ? "\n" : ", ");
    display->is_drawn = display->is_terminal;
    return 0;
}

/* Gives the number of instances that run. */
static int tick(struct display *display, struct supervisor *supervisor)
{
    bool is_due = clock_now() >= display->next;
    if (!is_due && display->is_drawn)
        return (int)display->planned; /* a message now would land inside the status */
    erase(display);
    int running = supervisor_poll(supervisor);
    if (running <= 0 || !is_due)
        return running;
    display->next = clock_now() +
                    (display->is_terminal ? TERMINAL_PERIOD_SECONDS : LOG_PERIOD_SECONDS) * SECOND;
    return draw(display, running) ?: running;
}

static int print_summary(const struct display *display, const struct campaign_status *before,
                         size_t lost)
{
    struct campaign_status status;
    int result = campaign_status_read(display->folder, &status);
    if (result < 0)
        return result;
    status.instances = display->planned;
    status.active = display->planned - lost;
    status.speed = (double)(status.runs - MIN(before->runs, status.runs)) * SECOND /
                   (double)(clock_now() - display->started);
    print_time(display);
    print_status(stderr, &status, display->is_terminal ? "\n" : ", ");
    fprintf(stderr, "hwcov: stopped; the same command resumes. Next: hwcov %s -i ",
            status.crashes || status.hangs ? "triage" : "cov");
    plain_write_shell(stderr, display->folder);
    fputc('\n', stderr);
    return 0;
}

static void explain_stop(enum stop_reason reason, const struct stop_rules *rules)
{
    if (reason == STOP_STALLED)
        log_info("no instance has found a new edge for %" PRIu64 " s", rules->stall_seconds);
    if (reason == STOP_CRASHED)
        log_info("an input crashes the program");
}

/* Also after a crash that came too late for the watch to see it. */
static bool has_new_crash(const struct plan_options *options)
{
    struct campaign_progress progress;
    return options->stop_rules.crashes && campaign_progress_read(options->folder, &progress) == 0 &&
           progress.crashes >= options->stop_rules.crashes;
}

int fuzz_watch(const struct plan *plan, const struct plan_options *options, uint64_t seconds,
               const volatile sig_atomic_t *interrupted)
{
    const char *folder = options->folder;
    struct stop_watch watch = {folder, options->stop_rules};
    int reason = stop_watch_check(&watch); /* for the state before any instance has started */
    struct display display = {folder, isatty(STDERR_FILENO), .started = clock_now(),
                              .planned = plan_fuzzer_count(plan)};
    display.next = display.started + (display.is_terminal ? 0 : LOG_PERIOD_SECONDS * SECOND);
    struct supervisor supervisor = {0};
    struct campaign_status before;
    int result = campaign_status_read(folder, &before);
    result = result ?: supervisor_init(&supervisor, plan, folder);
    if (result == 0)
        result = 1; /* instances are running */
    while (result > 0 && !*interrupted && reason <= STOP_NOT_YET &&
           (!seconds || (clock_now() - display.started) / SECOND < seconds)) {
        usleep(POLL_MICROSECONDS);
        result = tick(&display, &supervisor);
        reason = stop_watch_check(&watch);
    }
    erase(&display);
    if (result > 0)
        result = supervisor_poll(&supervisor);
    supervisor_finish(&supervisor);
    if (result >= 0)
        result = file_check_room(folder); /* the instances write their figures as they stop */
    if (result < 0)
        return result;
    reason = has_new_crash(options) ? STOP_CRASHED : MAX(reason, STOP_NOT_YET);
    explain_stop(reason, &options->stop_rules);
    return print_summary(&display, &before, supervisor.lost) ?: reason;
}
