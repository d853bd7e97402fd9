#include "coverage/versions/versions.h"

#include <ctype.h>
#include <elf.h>
#include <fts.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "image/dynamic.h"
#include "image/pattern.h"

enum {
    MAX_FILES = 1 << 20 /* in a folder of old binaries */
};

struct candidate {
    const struct module *module;
    bool is_named; /* by the user, who thus means it to be compared with something */
    bool is_taken;
};

typedef VEC(struct candidate) candidate_list;

bool versions_is_coverage(const char *path)
{
    char *inside = text_format("%s/" PROFILE_FILE_NAME, path);
    struct file_view file = {0};
    bool is_coverage = (inside && access(inside, F_OK) == 0) ||
                       (file_view_init(&file, path) == 0 &&
                        (file.size < SELFMAG || memcmp(file.bytes, ELFMAG, SELFMAG) != 0));
    file_view_finish(&file);
    free(inside);
    return is_coverage;
}

/* "libxml2" of libxml2.so.2.9.14, and "app" of app-1.2. */
static size_t stem_length(const char *name)
{
    size_t length = 0;
    while (name[length] && name[length] != '.' &&
           !(name[length] == '-' && isdigit((uint8_t)name[length + 1])))
        length++;
    return length;
}

static bool is_named_like(const char *name, const struct module *module)
{
    size_t length = stem_length(name);
    return (length == stem_length(module->name) && strncmp(name, module->name, length) == 0) ||
           pattern_matches(name, module);
}

static int add_folder(struct versions *versions, const char *path, const module_list *news,
                      candidate_list *olds)
{
    FTS *walk =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        return fail_errno("cannot read the folder %s", path);
    int result = 0;
    size_t seen = 0;
    for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        if (++seen > MAX_FILES)
            result = fail(ERROR_LIMIT, "%s holds more than %d files; name the old binaries", path,
                          MAX_FILES);
        bool is_wanted = false;
        vec_each (new, news)
            is_wanted |= entry->fts_info == FTS_F && is_named_like(entry->fts_name, *new);
        const struct module *module;
        if (is_wanted && module_store_open(versions->store, entry->fts_path, &module) == 0)
            result = result ?: vec_push(olds, (struct candidate){module});
    }
    fts_close(walk);
    return result;
}

static int add_coverage(struct versions *versions, const char *path, const text_list *binaries,
                        candidate_list *olds)
{
    if (versions->profile.origin)
        return fail(ERROR_USAGE, "only one report can be the old version; merge them first");
    struct analysis_options options = {.binaries = *binaries, .skips_lines = true};
    int result = profile_read(&versions->profile, path)
                     ?: analysis_init(&versions->analysis, &versions->profile, &options);
    vec_each (module, &versions->analysis.modules)
        result = result ?: vec_push(olds, (struct candidate){module->module});
    return result;
}

static int add_candidates(struct versions *versions, const char *path, const module_list *news,
                          const text_list *binaries, candidate_list *olds)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return fail(ERROR_INPUT, "cannot open %s: %m", path);
    if (versions_is_coverage(path))
        return add_coverage(versions, path, binaries, olds);
    if (S_ISDIR(status.st_mode))
        return add_folder(versions, path, news, olds);
    const struct module *module;
    return module_store_open(versions->store, path, &module)
               ?: vec_push(olds, (struct candidate){module, .is_named = true});
}

/* The surest first. */
enum kinship {
    KIN_IDENTICAL,
    KIN_NAME,
    KIN_SONAME,
    KIN_STEM,
    KIN_ONLY_OF_ITS_KIND,
    KIN_COUNT,
};

static size_t count_of_kind(const candidate_list *list, bool is_library)
{
    size_t count = 0;
    vec_each (candidate, list)
        count += !candidate->is_taken && dynamic_is_library(candidate->module) == is_library;
    return count;
}

static bool are_kin(const struct versions *versions, enum kinship kinship,
                    const candidate_list sides[2], const struct candidate *candidate,
                    const struct module *new)
{
    const struct module *old = candidate->module;
    bool is_library = dynamic_is_library(new);
    switch (kinship) {
    case KIN_IDENTICAL:
        return old->identity == new->identity &&module_content_hash(old) ==
               module_content_hash(new);
    case KIN_NAME:
        return strcmp(old->name, new->name) == 0;
    case KIN_SONAME:
        return old->soname && new->soname &&strcmp(old->soname, new->soname) == 0;
    case KIN_STEM:
        return is_named_like(old->name, new) && dynamic_is_library(old) == is_library;
    default:
        /* Programs of two names that share a library may as well be two harnesses for it. */
        return dynamic_is_library(old) == is_library &&
               (candidate->is_named || (!is_library && !versions->identical)) &&
               count_of_kind(&sides[VERSION_OLD], is_library) == 1 &&
               count_of_kind(&sides[VERSION_NEW], is_library) == 1;
    }
}

static int pair_up(struct versions *versions, candidate_list sides[2], enum kinship kinship)
{
    int result = 0;
    vec_each (new, &sides[VERSION_NEW]) {
        vec_each (old, &sides[VERSION_OLD]) {
            if (result < 0 || old->is_taken || new->is_taken ||
                !are_kin(versions, kinship, sides, old, new->module))
                continue;
            old->is_taken = new->is_taken = true;
            if (kinship == KIN_IDENTICAL)
                versions->identical++;
            else if ((result = vec_push(&versions->diffs, NULL)) == 0)
                result = module_diff_create(old->module, new->module,
                                            &versions->diffs.items[versions->diffs.count - 1]);
        }
    }
    return result;
}

static int check_pairs(const struct versions *versions, const candidate_list sides[2],
                       const char *first_old)
{
    const char *lonely = versions->diffs.count || versions->identical ? NULL : first_old;
    vec_each (old, &sides[VERSION_OLD])
        if (old->is_named && !old->is_taken)
            lonely = old->module->path;
    if (lonely)
        return fail(ERROR_INPUT,
                    "%s is no old version of %s%s; give the old binary itself, under the new one's "
                    "file name",
                    lonely,
                    sides[VERSION_NEW].count ? sides[VERSION_NEW].items->module->name : "anything",
                    sides[VERSION_NEW].count > 1 ? " or of another module in scope" : "");
    return 0;
}

int versions_init(struct versions *versions, const text_list *olds, const module_list *news,
                  const text_list *binaries)
{
    *versions = (struct versions){0};
    candidate_list sides[2] = {0};
    int result = module_store_create(&versions->store);
    vec_each (path, olds)
        result = result ?: add_candidates(versions, *path, news, binaries, &sides[VERSION_OLD]);
    vec_each (module, news)
        result = result ?: vec_push(&sides[VERSION_NEW], (struct candidate){*module});
    for (enum kinship kinship = 0; kinship < KIN_COUNT; kinship++)
        result = result ?: pair_up(versions, sides, kinship);
    result = result ?: check_pairs(versions, sides, olds->items[0]);
    vec_finish(&sides[VERSION_OLD]);
    vec_finish(&sides[VERSION_NEW]);
    return result;
}

int versions_init_for(struct versions *versions, const text_list *olds, const struct analysis *new,
                      const text_list *binaries)
{
    *versions = (struct versions){0};
    module_list news = {0};
    int result = 0;
    vec_each (module, &new->modules)
        result = result ?: vec_push(&news, module->module);
    result = result ?: versions_init(versions, olds, &news, binaries);
    vec_finish(&news);
    return result;
}

void versions_finish(struct versions *versions)
{
    vec_each (diff, &versions->diffs)
        module_diff_destroy(*diff);
    vec_finish(&versions->diffs);
    analysis_finish(&versions->analysis);
    profile_finish(&versions->profile);
    module_store_destroy(versions->store);
    versions->store = NULL;
}
