#include "forkserver/executable.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/text.h"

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

static int check(struct module_store *modules, const char *path, const struct module **found)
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
    if (!module->entry)
        return fail(ERROR_INPUT,
                    "%s has no entry point; for a library, run a program that loads it", path);
    if (access(path, X_OK) < 0)
        return fail(ERROR_INPUT, "%s is not executable: %s; try chmod +x", path, strerror(errno));
    if (module->interpreter && access(module->interpreter, X_OK) < 0)
        return fail(ERROR_INPUT, "%s needs the loader %s, which is missing; install it", path,
                    module->interpreter);
    return 0;
}

int executable_find(struct module_store *modules, const char *name, const char *directory,
                    char **path, const struct module **module)
{
    int result = 0;
    if (!strchr(name, '/'))
        result = search_path(name, path);
    else if (directory && name[0] != '/')
        *path = text_format("%s/%s", directory, name);
    else
        *path = text_format("%s", name);
    if (result == 0 && !*path)
        return -ERROR_MEMORY;
    return result ?: check(modules, *path, module);
}
