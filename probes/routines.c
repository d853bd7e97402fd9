#include "probes/routines.h"

#include <string.h>

#define STRING PROBE_IS_STRING
#define CASELESS (PROBE_IS_STRING | PROBE_IGNORES_CASE)

static const struct routine guess = {"", PROBE_IS_GUESS, 1, NO_ARGUMENT};

static const struct routine routines[] = {
    {"memcmp", 0, 1, 2},
    {"bcmp", 0, 1, 2},
    {"__memcmpeq", 0, 1, 2},
    {"CRYPTO_memcmp", 0, 1, 2},
    {"sodium_memcmp", 0, 1, 2},
    {"memmem", 0, 2, 3},
    {"strcmp", STRING, 1, NO_ARGUMENT},
    {"strcoll", STRING, 1, NO_ARGUMENT},
    {"strverscmp", STRING, 1, NO_ARGUMENT},
    {"strstr", STRING, 1, NO_ARGUMENT},
    {"g_strcmp0", STRING, 1, NO_ARGUMENT},
    {"g_str_has_prefix", STRING, 1, NO_ARGUMENT},
    {"xmlStrEqual", STRING, 1, NO_ARGUMENT},
    {"xmlStrcmp", STRING, 1, NO_ARGUMENT},
    {"strncmp", STRING, 1, 2},
    {"xmlStrncmp", STRING, 1, 2},
    {"strcasecmp", CASELESS, 1, NO_ARGUMENT},
    {"strcasecmp_l", CASELESS, 1, NO_ARGUMENT},
    {"strcasestr", CASELESS, 1, NO_ARGUMENT},
    {"g_ascii_strcasecmp", CASELESS, 1, NO_ARGUMENT},
    {"xmlStrcasecmp", CASELESS, 1, NO_ARGUMENT},
    {"strncasecmp", CASELESS, 1, 2},
    {"strncasecmp_l", CASELESS, 1, 2},
    {"g_ascii_strncasecmp", CASELESS, 1, 2},
    {"xmlStrncasecmp", CASELESS, 1, 2},
    /* libc++'s std::string::compare(position, count, characters, size). */
    {"_ZNKSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE7compareEmmPKcm",
     PROBE_IS_GUESS, 3, 4},
    {"_ZNKSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE7compareEjjPKcj",
     PROBE_IS_GUESS, 3, 4},
};

/* They are called all the time, and whatever is left in their second argument looks like data. */
static const char *const bystanders[] = {
    "memcpy",
    "memmove",
    "memset",
    "strcpy",
    "strncpy",
    "stpcpy",
    "strcat",
    "strlen",
    "strdup",
    "malloc",
    "calloc",
    "realloc",
    "free",
    "_Znwm",
    "_Znwj",
    "_ZdlPv",
    "_ZdlPvm",
    "_ZdlPvj",
    "fputs",
    "fputc",
    "putc",
    "puts",
    "putchar",
    "fwrite",
    "fread",
    "fopen",
    "fopen64",
    "fclose",
    "__stack_chk_fail",
    "__stack_chk_fail_local",
    "__errno_location",
    "gettext",
    "dgettext",
    "dcgettext",
    "setlocale",
    "stat",
    "stat64",
    "getenv",
};

const struct routine *routine_find(const char *name)
{
    if (!name)
        return &guess;
    for (size_t i = 0; i < COUNT_OF(routines); i++)
        if (strcmp(routines[i].name, name) == 0)
            return &routines[i];
    for (size_t i = 0; i < COUNT_OF(bystanders); i++)
        if (strcmp(bystanders[i], name) == 0)
            return NULL;
    bool is_libc_printing = strstr(name, "printf") && strlen(name) <= strlen("__vsnprintf_chk");
    return is_libc_printing ? NULL : &guess;
}
