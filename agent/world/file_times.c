/* The kernel stamps files with the real time. The program is to see the time that it would have
 * read at that moment, and the same whenever it looks again. Older times, times in the future and
 * those that the program has set stay as they are. */
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/world/world.h"

/* From a moment at which both times are known, back to `real`. The margin keeps the small lead of
 * the program's time, which is not alike in all runs, out of the result. */
static uint64_t count_back(const struct time_mark *from, uint64_t real)
{
    return time_after(from->elapsed, time_after(from->real, real) + LONGEST_LEAD);
}

static uint64_t elapsed_at(const struct timeline *line, uint64_t real, const struct time_mark *now)
{
    uint64_t least = 0;
    const struct time_mark *mark = line->marks;
    const struct time_mark *end = mark + MIN(line->mark_count, (uint32_t)TIMELINE_MARKS);
    for (; mark < end && mark->coarse <= real; mark++)
        least = mark->elapsed;
    return MAX(least, count_back(mark < end ? mark : now, real));
}

static bool is_before_all_runs(const struct timeline *line, uint64_t time)
{
    return time < MIN(line->date, line->launched);
}

static bool was_given(const struct timeline *line, uint64_t time)
{
    for (uint32_t i = 0; i < MIN(line->given_count, (uint32_t)TIMELINE_GIVEN_STAMPS); i++)
        if (line->given_stamps[i] == time)
            return true;
    return false;
}

static uint64_t shown_stamp(uint64_t real, bool is_input)
{
    struct timeline *line = &agent.channel->timeline;
    /* hwcov writes the input whenever it needs to, which is no event of the run. */
    if (is_input)
        return was_given(line, real) ? real : line->date;
    if (is_before_all_runs(line, real) || was_given(line, real))
        return real;
    uint32_t count = MIN(line->stamp_count, (uint32_t)TIMELINE_STAMPS);
    for (uint32_t i = 0; i < count; i++)
        if (line->stamps[i].real == real)
            return line->stamps[i].shown;
    /* Looking at a file is no reading, so that runs stay alike whichever files are new. */
    struct time_mark now = {.real = kernel_time(CLOCK_REALTIME), .elapsed = timeline_peek()};
    if (real > now.real)
        return real;
    uint64_t shown = line->date + elapsed_at(line, real, &now);
    if (count < TIMELINE_STAMPS) {
        line->stamps[count] = (struct file_stamp){real, shown};
        line->stamp_count = count + 1;
    }
    return shown;
}

static struct timespec shown_time(struct timespec time, bool is_input)
{
    if (!time_is_valid(time) || (uint64_t)time.tv_sec >= 2 * LONGEST_TIME / SECOND)
        return time;
    return timespec_of(shown_stamp(time_from(time), is_input));
}

static void adjust_stat(struct stat *status)
{
    bool is_input = input_is_file(status->st_dev, status->st_ino);
    struct timespec *times[] = {&status->st_atim, &status->st_mtim, &status->st_ctim};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        *times[i] = shown_time(*times[i], is_input);
}

static void adjust_statx(struct statx *status)
{
    bool is_input = input_is_file(statx_device(status), status->stx_ino);
    struct statx_timestamp *times[] = {&status->stx_atime, &status->stx_btime, &status->stx_ctime,
                                       &status->stx_mtime};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct timespec time =
            shown_time((struct timespec){times[i]->tv_sec, times[i]->tv_nsec}, is_input);
        times[i]->tv_sec = time.tv_sec;
        times[i]->tv_nsec = (uint32_t)time.tv_nsec;
    }
}

/* UTIME_NOW and UTIME_OMIT are no valid times. */
static void note_given(struct timespec time)
{
    struct timeline *line = &agent.channel->timeline;
    uint64_t given = time_from(time);
    if (time_is_valid(time) && !was_given(line, given))
        line->given_stamps[line->given_count++ % TIMELINE_GIVEN_STAMPS] = given;
}

/* Of access, and of change. */
static void note_given_pair(long number, const void *pair)
{
    const struct timeval *micro = pair;
    for (unsigned i = 0; i < 2; i++) {
        if (number == SYS_utimensat)
            note_given(((const struct timespec *)pair)[i]);
        else if (number == SYS_utime)
            note_given((struct timespec){((const time_t *)pair)[i], 0});
        else
            note_given((struct timespec){micro[i].tv_sec, micro[i].tv_usec * 1000});
    }
}

void file_times_adjust(const struct syscall *call)
{
    for (unsigned i = 0; agent.boot->fixed_clock && i < SYSCALL_ARGUMENTS; i++) {
        void *argument = (void *)call->arguments[i];
        if (call->row->roles[i] == ARG_STAT)
            adjust_stat(argument);
        else if (call->row->roles[i] == ARG_STATX)
            adjust_statx(argument);
        else if (call->row->roles[i] == ARG_FILE_TIMES && argument)
            note_given_pair(call->number, argument);
    }
}
