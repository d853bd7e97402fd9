/* Finds the file that a profile's module was measured in. */
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "report/analysis/steps.h"

struct search {
    struct module_store *store;
    struct module_analysis *wanted;
    const struct module *other_build; /* of the same name */
};

static void try_file(struct search *search, const char *path)
{
    const struct profile_module *counts = search->wanted->counts;
    const struct module *module;
    if (search->wanted->module || module_store_open(search->store, path, &module) < 0)
        return;
    if (strcmp(module->build_id, counts->build_id) == 0)
        search->wanted->module = module;
    else if (strcmp(text_base_name(path), text_base_name(counts->path)) == 0)
        search->other_build = module;
}

int binaries_open(struct analysis *analysis, struct module_analysis *module,
                  const text_list *binaries)
{
    const struct profile_module *counts = module->counts;
    struct search search = {analysis->store, module};
    vec_each (given, binaries) {
        struct stat status;
        if (stat(*given, &status) != 0)
            return fail_errno("cannot read %s", *given);
        char *inside = text_format("%s/%s", *given, text_base_name(counts->path));
        if (!inside)
            return -ERROR_MEMORY;
        try_file(&search, S_ISDIR(status.st_mode) ? inside : *given);
        free(inside);
    }
    try_file(&search, counts->path);
    if (!module->module && search.other_build)
        return fail(ERROR_INPUT,
                    "%s is from another build of %s (%s, but the file is %s); name the build that "
                    "was profiled with --binary, or run `hwcov cov` again",
                    analysis->profile->origin ?: "the coverage", search.other_build->path,
                    counts->build_id, search.other_build->build_id);
    if (!module->module)
        log_warning("leaving %s out of the reports: %s; --binary can name a copy",
                    text_base_name(counts->path), error_message());
    return 0;
}
