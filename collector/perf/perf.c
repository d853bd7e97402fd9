#include "collector/perf/perf.h"

#include "collector/perf/capture.h"
#include "collector/perf/selftest.h"
#include "collector/perf/sinks.h"
#include "collector/perf/trial.h"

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

static bool etm_take_seat(struct source_seat *seat)
{
    struct pmu_request request;
    return pmu_request_init(&request) < 0 || sinks_take_seat(&request, seat);
}

static size_t etm_count_seats(void)
{
    struct pmu_request request;
    return pmu_request_init(&request) < 0 ? SIZE_MAX : sinks_count_seats(&request);
}

static int traceless_check(void)
{
    return trial_run(pmu_discover_software, &(struct trial){0});
}

static int traceless_create(const struct source_config *config, struct source **source)
{
    return capture_create(&source_traceless_ops, pmu_discover_software, config, source);
}

#define SHARED_OPS                                                                          \
    .destroy = capture_destroy, .before_fork = capture_before_fork, .begin = capture_begin, \
    .code_changed = capture_code_changed, .end = capture_end,                               \
    .last_branches = capture_last_branches, .forget = capture_forget,                       \
    .save_recording = capture_save_recording

const struct source_ops source_pt_ops = {
    .kind = SOURCE_PT, .check = pt_check, .create = pt_create, SHARED_OPS};
const struct source_ops source_etm_ops = {.kind = SOURCE_ETM,
                                          .check = etm_check,
                                          .create = etm_create,
                                          .take_seat = etm_take_seat,
                                          .count_seats = etm_count_seats,
                                          SHARED_OPS};
const struct source_ops source_traceless_ops = {
    .kind = SOURCE_NONE, .check = traceless_check, .create = traceless_create, SHARED_OPS};
