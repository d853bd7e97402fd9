#include "shadow/functions.h"

#include "shadow/bytes.h"
#include "shadow/libc.h"
#include "shadow/modules.h"

long functions_missing(void)
{
    libc_set_errno(ENOSYS);
    return -1;
}

/* The first call hands the message out, and the second frees it. */
static void forget_error(void)
{
    dlerror();
    dlerror();
}

void *functions_find(const char *name)
{
    if (control.is_static)
        return NULL;
    int saved = errno;
    void *address = dlsym(RTLD_NEXT, name);
    if (!address)
        forget_error();
    errno = saved;
    return address;
}

/* RTLD_NEXT gives a function's oldest version before glibc 2.36, and never one that is kept only
 * for old programs. */
static void *find_in_right_version(const char *name)
{
    static const char *const versions[][2] = {
        {"regexec", "GLIBC_2.3.4"}, {"quick_exit", "GLIBC_2.24"}, {"xstatat", "GLIBC_2.4"},
#if UINTPTR_MAX == UINT32_MAX
        {"xstat64", "GLIBC_2.2"},   {"xstat", "GLIBC_2.0"},       {"fnmatch", "GLIBC_2.2.3"},
        {"fopen", "GLIBC_2.1"},     {"popen", "GLIBC_2.1"},       {"fclose", "GLIBC_2.1"},
#else
        {"xstat", "GLIBC_2.2.5"},   {"xstat", "GLIBC_2.17"},
#endif
    };
    void *address = functions_find(name);
    if (control.is_static || !LIBC_HAS(gnu_get_libc_version))
        return address;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (!bytes_search(name, versions[i][0]) || (address && !functions_are_libcs(address)))
            continue;
        void *found = dlvsym(RTLD_NEXT, name, versions[i][1]);
        if (found)
            return found;
        forget_error();
    }
    return address;
}

void *functions_resolve(struct heap_function *function)
{
    void *address =
        find_in_right_version((const char *)function->name) ?: (void *)functions_missing;
    if (!control.is_static)
        function->original = (uintptr_t)address;
    return address;
}

void functions_resolve_all(void)
{
    for (struct heap_function *each = (struct heap_function *)control.functions;
         each != (struct heap_function *)control.functions_end; each++)
        if (!each->original &&
            (each->reach <= HEAP_UNLESS_ALIASED || each->reach == HEAP_IF_DYNAMIC))
            functions_resolve(each);
}

bool functions_are_glibcs(const void *original)
{
    if (control.is_static)
        return LIBC_HAS(_dl_non_dynamic_init);
    return LIBC_HAS(gnu_get_libc_version) && functions_are_libcs(original);
}

bool functions_are_libcs(const void *original)
{
    static const void *sample;
    sample = sample ?: functions_find("getauxval");
    return module_holds_both(original, sample);
}

static bool is_first_library(void)
{
    const struct link_map *map = _r_debug.r_map->l_next;
    if (map->l_addr == getauxval(AT_SYSINFO_EHDR)) /* the vDSO */
        map = map->l_next;
    return runtime_owns_code(map->l_addr);
}

/* A program at a fixed address that takes a function's address exports a stub for it. That is no
 * definition, and leads to the first library that has one. */
bool functions_are_ours(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    if (runtime_owns_code((uintptr_t)address))
        return true;
    Dl_info module;
    const ElfW(Sym) *symbol = NULL;
    return LIBC_HAS(dladdr1) && dladdr1(address, &module, (void **)&symbol, RTLD_DL_SYMENT) &&
           symbol && symbol->st_shndx == SHN_UNDEF && is_first_library();
}
