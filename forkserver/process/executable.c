#include "forkserver/process/executable.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/call.h"
#include "arch/host.h"
#include "base/text.h"
#include "image/dynamic.h"
#include "image/starter.h"
#include "image/suggest.h"

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static int search_path(const char *name, char **path)
{
    const char *folders = getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin";
    for (;; folders += strcspn(folders, ":") + 1) {
        int length = (int)strcspn(folders, ":");
        *path = text_format("%.*s/%s", length ?: 1, length ? folders : ".", name);
        if (!*path)
            return -ERROR_MEMORY;
        if (is_program(*path))
            return 0;
        free(*path);
        *path = NULL;
        if (!folders[length])
            return fail(ERROR_INPUT, "%s: no such program was found on PATH%s", name,
                        access(name, F_OK) == 0 ? "; for the file in this folder, put ./ before it"
                                                : "");
    }
}

static bool is_script(const char *path)
{
    char start[2] = "";
    FILE *file = fopen(path, "re");
    bool found = file && fread(start, 1, 2, file) == 2 && memcmp(start, "#!", 2) == 0;
    if (file)
        fclose(file);
    return found;
}

int executable_refuse_library(const struct module *module)
{
    error_set("%s is a library with no entry point and no " HARNESS_FUNCTION
              "; name a function, as in --call 'parse(data, size)'",
              module->path);
    suggest_functions(module, "parse_decode_read_memory");
    return -ERROR_INPUT;
}

static int open_program(struct module_store *modules, const char *path, const struct module **found)
{
    static const char *const kinds[] = {[ISA_X86_64] = "an x86-64",
                                        [ISA_X86_32] = "a 32-bit x86",
                                        [ISA_X86_16] = "a 16-bit x86",
                                        [ISA_A64] = "an AArch64"};
    if (access(path, F_OK) < 0)
        return fail(ERROR_INPUT, "cannot run %s: %s", path, strerror(errno));
    if (is_script(path))
        return fail(ERROR_INPUT,
                    "%s is a script, not an ELF program; name its interpreter first, "
                    "or the program that it starts",
                    path);
    int result = module_store_open(modules, path, found);
    if (result < 0)
        return result;
    const struct module *module = *found;
    if (module->isa != host_isa())
        return fail(ERROR_UNSUPPORTED, "%s is %s program, and this hwcov runs only 64-bit %s ones",
                    path, kinds[module->isa], host_name());
    /* Older linkers give a library an entry point, but only a loader needs no other library. */
    if (!module->entry || (dynamic_is_library(module) && !module->interpreter &&
                           elf_dynamic_value(module, DT_NEEDED)))
        return executable_refuse_library(module);
    return 0;
}

/* A loader that is run as a command asks none of this of its program. */
static int check_kernel_starts(const char *path, const struct module *module)
{
    if (access(path, X_OK) < 0)
        return fail(ERROR_INPUT, "%s is not executable: %s; try chmod +x", path, strerror(errno));
    if (module->interpreter && access(module->interpreter, X_OK) < 0)
        return fail(ERROR_INPUT, "%s needs the loader %s, which is missing; install it", path,
                    module->interpreter);
    return 0;
}

static int join_path(const char *directory, const char *name, char **path)
{
    *path = directory && name[0] != '/' ? text_format("%s/%s", directory, name)
                                        : text_format("%s", name);
    return *path ? 0 : -ERROR_MEMORY;
}

static int open_loaded(struct module_store *modules, const char *name, const char *directory,
                       const struct module **module)
{
    char *path = NULL;
    int result = join_path(directory, name, &path);
    /* The loader may find a bare name among its libraries. */
    if (result == 0 && (strchr(name, '/') || access(path, F_OK) == 0))
        result = open_program(modules, path, module);
    free(path);
    return result;
}

int executable_locate(const char *name, const char *directory, char **path)
{
    return strchr(name, '/') ? join_path(directory, name, path) : search_path(name, path);
}

int executable_find(struct module_store *modules, const char *const *argv, const char *directory,
                    char **path, const struct module **module)
{
    int result = executable_locate(*argv, directory, path);
    result = result ?: open_program(modules, *path, module);
    result = result ?: check_kernel_starts(*path, *module);
    const char *loaded =
        result == 0 && starter_is_loader(*module) ? starter_loaded_program(argv) : NULL;
    return loaded ? open_loaded(modules, loaded, directory, module) : result;
}
