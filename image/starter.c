#include "image/starter.h"

#include "base/text.h"
#include "image/dynamic.h"

enum {
    PACKER_MARK_REACH = 1024
};

static bool is_among(const char *word, const char *const *list)
{
    while (*list && strcmp(*list, word) != 0)
        list++;
    return *list;
}

bool starter_is_loader(const struct module *module)
{
    /* What debuggers ask a loader for. A static program may have them too, but is marked. */
    static const char *const marks[] = {"_r_debug", "_dl_debug_addr", NULL};
    if (module->interpreter || !dynamic_is_library(module))
        return false;
    struct dynamic_symbols symbols = dynamic_symbols_of(module);
    GElf_Sym symbol;
    for (size_t i = 0; i < symbols.count; i++)
        if (is_among(dynamic_symbol_at(&symbols, i, &symbol), marks) && symbol.st_shndx)
            return true;
    return false;
}

const char *starter_loaded_program(const char *const *argv)
{
    static const char *const with_value[] = {
        "--library-path",         "--preload",           "--argv0", "--audit", "--inhibit-rpath",
        "--glibc-hwcaps-prepend", "--glibc-hwcaps-mask", NULL};
    static const char *const queries[] = {"--verify", "--help", "--version", NULL};
    /* Under this name, musl's loader only lists libraries. */
    if (strcmp(text_base_name(*argv), "ldd") == 0)
        return NULL;
    for (argv++; *argv && text_starts_with(*argv, "--"); argv++) {
        if (strcmp(*argv, "--") == 0)
            return argv[1];
        if (is_among(*argv, queries) || text_starts_with(*argv, "--list") ||
            (is_among(*argv, with_value) && !*++argv))
            return NULL;
    }
    return *argv;
}

bool starter_is_packer(const struct module *module)
{
    static const char mark[] = "UPX!";
    return !module->interpreter &&
           memmem(module->bytes, MIN(module->size, PACKER_MARK_REACH), mark, strlen(mark));
}

bool starter_is_packed_library(const struct module *module)
{
    return module->private->has_packed_code && module->private->dynamic.end;
}
