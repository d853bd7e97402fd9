#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define ERASE_LINE "\r\033[K"

enum {
    BAR_WIDTH = 24,
    REDRAW_NANOSECONDS = 100 * 1000 * 1000,
};

static volatile sig_atomic_t interrupted;

void progress_update(struct progress *progress, size_t done, size_t total)
{
    uint64_t now = clock_now();
    if (!progress->started)
        progress->started = now;
    if (now - progress->drawn < REDRAW_NANOSECONDS || !done || !total)
        return;
    progress->drawn = now;
    if (!isatty(STDERR_FILENO))
        return;
    char bar[BAR_WIDTH + 1] = "";
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done * BAR_WIDTH / total ? '#' : '.';
    uint64_t left = (now - progress->started) / done * (total - done) / 1000000000;
    fprintf(stderr, ERASE_LINE "%s [%s] %zu/%zu, %" PRIu64 ":%02" PRIu64 " left", progress->label,
            bar, done, total, left / 60, left % 60);
    fflush(stderr);
}

void progress_finish(struct progress *progress)
{
    if (progress->drawn && isatty(STDERR_FILENO))
        fputs(ERASE_LINE, stderr);
    fflush(stderr);
    progress->started = progress->drawn = 0;
}

static void note_interrupt(int number)
{
    interrupted = number;
}

const volatile sig_atomic_t *progress_catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return &interrupted;
}

static void show_stage(void *context, const char *stage, size_t done, size_t total)
{
    struct progress *progress = context;
    progress->label = stage;
    progress_update(progress, done, total);
    if (done == total)
        progress_finish(progress);
}

struct pool progress_pool(struct progress *progress, size_t jobs)
{
    return (struct pool){jobs, progress_catch_interrupts(), show_stage, progress};
}
