#include "coverage/profile/moved.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"

enum {
    MAX_LEVELS_UP = 3,    /* from the folder of the coverage file */
    MAX_FAILED_LOOKS = 8, /* for the inputs of one folder */
    CAMPAIGN_DEPTH = 3,   /* INSTANCE/queue/NAME */
};

/* A folder in which some end of an input's old path may lie. */
struct place {
    char *path;
    unsigned least_depth; /* of that end: the less is known of the folder, the more has to agree */
    bool only_campaigns;
};

struct search {
    VEC(struct place) places;
    struct table failures; /* by a hash of the old folder */
};

static int add_place(struct search *search, struct place place)
{
    int result = place.path ? vec_push(&search->places, place) : fail_memory();
    if (result < 0)
        free(place.path);
    return result;
}

/* A campaign that was renamed lies beside its report. */
static int add_subfolders(struct search *search, const char *parent)
{
    DIR *folder = opendir(parent);
    if (!folder)
        return 0;
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(folder));)
        if (file_is_visible(entry) && entry->d_type != DT_REG)
            result = add_place(search, (struct place){text_format("%s/%s", parent, entry->d_name),
                                                      CAMPAIGN_DEPTH, .only_campaigns = true});
    closedir(folder);
    return result;
}

static int list_places(struct search *search, const char *origin, const text_list *folders)
{
    int result = 0;
    vec_each (folder, folders) {
        if (result == 0 && access(*folder, X_OK) != 0)
            result = fail(ERROR_INPUT, "cannot read the inputs at %s: %m", *folder);
        result = result ?: add_place(search, (struct place){realpath(*folder, NULL), 1});
    }
    char *above = realpath(origin, NULL), *slash;
    for (int level = 0; level <= MAX_LEVELS_UP && above && (slash = strrchr(above, '/')); level++) {
        *slash = '\0';
        result = result ?: add_place(search, (struct place){strdup(above), 2});
        if (level <= 1)
            result = result ?: add_subfolders(search, above);
    }
    free(above);
    return result;
}

/* Sets `found` to a new string, if the input is there. The longest end of its path wins. */
static int look_in(const struct place *place, const char *old, char **found)
{
    unsigned depth = 0;
    for (const char *at = old; *at; at++)
        depth += *at == '/';
    if (place->only_campaigns && !text_starts_with(text_base_name(old), "id:"))
        return 0;
    for (const char *end = strchr(old, '/'); !*found && depth >= place->least_depth;
         end = strchr(end + 1, '/'), depth--) {
        if (!(*found = text_format("%s%s", place->path, end)))
            return -ERROR_MEMORY;
        if (access(*found, R_OK) != 0) {
            free(*found);
            *found = NULL;
        }
    }
    return 0;
}

static int find_input(struct search *search, struct profile_input *input)
{
    uint64_t folder = XXH3_64bits(input->path, text_base_name(input->path) - input->path);
    uint64_t *failures = table_insert(&search->failures, folder, 0);
    if (!failures || *failures == MAX_FAILED_LOOKS)
        return failures ? 0 : -ERROR_MEMORY;
    vec_each (place, &search->places) {
        char *found = NULL;
        int result = look_in(place, input->path, &found);
        if (result < 0)
            return result;
        if (!found)
            continue;
        free(input->path);
        input->path = found;
        /* The next input is likely to be here too. */
        struct place first = search->places.items[0];
        search->places.items[0] = *place;
        *place = first;
        *failures = 0;
        return 0;
    }
    ++*failures;
    return 0;
}

int profile_find_moved_inputs(struct profile *profile, const text_list *folders)
{
    struct search search = {0};
    int result = list_places(&search, profile->origin, folders);
    vec_each (input, &profile->inputs)
        if (result == 0 && access(input->path, F_OK) != 0)
            result = find_input(&search, input);
    vec_each (place, &search.places)
        free(place->path);
    vec_finish(&search.places);
    table_finish(&search.failures);
    return result;
}
