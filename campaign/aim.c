#include "campaign/aim.h"

#include "base/error.h"
#include "coverage/versions/versions.h"

static int list_modules(const struct space *space, module_list *modules)
{
    int result = 0;
    for (size_t i = 0; i < space_count(space) && result == 0; i++) {
        const struct placement *placement = space_at(space, i);
        bool is_listed = !placement->in_scope || !placement->module;
        vec_each (module, modules)
            is_listed |= *module == placement->module;
        if (!is_listed)
            result = vec_push(modules, placement->module);
    }
    return result;
}

static void announce(const struct module_diff *diff)
{
    size_t counts[FATE_COUNT] = {0};
    vec_each (function, &diff->functions)
        counts[function->fate]++;
    log_info("favouring %zu changed and %zu new functions of %s", counts[FATE_CHANGED],
             counts[FATE_NEW], diff->sides[VERSION_NEW].module->name);
}

static int compare(const text_list *olds, const module_list *modules, struct changes *changes)
{
    struct versions versions;
    int result =
        versions_init(&versions, olds, modules, &(text_list){0}) ?: changes_add(changes, &versions);
    for (size_t i = 0; i < versions.diffs.count && result == 0; i++)
        announce(versions.diffs.items[i]);
    if (result == 0 && !changes->list.count)
        log_warning("no code in scope has changed since %s, so none is favoured", olds->items[0]);
    versions_finish(&versions);
    return result;
}

static int recall(const char *folder, const module_list *modules, struct changes *changes)
{
    int result = changes_read(changes, folder);
    bool applies = !changes->list.count;
    vec_each (code, &changes->list)
        vec_each (module, modules)
            applies |= code->module == (*module)->identity;
    if (result == 0 && !applies) {
        log_warning("the changes that were favoured are those of another build; give "
                    "--changed-from again");
        changes->list.count = 0;
    }
    return result;
}

int aim_find(const text_list *olds, const struct space *space, const char *folder,
             struct changes *changes)
{
    module_list modules = {0};
    int result = list_modules(space, &modules);
    if (result == 0)
        result = olds->count ? compare(olds, &modules, changes) : recall(folder, &modules, changes);
    vec_finish(&modules);
    return result;
}
