#include "translator/label_routines.h"

#include "image/code.h"
#include "image/symbols.h"

/* The scanf family is followed like any code, down to its calls of the `_internal` routines. */
static const struct known_routine known[] = {
    {"read", MODEL_READ},
    {"pread", MODEL_READ},
    {"recv", MODEL_READ},
    {"recvfrom", MODEL_READ},
    {"__read_chk", MODEL_READ},
    {"malloc", MODEL_ALLOCATE},
    {"valloc", MODEL_ALLOCATE},
    {"_Znwm", MODEL_ALLOCATE},
    {"_Znam", MODEL_ALLOCATE},
    {"_ZnwmRKSt9nothrow_t", MODEL_ALLOCATE},
    {"_ZnamRKSt9nothrow_t", MODEL_ALLOCATE},
    {"_ZnwmSt11align_val_t", MODEL_ALLOCATE},
    {"_ZnamSt11align_val_t", MODEL_ALLOCATE},
    {"_Znwj", MODEL_ALLOCATE},
    {"_Znaj", MODEL_ALLOCATE},
    {"_ZnwjRKSt9nothrow_t", MODEL_ALLOCATE},
    {"_ZnajRKSt9nothrow_t", MODEL_ALLOCATE},
    {"realloc", MODEL_ALLOCATE, 1},
    {"memalign", MODEL_ALLOCATE, 1},
    {"aligned_alloc", MODEL_ALLOCATE, 1},
    {"posix_memalign", MODEL_ALLOCATE, 2},
    {"calloc", MODEL_ALLOCATE_ARRAY},
    {"reallocarray", MODEL_ALLOCATE_ARRAY, 1},
    {"memcpy", MODEL_COPY},
    {"memmove", MODEL_COPY},
    {"mempcpy", MODEL_COPY},
    {"__memcpy_chk", MODEL_COPY},
    {"__memmove_chk", MODEL_COPY},
    {"__mempcpy_chk", MODEL_COPY},
    {"memset", MODEL_FILL},
    {"__memset_chk", MODEL_FILL},
    {"free", MODEL_OPAQUE},
    {"printf", MODEL_OPAQUE},
    {"fprintf", MODEL_OPAQUE},
    {"dprintf", MODEL_OPAQUE},
    {"sprintf", MODEL_OPAQUE},
    {"snprintf", MODEL_OPAQUE},
    {"asprintf", MODEL_OPAQUE},
    {"vprintf", MODEL_OPAQUE},
    {"vfprintf", MODEL_OPAQUE},
    {"vsprintf", MODEL_OPAQUE},
    {"vsnprintf", MODEL_OPAQUE},
    {"vasprintf", MODEL_OPAQUE},
    {"__printf_chk", MODEL_OPAQUE},
    {"__fprintf_chk", MODEL_OPAQUE},
    {"__sprintf_chk", MODEL_OPAQUE},
    {"__snprintf_chk", MODEL_OPAQUE},
    {"__asprintf_chk", MODEL_OPAQUE},
    {"__vprintf_chk", MODEL_OPAQUE},
    {"__vfprintf_chk", MODEL_OPAQUE},
    {"__vsprintf_chk", MODEL_OPAQUE},
    {"__vsnprintf_chk", MODEL_OPAQUE},
    {"__vasprintf_chk", MODEL_OPAQUE},
    {"puts", MODEL_OPAQUE},
    {"fputs", MODEL_OPAQUE},
    {"fputs_unlocked", MODEL_OPAQUE},
    {"fwrite", MODEL_OPAQUE},
    {"fwrite_unlocked", MODEL_OPAQUE},
    {"strcpy", MODEL_OPAQUE},
    {"stpcpy", MODEL_OPAQUE},
    {"strcat", MODEL_OPAQUE},
    {"strdup", MODEL_OPAQUE},
    {"strndup", MODEL_OPAQUE},
    {"__strcpy_chk", MODEL_OPAQUE},
    {"__stpcpy_chk", MODEL_OPAQUE},
    {"__strcat_chk", MODEL_OPAQUE},
    {"strncpy", MODEL_COPY_TEXT},
    {"stpncpy", MODEL_COPY_TEXT},
    {"strncat", MODEL_COPY_TEXT},
    {"__strncpy_chk", MODEL_COPY_TEXT},
    {"__strncat_chk", MODEL_COPY_TEXT},
    {"fread", MODEL_READ_ITEMS, 1},
    {"fread_unlocked", MODEL_READ_ITEMS, 1},
    {"__fread_chk", MODEL_READ_ITEMS, 2},
    {"__fread_unlocked_chk", MODEL_READ_ITEMS, 2},
    {"memcmp", MODEL_COMPARE, MODEL_BOUNDED},
    {"bcmp", MODEL_COMPARE, MODEL_BOUNDED},
    {"__memcmpeq", MODEL_COMPARE, MODEL_BOUNDED},
    {"strcmp", MODEL_COMPARE, MODEL_TEXT},
    {"strncmp", MODEL_COMPARE, MODEL_TEXT | MODEL_BOUNDED},
    {"strcasecmp", MODEL_COMPARE, MODEL_TEXT | MODEL_FOLDS_CASE},
    {"strcasecmp_l", MODEL_COMPARE, MODEL_TEXT | MODEL_FOLDS_CASE},
    {"strncasecmp", MODEL_COMPARE, MODEL_TEXT | MODEL_BOUNDED | MODEL_FOLDS_CASE},
    {"strncasecmp_l", MODEL_COMPARE, MODEL_TEXT | MODEL_BOUNDED | MODEL_FOLDS_CASE},
    {"strlen", MODEL_LENGTH, MODEL_TEXT},
    {"strnlen", MODEL_LENGTH, MODEL_TEXT | MODEL_BOUNDED},
    {"strchr", MODEL_FIND_BYTE, MODEL_TEXT},
    {"strchrnul", MODEL_FIND_BYTE, MODEL_TEXT | MODEL_GIVES_END},
    {"strrchr", MODEL_FIND_BYTE, MODEL_TEXT | MODEL_BACKWARDS},
    {"memchr", MODEL_FIND_BYTE, MODEL_BOUNDED},
    {"memrchr", MODEL_FIND_BYTE, MODEL_BOUNDED | MODEL_BACKWARDS},
    {"rawmemchr", MODEL_FIND_BYTE},
    {"strstr", MODEL_FIND_PART, MODEL_TEXT},
    {"strcasestr", MODEL_FIND_PART, MODEL_TEXT | MODEL_FOLDS_CASE},
    {"memmem", MODEL_FIND_PART, MODEL_BOUNDED},
    {"strspn", MODEL_SPAN, MODEL_TEXT},
    {"strcspn", MODEL_SPAN, MODEL_TEXT | MODEL_COMPLEMENT},
    {"strpbrk", MODEL_SPAN, MODEL_TEXT | MODEL_COMPLEMENT | MODEL_GIVES_POINTER},
    {"atoi", MODEL_PARSE_INTEGER, MODEL_DECIMAL},
    {"atol", MODEL_PARSE_INTEGER, MODEL_DECIMAL},
    {"atoll", MODEL_PARSE_INTEGER, MODEL_DECIMAL | MODEL_LONG_LONG},
    {"strtol", MODEL_PARSE_INTEGER},
    {"strtoul", MODEL_PARSE_INTEGER},
    {"strtoll", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"strtoull", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"strtoimax", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"strtoumax", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"__isoc23_strtol", MODEL_PARSE_INTEGER},
    {"__isoc23_strtoul", MODEL_PARSE_INTEGER},
    {"__isoc23_strtoll", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"__isoc23_strtoull", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"__isoc23_strtoimax", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"__isoc23_strtoumax", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"__strtol_internal", MODEL_PARSE_INTEGER},
    {"__strtoul_internal", MODEL_PARSE_INTEGER},
    {"__strtoll_internal", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"__strtoull_internal", MODEL_PARSE_INTEGER, MODEL_LONG_LONG},
    {"strtof", MODEL_PARSE_REAL, 4},
    {"strtof_l", MODEL_PARSE_REAL, 4},
    {"__strtof_internal", MODEL_PARSE_REAL, 4},
    {"atof", MODEL_PARSE_REAL, 8},
    {"strtod", MODEL_PARSE_REAL, 8},
    {"strtod_l", MODEL_PARSE_REAL, 8},
    {"__strtod_internal", MODEL_PARSE_REAL, 8},
    {"strtold", MODEL_PARSE_REAL, 16},
    {"strtold_l", MODEL_PARSE_REAL, 16},
    {"__strtold_internal", MODEL_PARSE_REAL, 16},
};

/* A resolver picks one of several versions for this CPU, and names each in its code. */
static int add_versions(struct label_routines *routines, const struct module *module,
                        const struct symbol *resolver, size_t index)
{
    int result = 0;
    struct instruction op;
    for (uint64_t at = resolver->offset; result == 0 && at < resolver->offset + resolver->size;
         at += op.insn.size) {
        if (!code_examine(module, at, &op))
            break;
        if ((op.traits & TRAIT_ADDRESS) && module_is_code(module, op.reference))
            result = table_set(&routines->entries, (uint64_t)module, op.reference, index);
    }
    return result;
}

int label_routines_search(struct label_routines *routines, const struct module *module)
{
    return label_routines_search_for(routines, module, known, COUNT_OF(known));
}

int label_routines_search_for(struct label_routines *routines, const struct module *module,
                              const struct known_routine *wanted, size_t count)
{
    routines->known = wanted;
    if (table_find(&routines->searched, (uint64_t)module, 0))
        return 0;
    int result = table_set(&routines->searched, (uint64_t)module, 0, true);
    for (size_t i = 0; result == 0 && i < count; i++) {
        const struct symbol *symbol = symbols_find(module, wanted[i].name);
        if (symbol && symbol->is_resolver)
            result = add_versions(routines, module, symbol, i);
        else if (symbol && symbol->is_function)
            result = table_set(&routines->entries, (uint64_t)module, symbol->offset, i);
    }
    return result;
}

bool label_routines_find(const struct label_routines *routines, const struct module *module,
                         uint64_t offset, struct label_site *site)
{
    const uint64_t *index = table_find(&routines->entries, (uint64_t)module, offset);
    if (!index)
        return false;
    site->model = routines->known[*index].model;
    site->variant = routines->known[*index].variant;
    return true;
}

void label_routines_finish(struct label_routines *routines)
{
    table_finish(&routines->searched);
    table_finish(&routines->entries);
}
