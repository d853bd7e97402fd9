/* Finds the file that a profile's module was measured in. */
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "coverage/analysis/steps.h"

struct search {
    const struct analysis *analysis;
    struct module_analysis *wanted;
    const struct module *other_build; /* of the same name, and not in the profile itself */
};

/* Gives whether it opened a module there. */
static bool try_file(struct search *search, const char *path)
{
    const struct profile_module *counts = search->wanted->counts;
    const struct module *module;
    if (search->wanted->module || module_store_open(search->analysis->store, path, &module) < 0)
        return false;
    if (strcmp(module->build_id, counts->build_id) == 0)
        search->wanted->module = module;
    else if (strcmp(text_base_name(path), text_base_name(counts->path)) == 0 &&
             !profile_find_module(search->analysis->profile, module->build_id))
        search->other_build = module;
    return true;
}

/* Files of one name cannot lie side by side, so every end of the module's path is tried. */
static int try_folder(struct search *search, const char *folder)
{
    for (const char *end = search->wanted->counts->path; end; end = strchr(end, '/')) {
        end += *end == '/';
        char *inside = text_format("%s/%s", folder, end);
        if (!inside)
            return -ERROR_MEMORY;
        try_file(search, inside);
        free(inside);
    }
    return 0;
}

int binaries_open(struct analysis *analysis, struct module_analysis *module,
                  const text_list *binaries)
{
    const struct profile_module *counts = module->counts;
    struct search search = {analysis, module};
    vec_each (given, binaries) {
        struct stat status;
        if (stat(*given, &status) != 0)
            return fail_errno("cannot read %s", *given);
        if (!S_ISDIR(status.st_mode))
            try_file(&search, *given);
        else if (try_folder(&search, *given) < 0)
            return -ERROR_MEMORY;
    }
    bool is_replaced = try_file(&search, counts->path);
    if (!module->module && search.other_build)
        return fail(ERROR_INPUT,
                    "%s is from another build of %s (%s, but the file is %s); name the build that "
                    "was profiled with --binary, or run `hwcov cov` again",
                    analysis->profile->origin ?: "the coverage", search.other_build->path,
                    counts->build_id, search.other_build->build_id);
    if (!module->module)
        log_warning("leaving %s out of the reports: %s; --binary can name a copy", counts->path,
                    is_replaced ? "another file has taken its place" : error_message());
    return 0;
}
