/* C++'s operators new and delete, under their mangled names. */
#include "shadow/allocator.h"
#include "shadow/libc.h"
#include "shadow/options.h"

/* How names spell size_t. */
#if UINTPTR_MAX == UINT32_MAX
#define SIZE_LETTER "j"
#define WITH_SIZE_LETTER(define, new, ...) define(new##j, j, __VA_ARGS__)
#else
#define SIZE_LETTER "m"
#define WITH_SIZE_LETTER(define, new, ...) define(new##m, m, __VA_ARGS__)
#endif

/* Every operator takes up to three words, so one type can pass any of them on. */
typedef void *(*cxx_operator)(uintptr_t, uintptr_t, uintptr_t);

/* If the program replaces malloc() or some operators, the rest must lead to those, as the C++
 * runtime's do. */
static bool program_has_operators(void)
{
    static const char *const names[] = {
        "malloc",
        "_Znw" SIZE_LETTER,
        "_Zna" SIZE_LETTER,
        "_ZdlPv",
        "_ZdaPv",
        "_ZdlPv" SIZE_LETTER,
        "_ZdaPv" SIZE_LETTER,
        "_Znw" SIZE_LETTER "RKSt9nothrow_t",
        "_Zna" SIZE_LETTER "RKSt9nothrow_t",
        "_Znw" SIZE_LETTER "St11align_val_t",
        "_Zna" SIZE_LETTER "St11align_val_t",
        "_ZdlPvSt11align_val_t",
        "_ZdaPvSt11align_val_t",
    };
    static enum {
        UNKNOWN,
        NO,
        YES
    } answer;
    if (UNLIKELY(answer == UNKNOWN)) {
        bool found = false;
        for (size_t i = 0; i < COUNT_OF(names); i++)
            found |= !functions_are_ours(names[i]);
        answer = found ? YES : NO;
        /* Its operators may use malloc(), and be inlined into one side of a pair. */
        options.mismatch &= !found;
    }
    return answer == YES;
}

void operators_init(void)
{
    program_has_operators();
}

/* The C++ runtime may have come with a plug-in, out of RTLD_NEXT's sight. The operators of
 * a displaced allocator are passed over, as they would take the checker's blocks for their own. */
static cxx_operator runtime_operator(struct heap_function *function)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    if (function->original)
        return (cxx_operator)function->original;
    const char *name = (const char *)function->name;
    void *address = functions_find(name);
    if (malloc_displaces(address))
        address = NULL;
    for (size_t i = 0; i < COUNT_OF(runtimes) && !address; i++) {
        void *library = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library)
            address = dlsym(library, name);
    }
    function->original = (uintptr_t)address;
    return address;
}

/* When memory runs out, the runtime's operator calls the new-handler, and throws. */
static void *new_block(struct heap_function *real, struct request request, bool may_fail,
                       const uintptr_t words[3])
{
    if (!program_has_operators()) {
        void *memory = malloc_request(request);
        if (LIKELY(memory))
            return memory;
    }
    cxx_operator next = runtime_operator(real);
    void *memory = next ? next(words[0], words[1], words[2]) : malloc_request(request);
    if (!memory && !may_fail)
        runtime_abort();
    struct block *block = heap_find(pointer_address(memory));
    if (block)
        block->family = request.family;
    return memory;
}

static void delete_block(struct heap_function *real, enum family family, size_t size,
                         uintptr_t caller, const uintptr_t words[3])
{
    cxx_operator next = program_has_operators() ? runtime_operator(real) : NULL;
    if (next)
        next(words[0], words[1], words[2]);
    else
        malloc_release((void *)words[0], family, size, caller);
}

#define NEW(symbol, kind, aligned, may_fail)                                                       \
    REPLACE_AS(HEAP_SELDOM, void *, symbol, uintptr_t first, uintptr_t second, uintptr_t third)    \
    {                                                                                              \
        struct request request = {                                                                 \
            .size = first, .alignment = (aligned) ? second : 0, .family = kind, .caller = CALLER}; \
        return new_block(&function_##symbol, request, may_fail,                                    \
                         (uintptr_t[]){first, second, third});                                     \
    }

#define DELETE(symbol, kind, sized)                                                           \
    REPLACE_AS(HEAP_SELDOM, void, symbol, uintptr_t first, uintptr_t second, uintptr_t third) \
    {                                                                                         \
        delete_block(&function_##symbol, kind, (sized) ? second : UNKNOWN_SIZE, CALLER,       \
                     (uintptr_t[]){first, second, third});                                    \
    }

#define OPERATORS(new, size, delete, kind)                    \
    NEW(new, kind, false, false)                              \
    NEW(new##RKSt9nothrow_t, kind, false, true)               \
    NEW(new##St11align_val_t, kind, true, false)              \
    NEW(new##St11align_val_tRKSt9nothrow_t, kind, true, true) \
    DELETE(delete, kind, false)                               \
    DELETE(delete##size, kind, true)                          \
    DELETE(delete##RKSt9nothrow_t, kind, false)               \
    DELETE(delete##St11align_val_t, kind, false)              \
    DELETE(delete##size##St11align_val_t, kind, true)         \
    DELETE(delete##St11align_val_tRKSt9nothrow_t, kind, false)

WITH_SIZE_LETTER(OPERATORS, _Znw, _ZdlPv, FAMILY_NEW)
WITH_SIZE_LETTER(OPERATORS, _Zna, _ZdaPv, FAMILY_NEW_ARRAY)
