/* The solver as a member of a campaign. It reads the instances' queues, and afl-fuzz imports from
 * the solver's as from any other.
 *
 * It shares the core of the last instance. It may use half of that core while its new edges come
 * as cheaply as afl-fuzz's do, and less in proportion, down to a twentieth. */
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "solver/solver.h"

/* Of the time in which it is ready to run. On a core that it shares, it gets half of that. */
#define LEAST_SHARE 0.1
#define HALF_LIFE (30 * SECOND) /* of what counts towards a yield */
#define LEAST_PAUSE (20 * MILLISECOND)
#define LOOK_PERIOD SECOND

enum {
    LOOK_PAUSE = 20 /* times what the last look took */
};

struct follower {
    const char *folder;
    struct solver *solver;
    uint64_t next_look, resumed;
    /* Inputs with new edges, and faults; in all, and of late. */
    uint64_t own_total, others_total;
    double own_finds, others_finds, own_time, others_time;
    double debt; /* nanoseconds of rest */
};

static void pass_time(struct follower *follower, double nanoseconds, bool has_worked)
{
    double decay = exp2(-nanoseconds / HALF_LIFE);
    follower->own_finds *= decay;
    follower->others_finds *= decay;
    follower->own_time = follower->own_time * decay + (has_worked ? nanoseconds / 2 : 0);
    follower->others_time = follower->others_time * decay + nanoseconds / (has_worked ? 2 : 1);
}

/* All of the time while its finds come as cheaply as the fuzzers' do, and less in proportion. A
 * find is granted to each, so that the solver gets its chance once both have stalled. */
static double choose_share(struct follower *follower)
{
    const struct solver_totals *totals = solver_totals(follower->solver);
    uint64_t own = totals->new_edge_finds + totals->faults;
    follower->own_finds += (double)(own - follower->own_total);
    follower->others_finds += (double)(totals->new_inputs - follower->others_total);
    follower->own_total = own;
    follower->others_total = totals->new_inputs;
    double own_yield = (follower->own_finds + 0.25) / (follower->own_time + SECOND);
    double others_yield = (follower->others_finds + 1) / (follower->others_time + SECOND);
    return fmax(LEAST_SHARE, fmin(1, 2 * own_yield / (own_yield + others_yield)));
}

static void rest(struct follower *follower, uint64_t nanoseconds)
{
    struct timespec pause = timespec_of(nanoseconds);
    nanosleep(&pause, NULL);
    pass_time(follower, (double)nanoseconds, false);
    follower->debt = fmax(0, follower->debt - (double)nanoseconds);
    follower->resumed = clock_now();
}

static void keep_to_share(void *context)
{
    struct follower *follower = context;
    double worked = (double)(clock_now() - follower->resumed);
    follower->resumed = clock_now();
    pass_time(follower, worked, true);
    follower->debt += worked * (1 / choose_share(follower) - 1);
    if (follower->debt >= LEAST_PAUSE)
        rest(follower, (uint64_t)follower->debt);
}

static int look(struct follower *follower)
{
    uint64_t start = clock_now();
    struct corpus corpus = {0};
    int result = corpus_add(&corpus, follower->folder, CORPUS_QUEUE);
    follower->next_look = start + MAX(LOOK_PERIOD, (clock_now() - start) * LOOK_PAUSE);
    result = result ?: solver_add_inputs(follower->solver, &corpus);
    corpus_finish(&corpus);
    return result;
}

static int follow(struct follower *follower)
{
    int result = look(follower);
    /* The seeds, and what was found before, are no one's yield. */
    follower->others_total = solver_totals(follower->solver)->new_inputs;
    follower->resumed = clock_now();
    while (result >= 0 && !solver_is_over(follower->solver)) {
        result = clock_now() >= follower->next_look ? look(follower) : 0;
        result = result ?: solver_step(follower->solver);
        if (result == 0 && !solver_is_over(follower->solver))
            rest(follower, time_after(follower->next_look, clock_now()));
    }
    return MIN(result, 0);
}

int solver_follow(struct solver_options options, const char *campaign_folder)
{
    struct follower follower = {campaign_folder};
    char *finds = text_format("%s/" SOLVER_FOLDER "/queue", campaign_folder);
    char *faults = text_format("%s/" SOLVER_FOLDER "/crashes", campaign_folder);
    options.find_folder = finds;
    options.fault_folder = faults;
    options.on_progress = keep_to_share;
    options.context = &follower;
    int result = finds && faults ? 0 : -ERROR_MEMORY;
    result = result ?: file_make_folder(finds);
    result = result ?: file_make_folder(faults);
    result = result ?: solver_create(&options, &follower.solver);
    result = result ?: follow(&follower);
    solver_destroy(follower.solver);
    free(finds);
    free(faults);
    return result;
}
