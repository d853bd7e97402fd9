#include "base/installed.h"

#include "base/text.h"
#include "config.h"

/* Takes over `path`. */
static char *resolve(char *path)
{
    char *found = path ? realpath(path, NULL) : NULL;
    free(path);
    return found;
}

/* Beside this program in a build folder or an installed tree, or else where it was installed. */
char *installed_find(const char *source_folder, const char *name)
{
    const char *const places[][2] = {
        {".", source_folder}, {"..", HWCOV_FOLDER_IN_PREFIX}, {"..", source_folder}};
    char *self = realpath("/proc/self/exe", NULL), *found = NULL;
    for (size_t i = 0; self && !found && i < COUNT_OF(places); i++)
        found = resolve(text_format("%.*s%s/%s/%s", (int)(text_base_name(self) - self), self,
                                    places[i][0], places[i][1], name));
    free(self);
    return found ?: resolve(text_format(HWCOV_FOLDER "/%s", name));
}
