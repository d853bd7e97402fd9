#include "forkserver/process/sysroot.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "image/elf.h"

#define INCLUDE "include"

enum {
    MAX_SETTINGS_SIZE = 1 << 20,
    MAX_SETTINGS_FILES = 256,
};

_Static_assert(SYSROOT_PATH_SIZE == PATH_MAX, "either holds a path");

int sysroot_settle(const char **option, char folder[PATH_MAX])
{
    struct stat status;
    if (!*option)
        return 0;
    if (!realpath(*option, folder) || stat(folder, &status) < 0)
        return fail(ERROR_INPUT, "--sysroot: cannot open '%s': %m", *option);
    if (!S_ISDIR(status.st_mode))
        return fail(ERROR_INPUT, "--sysroot: %s is no folder; unpack or mount the image first",
                    *option);
    *option = folder[1] ? folder : NULL;
    return 0;
}

static long read_link(const char *path, char *text, size_t room)
{
    ssize_t length = readlink(path, text, room);
    return length < 0 ? -errno : length;
}

long sysroot_find_in(const struct sysroot_view *view, const char *path, bool follows_last,
                     char found[PATH_MAX])
{
    struct sysroot_search search = {view, read_link, follows_last};
    search.found = found;
    return strlen(path) < PATH_MAX ? sysroot_locate(&search, path) : -ENAMETOOLONG;
}

void sysroot_find(const char *folder, const char *path, char found[PATH_MAX])
{
    struct sysroot_view view = {0};
    snprintf(view.folder, sizeof view.folder, "%s", folder ?: "");
    if (sysroot_find_in(&view, path, true, found) <= 0)
        snprintf(found, PATH_MAX, "%s", path);
}

void sysroot_find_from(const char *folder, const char *directory, const char *name,
                       char found[PATH_MAX])
{
    char path[2 * PATH_MAX], real[PATH_MAX];
    bool is_relative = name[0] != '/';
    snprintf(path, sizeof path, "%s%s%s", is_relative ? directory : "", is_relative ? "/" : "",
             name);
    /* The kernel may follow links only as far as the sysroot. */
    for (char *rest = path; (rest = strchr(rest + 1, '/'));) {
        *rest = '\0';
        bool is_within = realpath(path, real) && sysroot_within(folder, real);
        *rest = '/';
        if (is_within && strlen(real) + strlen(rest) < sizeof real) {
            memcpy(real + strlen(real), rest, strlen(rest) + 1);
            sysroot_find(folder, real, found);
            return;
        }
    }
    sysroot_find(is_relative ? NULL : folder, path, found);
}

char *sysroot_name_outside(const char *folder, const char *path)
{
    char found[PATH_MAX];
    sysroot_find(folder, path, found);
    return text_format("%s%s", strcmp(found, path) == 0 ? "" : SYSROOT_ESCAPE, path);
}

static bool has(const char *folder, const char *path)
{
    char found[PATH_MAX];
    sysroot_find(folder, path, found);
    return sysroot_within(folder, found) && access(found, F_OK) == 0;
}

/* Appends the matches of a pattern, as the program would name them. */
static int add_matches(const char *folder, const char *pattern, text_list *paths)
{
    char escaped[2 * PATH_MAX], *end = escaped;
    for (const char *at = folder; *at; *end++ = *at++)
        if (strchr("*?[\\", *at))
            *end++ = '\\';
    *end = '\0';
    char *whole = text_format("%s%s%s", escaped, *pattern == '/' ? "" : "/etc/", pattern);
    glob_t matches = {0};
    int result = whole ? 0 : -ERROR_MEMORY;
    if (whole)
        glob(whole, 0, NULL, &matches);
    for (size_t i = 0; result == 0 && i < matches.gl_pathc; i++)
        result = text_list_adopt(paths, text_format("%s", matches.gl_pathv[i] + strlen(folder)));
    globfree(&matches);
    free(whole);
    return result;
}

static int read_settings(const char *folder, const char *name, text_list *files, text_list *folders)
{
    char path[PATH_MAX], *text = NULL;
    sysroot_find(folder, name, path);
    if (access(path, R_OK) < 0)
        return 0;
    int result = file_read(path, MAX_SETTINGS_SIZE, &text, NULL);
    for (char *rest = text, *line; result == 0 && (line = text_next_line(&rest));) {
        line[strcspn(line, "#")] = '\0';
        line = text_trim(line);
        if (text_starts_with(line, INCLUDE))
            result = add_matches(folder, text_trim(line + strlen(INCLUDE)), files);
        else if (*line == '/' && has(folder, line))
            result = text_list_adopt(folders, text_format("%s", line));
    }
    free(text);
    return result;
}

/* Those of ld.so.conf that exist. */
static int list_library_folders(const char *folder, text_list *folders)
{
    text_list files = {0};
    int result = text_list_adopt(&files, text_format("/etc/ld.so.conf"));
    /* A file may include itself. */
    for (size_t i = 0; result == 0 && i < MIN(files.count, MAX_SETTINGS_FILES); i++)
        result = read_settings(folder, files.items[i], &files, folders);
    text_list_free(&files);
    return result;
}

int sysroot_find_library(const char *folder, const char *name, char **path)
{
    static const char *const usual[] = {"/lib/*-linux-*", "/usr/lib/*-linux-*", "/lib*",
                                        "/usr/lib*"};
    text_list folders = {0};
    int result = list_library_folders(folder, &folders);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        result = result ?: add_matches(folder, usual[i], &folders);
    *path = NULL;
    for (size_t i = 0; result == 0 && !*path && i < folders.count; i++) {
        char wanted[PATH_MAX], found[PATH_MAX];
        snprintf(wanted, sizeof wanted, "%s/%s", folders.items[i], name);
        sysroot_find(folder, wanted, found);
        if (has(folder, wanted) && !(*path = text_format("%s", found)))
            result = -ERROR_MEMORY;
    }
    text_list_free(&folders);
    if (result == 0 && !*path)
        return fail(ERROR_INPUT, "%s has no library %s; give its path", folder, name);
    return result;
}

int sysroot_find_other_loader(const char *folder, const char *usual, char **path)
{
    text_list loaders = {0};
    int result = has(folder, usual) ? 0 : add_matches(folder, "/lib/ld-*.so.[0-9]", &loaders);
    *path = NULL;
    if (result == 0 && loaders.count && !(*path = text_format("%s", loaders.items[0])))
        result = -ERROR_MEMORY;
    text_list_free(&loaders);
    return result;
}

/* A loader holds the names of the folders that it searches by itself. */
static bool searches_anyway(const struct module *loader, const char *name)
{
    char built_in[PATH_MAX];
    snprintf(built_in, sizeof built_in, "%s/", name);
    return elf_find_bytes(loader, 0, built_in, strlen(built_in) + 1);
}

static int stand_in_for_cache(const char *folder, const char *loader_name,
                              struct module_store *modules, struct environment *environment)
{
    char path[PATH_MAX];
    const struct module *loader = NULL;
    text_list folders = {0};
    sysroot_find(folder, loader_name, path);
    int result = module_store_open(modules, path, &loader);
    result = result ?: list_library_folders(folder, &folders);
    vec_each (name, &folders)
        if (result == 0 && !searches_anyway(loader, *name))
            result = environment_append(environment, "LD_LIBRARY_PATH", *name);
    text_list_free(&folders);
    return result;
}

static int reach_preloads(const char *folder, struct environment *environment)
{
    char *list = text_format("%s", environment_take(environment, "LD_PRELOAD"));
    int result = list ? 0 : -ERROR_MEMORY;
    for (char *rest = list, *name; result == 0 && (name = strsep(&rest, ": "));) {
        char found[PATH_MAX];
        sysroot_find(folder, name, found);
        bool is_hidden = access(found, F_OK) < 0 && access(name, F_OK) == 0;
        if (!*name)
            continue;
        char *item = text_format("%s%s", is_hidden ? SYSROOT_ESCAPE : "", name);
        result = item ? environment_append(environment, "LD_PRELOAD", item) : -ERROR_MEMORY;
        free(item);
    }
    free(list);
    return result;
}

int sysroot_adapt_environment(const char *folder, const struct module *executable,
                              struct module_store *modules, struct environment *environment)
{
    int result = reach_preloads(folder, environment);
    if (result == 0 && executable->interpreter && has(folder, executable->interpreter) &&
        !has(folder, "/etc/ld.so.cache"))
        result = stand_in_for_cache(folder, executable->interpreter, modules, environment);
    return result;
}
