#include "collector/source.h"

#include <stdlib.h>

#include "base/error.h"
#include "collector/perf/perf.h"
#include "collector/soft.h"

const char *const source_names[] = {"auto", "pt", "etm", "soft", "soft-pt", "none", NULL};

static int none_check(void)
{
    return 0;
}

static int none_create(const struct source_config *config UNUSED, struct source **source)
{
    *source = calloc(1, sizeof **source);
    if (!*source)
        return fail_memory();
    (*source)->ops = source_find(SOURCE_NONE);
    return 0;
}

static void none_destroy(struct source *source)
{
    free(source);
}

static const struct source_ops source_none_ops = {
    .kind = SOURCE_NONE,
    .check = none_check,
    .create = none_create,
    .destroy = none_destroy,
};

static const struct source_ops *const sources[] = {
    &source_pt_ops, &source_etm_ops, &source_soft_ops, &source_soft_pt_ops, &source_none_ops,
};

const struct source_ops *source_find(enum source_kind kind)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (sources[i]->kind == kind)
            return sources[i];
    return NULL;
}

static int choose_named(enum source_kind kind, bool may_lose, const struct source_ops **ops)
{
    const struct source_ops *found = source_find(kind);
    if (!found)
        return fail(
            ERROR_UNSUPPORTED,
            "there is no source '%s' for this architecture; 'hwcov doctor' lists the others",
            source_names[kind]);
    int result = found->check();
    if (result < 0 && !(may_lose && result == -ERROR_LIMIT))
        return fail(-result, "source '%s' does not work here: %s", source_names[kind],
                    error_message());
    *ops = found;
    return 0;
}

int source_choose(enum source_kind kind, const struct source_ops **ops)
{
    static const enum source_kind preferred[] = {SOURCE_PT, SOURCE_ETM, SOURCE_SOFT};
    if (kind != SOURCE_AUTO)
        return choose_named(kind, true, ops);
    for (size_t i = 0; i < COUNT_OF(preferred); i++) {
        int result = choose_named(preferred[i], false, ops);
        if (result == 0)
            return 0;
        /* Absent hardware is the usual case. Hardware that is there but refused is worth a word. */
        if (result == -ERROR_UNSUPPORTED)
            log_debug("%s", error_message());
        else
            log_warning_once("%s", error_message());
    }
    return fail(ERROR_UNSUPPORTED,
                "no source of coverage works here: there is no usable trace unit, and no software "
                "source for this architecture; 'hwcov doctor' says why. What still works: "
                "'--source none' (CmpLog, snapshots, the heap checker and triage, without edges) "
                "and 'hwcov decode' on recordings");
}
