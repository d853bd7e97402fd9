/* Go's runtime is known by the names in its function table. The standard libraries of C++ and
 * Rust and the sanitizers are known by their symbols; in a stripped program, as the functions
 * above abort() that never return. A static C library is all code from __libc_start_main on. */
#include "forkserver/stack/runtimes.h"

#include <string.h>

#include "base/text.h"
#include "image/demangle.h"
#include "image/elf.h"

/* Anywhere in a name. */
static const char *const sanitizer_marks[] = {"__asan", "__msan", "__ubsan", "__sanitizer",
                                              "__interceptor"};
static const char *const go_prefixes[] = {"runtime.", "runtime/internal/", "internal/runtime/",
                                          "internal/bytealg."};
/* Of namespace std with its abbreviations, the ABI's helpers, and operators new and delete. Then
 * those of Rust's functions that are not mangled. */
static const char *const library_prefixes[] = {
    "_ZSt",
    "_ZNSt",
    "_ZNKSt",
    "_ZNSa",
    "_ZNSs",
    "_ZNKSs",
    "_ZN9__gnu_cxx",
    "_ZNK9__gnu_cxx",
    "_Znw",
    "_Zna",
    "_ZdlPv",
    "_ZdaPv",
    "__cxa_",
    "_Unwind_",
    "_ZN10__cxxabiv1",
    "__clang_call_terminate",
    "__gxx_personality",
    "rust_panic",
    "rust_begin_unwind",
    "rust_oom",
    "__rust_",
    "__rdl_",
    "__rg_",
};
static const char *const rust_crates[] = {
    "std::", "core::", "alloc::", "__rustc::", "panic_abort::", "panic_unwind::"};

static bool has_prefix(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* A path, or a type with no path, such as `usize` or `[T]`. */
static bool is_standard_rust_type(const char *type)
{
    type += strspn(type, "<&*[(");
    return has_prefix(type, rust_crates, COUNT_OF(rust_crates)) ||
           type[strcspn(type, ":>")] != ':' || text_starts_with(type + strcspn(type, ": "), " as ");
}

/* In `<TYPE as TRAIT>::method`, either may be the program's, and then the method is. */
static bool is_standard_rust(const char *name)
{
    if (*name != '<')
        return has_prefix(name, rust_crates, COUNT_OF(rust_crates));
    const char *trait = strstr(name, " as ");
    return is_standard_rust_type(name) && (!trait || is_standard_rust_type(trait + strlen(" as ")));
}

enum runtime_part runtimes_part_of(const char *symbol)
{
    for (size_t i = 0; i < COUNT_OF(sanitizer_marks); i++)
        if (strstr(symbol, sanitizer_marks[i]))
            return RUNTIME_CLOSED;
    if (has_prefix(symbol, go_prefixes, COUNT_OF(go_prefixes)))
        return RUNTIME_CLOSED;
    char *rust = demangle_rust(symbol);
    bool is_library = rust ? is_standard_rust(rust)
                           : has_prefix(symbol, library_prefixes, COUNT_OF(library_prefixes));
    free(rust);
    return is_library ? RUNTIME_OPEN : RUNTIME_NONE;
}

bool runtimes_are_linked_into(const struct module *module)
{
    /* What libstdc++, libc++ and Rust's std say as they give up. */
    static const char *const messages[] = {"terminate called after throwing",
                                           "exception of type %s", "RUST_BACKTRACE"};
    /* Each crash asks, and a search of a large program takes longer than a run. */
    static _Thread_local uint64_t known_identity;
    static _Thread_local bool known_answer;
    if (known_identity == module->identity)
        return known_answer;
    known_identity = module->identity;
    known_answer = false;
    for (size_t i = 0; i < COUNT_OF(messages) && !known_answer; i++)
        known_answer = elf_find_bytes(module, 0, messages[i], strlen(messages[i]));
    return known_answer;
}
