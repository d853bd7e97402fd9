/* The time that has elapsed since the program's start, as the program is to see it. */
#include "agent/world/time.h"

/* More than a busy machine takes from a short run. */
#define LONGEST_LAG (50 * MILLISECOND)
/* With a timer due so soon, no older real time will do. */
#define TIMER_MARGIN (10 * MILLISECOND)

static struct {
    uint64_t elapsed;
    uint32_t mark_count, stamp_count;
} start;

static uint64_t ask_real_time(struct timeline *line)
{
    uint64_t now = line->real_seen = kernel_time(CLOCK_REALTIME);
    line->seen_at = machine_coarse_time();
    return now;
}

/* Good to a millisecond or two, which spares most readings a system call. */
static uint64_t recent_real_time(struct timeline *line)
{
    bool is_timer_near = line->timer_due && line->real_seen + TIMER_MARGIN >= line->timer_due;
    if (is_timer_near || line->seen_at != machine_coarse_time())
        return ask_real_time(line);
    return line->real_seen;
}

/* Once they are used up, the last one moves. */
static void add_mark(struct timeline *line)
{
    uint32_t index = MIN(line->mark_count, TIMELINE_MARKS - 1U);
    line->marks[index] =
        (struct time_mark){kernel_time(CLOCK_REALTIME_COARSE), ask_real_time(line), line->elapsed};
    line->mark_count = index + 1;
}

void timeline_prepare(void)
{
    struct timeline *line = &agent.channel->timeline;
    if (line->is_live) {
        timeline_peek();
        add_mark(line);
    }
    start.elapsed = line->elapsed;
    start.mark_count = MIN(line->mark_count, TIMELINE_MARKS - 1U);
    start.stamp_count = line->stamp_count;
}

void timeline_begin_run(bool goes_on)
{
    struct timeline *line = &agent.channel->timeline;
    line->real_seen = line->run_began;
    line->seen_at = machine_coarse_time();
    /* The kernel's timers have run on between the turns. */
    if (goes_on && line->timer_due)
        return;
    if (!goes_on) {
        line->elapsed = start.elapsed;
        line->mark_count = start.mark_count;
        line->stamp_count = start.stamp_count;
    }
    line->origin = line->run_began - line->elapsed;
    line->timer_due = 0;
    line->is_live = false;
}

/* Gives the real time that the run has taken. */
static uint64_t keep_up(struct timeline *line)
{
    uint64_t now = recent_real_time(line), real = time_after(now, line->origin);
    if (real > line->elapsed + LONGEST_LAG || (line->timer_due && now >= line->timer_due))
        line->is_live = true;
    if (line->is_live)
        time_raise(&line->elapsed, real);
    return real;
}

/* With --socket, waits and timers are simulated too, so real time need not come into it. */
static bool is_simulated(const struct timeline *line)
{
    return network_is_simulated() && !line->is_live;
}

uint64_t timeline_peek(void)
{
    struct timeline *line = &agent.channel->timeline;
    if (!is_simulated(line))
        keep_up(line);
    return line->elapsed;
}

uint64_t timeline_read(void)
{
    struct timeline *line = &agent.channel->timeline;
    if (is_simulated(line))
        return __atomic_add_fetch(&line->elapsed, MICROSECOND, __ATOMIC_RELAXED);
    uint64_t real = keep_up(line), shown = line->elapsed;
    return __atomic_add_fetch(&line->elapsed, time_tick(shown, real) - shown, __ATOMIC_RELAXED);
}

void timeline_sleep_until(uint64_t elapsed)
{
    struct timeline *line = &agent.channel->timeline;
    if (elapsed <= line->elapsed)
        return;
    time_raise(&line->elapsed, elapsed);
    add_mark(line);
}

void timeline_skip_to(uint64_t elapsed)
{
    struct timeline *line = &agent.channel->timeline;
    line->origin -= time_after(elapsed, line->elapsed);
    timeline_sleep_until(elapsed);
}

void timeline_go_live(void)
{
    struct timeline *line = &agent.channel->timeline;
    ask_real_time(line);
    line->is_live = true;
}

void timeline_expect(uint64_t duration)
{
    struct timeline *line = &agent.channel->timeline;
    uint64_t now = ask_real_time(line), due = now + MIN(duration, LONGEST_TIME);
    /* What the program is ahead by would be missing from the timer's length. */
    line->origin = MIN(line->origin, now - line->elapsed);
    if (!line->timer_due || due < line->timer_due)
        line->timer_due = due;
}
