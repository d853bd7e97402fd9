#include "image/pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* clang-format off */
static const char *const runtimes[] = {
    "ld.so*", "ld-linux*", "ld-musl-*", "ld-[0-9]*.so",
    "[[]vdso]", "linux-vdso.so*", "linux-gate.so*",
    "libc", "libm", "libmvec", "libpthread", "libdl", "librt", "libutil", "libresolv", "libanl",
    "libnsl.so.1", "libBrokenLocale", "libthread_db", "libc_malloc_debug",
    "libnss_*", "*/gconv/*.so",
    "libstdc++", "libc++", "libc++abi", "libgcc_s", "libatomic", "libunwind", "libunwind-*",
    "libasan", "libhwasan", "liblsan", "libtsan", "libubsan", "libclang_rt.*",
};
/* clang-format on */

static bool name_matches(const char *pattern, const char *name)
{
    size_t length = strlen(pattern);
    if (!name || strncmp(pattern, name, length) != 0)
        return name && fnmatch(pattern, name, 0) == 0;
    const char *rest = name + length;
    return !*rest || *rest == '.' || (*rest == '-' && isdigit((unsigned char)rest[1]));
}

static bool text_matches(const char *pattern, const struct module *module)
{
    if (strchr(pattern, '/'))
        return fnmatch(pattern, module->path, 0) == 0;
    return name_matches(pattern, module->name) || name_matches(pattern, module->soname);
}

bool pattern_is_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool pattern_matches(const char *pattern, const struct module *module)
{
    char path[PATH_MAX];
    if (text_matches(pattern, module) || fnmatch(pattern, module->path, 0) == 0)
        return true;
    if (strchr(pattern, '/'))
        return pattern_is_same_file(pattern, module->path) ||
               (realpath(module->path, path) && fnmatch(pattern, path, 0) == 0);
    int folder = (int)(module->name - module->path);
    return snprintf(path, sizeof path, "%.*s%s", folder, module->path, pattern) < PATH_MAX &&
           pattern_is_same_file(path, module->path);
}

bool pattern_is_runtime(const struct module *module)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (text_matches(runtimes[i], module))
            return true;
    return false;
}
