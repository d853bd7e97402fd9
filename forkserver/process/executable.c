#include "forkserver/process/executable.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/call.h"
#include "arch/host.h"
#include "base/text.h"
#include "forkserver/process/sysroot.h"
#include "image/dynamic.h"
#include "image/starter.h"
#include "image/suggest.h"

#define USUAL_PATH "/usr/local/bin:/usr/bin:/bin"

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static int join_path(const struct target *target, const char *name, char **path)
{
    char found[PATH_MAX];
    if (target->sysroot)
        sysroot_find_from(target->sysroot, target->directory ?: ".", name, found);
    name = target->sysroot ? found : name;
    *path = target->directory && !target->sysroot && name[0] != '/'
                ? text_format("%s/%s", target->directory, name)
                : text_format("%s", name);
    return *path ? 0 : -ERROR_MEMORY;
}

/* 1 if it is found. */
static int search_folders(const char *sysroot, const char *folders, const char *name, char **path)
{
    for (;; folders += strcspn(folders, ":") + 1) {
        int length = (int)strcspn(folders, ":");
        char wanted[PATH_MAX], found[PATH_MAX];
        snprintf(wanted, sizeof wanted, "%.*s/%s", length ?: 1, length ? folders : ".", name);
        sysroot_find(sysroot, wanted, found);
        if (is_program(found) && (!sysroot || sysroot_within(sysroot, found)))
            return (*path = text_format("%s", found)) ? 1 : -ERROR_MEMORY;
        if (!folders[length])
            return 0;
    }
}

static int search_path(const char *sysroot, const char *name, char **path)
{
    int result = search_folders(sysroot, getenv("PATH") ?: USUAL_PATH, name, path);
    if (result == 0 && sysroot)
        result = search_folders(sysroot, USUAL_PATH ":/usr/sbin:/sbin", name, path);
    if (result != 0)
        return MIN(result, 0);
    return fail(ERROR_INPUT, "%s: no such program was found on PATH%s%s%s", name,
                sysroot ? " in " : "", sysroot ?: "",
                access(name, F_OK) == 0 ? "; for the file in this folder, put ./ before it" : "");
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

int executable_check_isa(const struct module *module)
{
    static const char *const kinds[] = {[ISA_X86_64] = "x86-64",
                                        [ISA_X86_32] = "32-bit x86",
                                        [ISA_X86_16] = "16-bit x86",
                                        [ISA_A64] = "AArch64"};
    if (module->isa == ISA_X86_32 && host_isa() == ISA_X86_64 && !host_runs(module->isa))
        return fail(ERROR_UNSUPPORTED,
                    "%s is 32-bit x86 code, and this hwcov was built without its 32-bit agent; "
                    "build it with -Di386=enabled",
                    module->path);
    if (!host_runs(module->isa))
        return fail(ERROR_UNSUPPORTED, "%s is %s code, which an %s machine does not run",
                    module->path, kinds[module->isa], host_name());
    if (module->private->word_size != isa_word_size(module->isa))
        return fail(ERROR_UNSUPPORTED,
                    "%s is %s code with 32-bit pointers (x32 or ILP32), which hwcov does not run",
                    module->path, kinds[module->isa]);
    return 0;
}

static int open_program(struct module_store *modules, const char *path, const struct module **found)
{
    if (access(path, F_OK) < 0)
        return fail(ERROR_INPUT, "cannot run %s: %s", path, strerror(errno));
    if (is_script(path))
        return fail(ERROR_INPUT,
                    "%s is a script, not an ELF program; name its interpreter first, "
                    "or the program that it starts",
                    path);
    int result = module_store_open(modules, path, found) ?: executable_check_isa(*found);
    if (result < 0)
        return result;
    const struct module *module = *found;
    /* Older linkers give a library an entry point, but only a loader needs no other library. */
    if (!module->entry || (dynamic_is_library(module) && !module->interpreter &&
                           elf_dynamic_value(module, DT_NEEDED)))
        return executable_refuse_library(module);
    return 0;
}

static int check_loader(struct module_store *modules, const char *sysroot,
                        const struct module *program)
{
    const char *name = program->interpreter;
    const struct module *loader;
    char path[PATH_MAX];
    sysroot_find(sysroot, name, path);
    if (sysroot && access(path, F_OK) < 0)
        return fail(ERROR_INPUT,
                    "%s needs the loader %s, which is missing from %s; give --sysroot the folder "
                    "that holds lib/, or unpack the C library there",
                    program->path, name, sysroot);
    if (access(path, F_OK) < 0)
        return fail(ERROR_INPUT,
                    "%s needs the loader %s, which is missing; install it%s, or give the root "
                    "folder that has it to --sysroot",
                    program->path, name,
                    strcmp(name, "/lib/ld-linux.so.2") == 0 ? " (Debian: libc6-i386)" : "");
    if (access(path, X_OK) < 0)
        return fail(ERROR_INPUT, "the loader %s is not executable: %m; try chmod +x", path);
    int result = sysroot ? module_store_open(modules, path, &loader) : 0;
    if (result == 0 && sysroot && loader->isa != program->isa)
        return fail(ERROR_INPUT,
                    "the loader %s is for another architecture than %s; check --sysroot", path,
                    program->path);
    return result;
}

/* A loader that is run as a command asks none of this of its program. */
static int check_kernel_starts(struct module_store *modules, const char *sysroot, const char *path,
                               const struct module *module)
{
    if (access(path, X_OK) < 0)
        return fail(ERROR_INPUT, "%s is not executable: %s; try chmod +x", path, strerror(errno));
    return module->interpreter ? check_loader(modules, sysroot, module) : 0;
}

static int open_loaded(struct module_store *modules, const struct target *target, const char *name,
                       const struct module **module)
{
    char *path = NULL;
    int result = join_path(target, name, &path);
    /* The loader may find a bare name among its libraries. */
    if (result == 0 && (strchr(name, '/') || access(path, F_OK) == 0))
        result = open_program(modules, path, module);
    free(path);
    return result;
}

int executable_locate(const struct target *target, const char *name, char **path)
{
    return strchr(name, '/') ? join_path(target, name, path)
                             : search_path(target->sysroot, name, path);
}

int executable_find(struct module_store *modules, const struct target *target, char **path,
                    const struct module **module)
{
    int result = executable_locate(target, target->argv[0], path);
    result = result ?: open_program(modules, *path, module);
    result = result ?: check_kernel_starts(modules, target->sysroot, *path, *module);
    const char *loaded =
        result == 0 && starter_is_loader(*module) ? starter_loaded_program(target->argv) : NULL;
    return loaded ? open_loaded(modules, target, loaded, module) : result;
}

int executable_explain_refusal(struct module_store *modules, const char *path, int number)
{
    const struct module *module;
    if (number == ENOEXEC && module_store_open(modules, path, &module) == 0 &&
        module->isa == ISA_X86_32)
        return fail(ERROR_UNSUPPORTED,
                    "%s is a 32-bit program, and this kernel runs none; boot it with "
                    "ia32_emulation=true, or use one that is built with CONFIG_IA32_EMULATION",
                    path);
    return fail(ERROR_INPUT, "cannot run %s: %s", path, strerror(number));
}
