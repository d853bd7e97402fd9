#include "coverage/analysis/sources.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/search.h"
#include "base/text.h"
#include "coverage/profile/profile.h"

void sources_finish(struct sources *sources)
{
    vec_each (file, &sources->files) {
        free(file->path);
        vec_each (function, &file->functions)
            free(function->name);
        vec_finish(&file->lines);
        vec_finish(&file->branches);
        vec_finish(&file->functions);
    }
    vec_finish(&sources->files);
    table_finish(&sources->index);
}

/* Removes ".", ".." and doubled slashes in place, so that a file has one name. */
static void tidy_path(char *path)
{
    char *root = path + (path[0] == '/'), *into = root;
    for (const char *part = root; *part;) {
        size_t length = strcspn(part, "/");
        const char *next = part + length + (part[length] == '/');
        if (length == 2 && strncmp(part, "..", 2) == 0 && into > root) {
            while (into > root && *--into != '/')
                ;
        } else if (length > 1 || (length == 1 && part[0] != '.')) {
            if (into > root)
                *into++ = '/';
            memmove(into, part, length);
            into += length;
            if (length == 2 && strncmp(into - 2, "..", 2) == 0 && *next)
                root = into + 1, *into++ = '/';
        }
        part = next;
    }
    *into = '\0';
}

/* Takes over `path`. */
static char *apply_maps(const struct sources *sources, char *path)
{
    vec_each (map, &sources->maps) {
        size_t length = strcspn(*map, "=");
        const char *replacement = *map + length + ((*map)[length] == '=');
        while (length && (*map)[length - 1] == '/')
            length--;
        if (strncmp(path, *map, length) == 0 && path[length] == '/') {
            char *mapped = text_format("%s%s", replacement, path + length);
            free(path);
            return mapped;
        }
    }
    return path;
}

/* A new string. ".." is left to the kernel where it can be, as it may follow a link. */
static char *resolve_path(const struct sources *sources, const char *folder, const char *name)
{
    bool is_relative = folder && name[0] != '/';
    char *path = text_format("%s%s%s", is_relative ? folder : "", is_relative ? "/" : "", name);
    path = path ? apply_maps(sources, path) : NULL;
    char *real = path && (path[0] != '/' || strstr(path, "/../")) ? realpath(path, NULL) : NULL;
    if (real)
        free(path);
    else if (path)
        tidy_path(path);
    return real ?: path;
}

int sources_find(struct sources *sources, const char *folder, const char *name, uint32_t *file)
{
    char *path = resolve_path(sources, folder, name);
    if (!path)
        return -ERROR_MEMORY;
    XXH128_hash_t hash = XXH3_128bits(path, strlen(path));
    const uint64_t *known = table_find(&sources->index, hash.low64, hash.high64);
    *file = known ? *known : sources->files.count;
    struct stat status;
    bool is_readable =
        !known && stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, R_OK) == 0;
    int result = 0;
    if (!known) {
        result = table_set(&sources->index, hash.low64, hash.high64, *file);
        result = result ?: vec_push(&sources->files, (struct source_file){path, is_readable});
    }
    if (known || result < 0)
        free(path);
    return result;
}

int sources_add_line(struct sources *sources, struct source_place place, uint64_t count)
{
    struct source_file *file = &sources->files.items[place.file];
    return vec_push(&file->lines, (struct source_line){place.line, count});
}

int sources_add_branch(struct sources *sources, struct source_place place, const uint64_t counts[2])
{
    struct source_file *file = &sources->files.items[place.file];
    struct source_branch branch = {place.line, file->branches.count, {counts[0], counts[1]}};
    return vec_push(&file->branches, branch);
}

int sources_add_function(struct sources *sources, struct source_place place, const char *name,
                         uint64_t calls)
{
    struct source_file *file = &sources->files.items[place.file];
    struct source_function function = {strdup(name), place.line, calls};
    int result = function.name ? vec_push(&file->functions, function) : fail_memory();
    if (result < 0)
        free(function.name);
    return result;
}

static int compare_lines(const void *left, const void *right)
{
    const struct source_line *a = left, *b = right;
    return COMPARE(a->line, b->line);
}

static int compare_branches(const void *left, const void *right)
{
    const struct source_branch *a = left, *b = right;
    return COMPARE(a->line, b->line) ?: COMPARE(a->order, b->order);
}

static int compare_names(const void *left, const void *right)
{
    const struct source_function *a = left, *b = right;
    return strcmp(a->name, b->name) ?: COMPARE(a->line, b->line);
}

static int compare_functions(const void *left, const void *right)
{
    const struct source_function *a = left, *b = right;
    return COMPARE(a->line, b->line) ?: strcmp(a->name, b->name);
}

static void settle_lines(struct source_file *file)
{
    vec_sort(&file->lines, compare_lines);
    size_t kept = 0;
    vec_each (line, &file->lines) {
        struct source_line *last = kept ? &file->lines.items[kept - 1] : NULL;
        if (last && last->line == line->line)
            last->count = count_add(last->count, line->count);
        else
            file->lines.items[kept++] = *line;
    }
    file->lines.count = kept;
}

/* Lambdas, and overloads with no linkage name, share a name though they are different functions. */
static void settle_functions(struct source_file *file)
{
    vec_sort(&file->functions, compare_names);
    size_t kept = 0;
    vec_each (function, &file->functions) {
        struct source_function *last = kept ? &file->functions.items[kept - 1] : NULL;
        if (last && compare_names(last, function) == 0) {
            last->calls = count_add(last->calls, function->calls);
            free(function->name);
            continue;
        }
        if (last && strcmp(last->name, function->name) == 0)
            last->has_namesake = function->has_namesake = true;
        file->functions.items[kept++] = *function;
    }
    file->functions.count = kept;
    vec_sort(&file->functions, compare_functions);
}

void sources_settle(struct sources *sources)
{
    vec_each (file, &sources->files) {
        settle_lines(file);
        settle_functions(file);
        vec_sort(&file->branches, compare_branches);
    }
}

struct range sources_branches_of(const struct source_file *file, const struct source_line *line)
{
    struct range indexes = {vec_partition(&file->branches, branch, branch->line < line->line),
                            vec_partition(&file->branches, branch, branch->line <= line->line)};
    bool has_run = false;
    for (size_t i = indexes.start; i < indexes.end; i++)
        has_run |= file->branches.items[i].counts[0] || file->branches.items[i].counts[1];
    return line->count && !has_run ? (struct range){0} : indexes;
}
