/* The str* and wcs* families. A string is judged by the characters that the function must read,
 * never by the wide loads that the C library really makes. */
#include "shadow/allocator.h"
#include "shadow/checks.h"

#define BOUNDED_LENGTH(name, unit)                                          \
    REPLACE(size_t, name, const void *string, size_t limit)                 \
    {                                                                       \
        return bounds_are_known(string) ? check_length(string, limit, unit) \
                                        : REAL(name)(string, limit);        \
    }

#define LENGTH(name, unit)                                                                        \
    REPLACE(size_t, name, const void *string)                                                     \
    {                                                                                             \
        size_t length =                                                                           \
            bounds_are_known(string) ? check_length(string, NO_LIMIT, unit) : REAL(name)(string); \
        objects_check_argument(CALLER, 0, string, (length + 1) * (unit), ACCESS_READ);            \
        return length;                                                                            \
    }

BOUNDED_LENGTH(strnlen, 1)
BOUNDED_LENGTH(wcsnlen, WIDE)
LENGTH(strlen, 1)
LENGTH(wcslen, WIDE)

static size_t length_within(const void *string, size_t limit, size_t unit)
{
    if (unit == 1)
        return bytes_before(string, 0, limit);
    size_t length = 0;
    while (length < limit && ((const wchar_t *)string)[length])
        length++;
    return length;
}

static size_t characters_of_room(const void *string, size_t unit)
{
    size_t room = bounds_room(string);
    return unit == 1 || room == UNBOUNDED ? room : room / WIDE;
}

size_t check_length(const void *string, size_t limit, size_t unit)
{
    size_t room = bounds_string_room(string);
    if (room != UNBOUNDED)
        room /= unit;
    size_t length = length_within(string, MIN(limit, room), unit);
    if (UNLIKELY(length == room && room < limit))
        report_range(string, (room + 1) * unit, ACCESS_READ);
    return length;
}

/* Copying. `chk` is the last argument of a _chk form; the plain form ignores it. */

#define COPY(name, family, unit)                                         \
    REPLACE(void *, name, void *to, const void *from, size_t chk)        \
    {                                                                    \
        size_t size = (check_length(from, NO_LIMIT, unit) + 1) * (unit); \
        check_string_write(to, size);                                    \
        objects_check_argument(CALLER, 0, to, size, ACCESS_WRITE);       \
        objects_check_argument(CALLER, 1, from, size, ACCESS_READ);      \
        check_apart(family, to, size, from, size, CALLER);               \
        return REAL(name)(to, from, chk);                                \
    }

#define COPY_AND_PAD(name, family, unit)                                         \
    REPLACE(void *, name, void *to, const void *from, size_t count, size_t chk)  \
    {                                                                            \
        size_t length = check_length(from, count, unit);                         \
        size_t size = MIN(length + 1, count) * (unit);                           \
        check_string_write(to, times(count, unit));                              \
        objects_check_argument(CALLER, 0, to, times(count, unit), ACCESS_WRITE); \
        objects_check_argument(CALLER, 1, from, size, ACCESS_READ);              \
        check_apart(family, to, size, from, size, CALLER);                       \
        return REAL(name)(to, from, count, chk);                                 \
    }

static void check_append(const char *family, char *to, const void *from, size_t limit, size_t unit,
                         uintptr_t caller)
{
    size_t length = check_length(from, limit, unit);
    char *end = to + check_length(to, NO_LIMIT, unit) * unit;
    check_string_write(end, (length + 1) * unit);
    objects_check_argument(caller, 0, to, end - to + (length + 1) * unit, ACCESS_WRITE);
    check_apart(family, end, (length + 1) * unit, from, MIN(length + 1, limit) * unit, caller);
}

#define APPEND(name, family, unit)                                \
    REPLACE(void *, name, void *to, const void *from, size_t chk) \
    {                                                             \
        check_append(family, to, from, NO_LIMIT, unit, CALLER);   \
        return REAL(name)(to, from, chk);                         \
    }

#define APPEND_SOME(name, family, unit)                                         \
    REPLACE(void *, name, void *to, const void *from, size_t count, size_t chk) \
    {                                                                           \
        check_append(family, to, from, count, unit, CALLER);                    \
        return REAL(name)(to, from, count, chk);                                \
    }

#define BOTH_FORMS(define, name, unit) define(name, #name, unit) define(__##name##_chk, #name, unit)
#define ALL_FORMS(define, narrow, wide) BOTH_FORMS(define, narrow, 1) BOTH_FORMS(define, wide, WIDE)

ALL_FORMS(COPY, strcpy, wcscpy)
ALL_FORMS(COPY, stpcpy, wcpcpy)
ALL_FORMS(COPY_AND_PAD, strncpy, wcsncpy)
ALL_FORMS(COPY_AND_PAD, stpncpy, wcpncpy)
ALL_FORMS(APPEND, strcat, wcscat)
ALL_FORMS(APPEND_SOME, strncat, wcsncat)

/* Done here: before glibc 2.38 the real ones are libbsd's, which RTLD_NEXT may not see. */
REPLACE(size_t, strlcpy, char *to, const char *from, size_t size)
{
    size_t length = check_length(from, NO_LIMIT, 1), copied = MIN(length, size - 1);
    if (size) {
        check_string_write(to, copied + 1);
        objects_check_argument(CALLER, 0, to, copied + 1, ACCESS_WRITE);
        *(char *)bytes_copy(to, from, copied) = '\0';
    }
    return length;
}

INTERPOSE(size_t, strlcat, char *to, const char *from, size_t size)
{
    size_t used = check_length(to, size, 1);
    return used + replaced_strlcpy(to + used, from, size - used);
}

/* Done here, so that the block's call site is the program's and not the C library's. */
static void *duplicate(const void *string, size_t limit, size_t unit, uintptr_t caller)
{
    size_t size = check_length(string, limit, unit) * unit;
    void *copy = malloc_request((struct request){.size = size + unit, .caller = caller});
    if (copy)
        bytes_copy(bytes_copy(copy, string, size), L"", unit);
    return copy;
}

/* But where malloc() is not ours, or not known to be, the copy must come from that one. */
#define DUPLICATE(name, limit, unit)                        \
    REPLACE(void *, name, const void *string, size_t count) \
    {                                                       \
        if (malloc_is_ours)                                 \
            return duplicate(string, limit, unit, CALLER);  \
        check_string(string, limit, unit);                  \
        return REAL(name)(string, count);                   \
    }

DUPLICATE(strdup, NO_LIMIT, 1)
DUPLICATE(__strdup, NO_LIMIT, 1)
DUPLICATE(strndup, count, 1)
DUPLICATE(__strndup, count, 1)
DUPLICATE(wcsdup, NO_LIMIT, WIDE)

/* Comparing. */

static wchar_t character_at(const void *string, size_t index, size_t unit, bool ignores_case)
{
    wchar_t character =
        unit == 1 ? ((const unsigned char *)string)[index] : ((const wchar_t *)string)[index];
    return ignores_case && character >= 'A' && character <= 'Z' ? character + 'a' - 'A' : character;
}

void check_comparison(const void *left, const void *right, size_t limit, size_t unit,
                      bool ignores_case)
{
    size_t left_room = characters_of_room(left, unit), right_room = characters_of_room(right, unit);
    size_t room = MIN(left_room, right_room);
    if (room >= limit)
        return;
    for (size_t i = 0; i < room; i++) {
        wchar_t character = character_at(left, i, unit, ignores_case);
        if (!character || character != character_at(right, i, unit, ignores_case))
            return;
    }
    report_range(left_room == room ? left : right, (room + 1) * unit, ACCESS_READ);
}

#define COMPARE_STRINGS(name, bounded, unit, ignores_case)                   \
    REPLACE(int, bounded, const void *left, const void *right, size_t limit) \
    {                                                                        \
        check_comparison(left, right, limit, unit, ignores_case);            \
        return REAL(bounded)(left, right, limit);                            \
    }                                                                        \
    REPLACE(int, name, const void *left, const void *right)                  \
    {                                                                        \
        check_comparison(left, right, NO_LIMIT, unit, ignores_case);         \
        return REAL(name)(left, right);                                      \
    }

COMPARE_STRINGS(strcmp, strncmp, 1, false)
COMPARE_STRINGS(strcasecmp, strncasecmp, 1, true)
COMPARE_STRINGS(wcscmp, wcsncmp, WIDE, false)
COMPARE_STRINGS(wcscasecmp, wcsncasecmp, WIDE, true)

/* The plain forms ignore `locale`. */
#define COLLATE(name, unit)                                               \
    REPLACE(int, name, const void *left, const void *right, void *locale) \
    {                                                                     \
        check_string(left, NO_LIMIT, unit);                               \
        check_string(right, NO_LIMIT, unit);                              \
        return REAL(name)(left, right, locale);                           \
    }

COLLATE(strcoll, 1)
COLLATE(strcoll_l, 1)
COLLATE(wcscoll, WIDE)
COLLATE(wcscoll_l, WIDE)

#define TRANSFORM(name, unit)                                                        \
    REPLACE(size_t, name, void *to, const void *from, size_t count)                  \
    {                                                                                \
        check_string(from, NO_LIMIT, unit);                                          \
        if (count > characters_of_room(to, unit))                                    \
            check_write(to, times(MIN(count, REAL(name)(NULL, from, 0) + 1), unit)); \
        return REAL(name)(to, from, count);                                          \
    }

TRANSFORM(strxfrm, 1)
TRANSFORM(wcsxfrm, WIDE)

/* Searching. These are judged afterwards, by how far they got: measuring a long string before
 * each search in it would take quadratic time. */

/* `found` is NULL if the search went to the end. `more` characters from it on were read. */
static void check_searched(const char *string, const char *found, size_t more, size_t unit)
{
    if (found)
        check_read(string, found - string + more * unit);
    else
        check_string(string, NO_LIMIT, unit);
}

#define FIND_CHARACTER(name, unit, to_the_end)                        \
    REPLACE(void *, name, const void *string, int character)          \
    {                                                                 \
        check_read(string, unit);                                     \
        void *found = REAL(name)(string, character);                  \
        check_searched(string, (to_the_end) ? NULL : found, 1, unit); \
        return found;                                                 \
    }

#define FIND_STRING(name, unit, whole)                             \
    REPLACE(void *, name, const void *string, const void *wanted)  \
    {                                                              \
        size_t length = check_length(wanted, NO_LIMIT, unit);      \
        check_read(string, length ? (unit) : 0);                   \
        void *found = REAL(name)(string, wanted);                  \
        check_searched(string, found, (whole) ? length : 1, unit); \
        return found;                                              \
    }

#define SPAN(name, unit)                                       \
    REPLACE(size_t, name, const void *string, const void *set) \
    {                                                          \
        check_string(set, NO_LIMIT, unit);                     \
        check_read(string, unit);                              \
        size_t span = REAL(name)(string, set);                 \
        check_read(string, (span + 1) * (unit));               \
        return span;                                           \
    }

FIND_CHARACTER(strchr, 1, false)
FIND_CHARACTER(index, 1, false)
FIND_CHARACTER(strchrnul, 1, false)
FIND_CHARACTER(strrchr, 1, true)
FIND_CHARACTER(rindex, 1, true)
FIND_CHARACTER(wcschr, WIDE, false)
FIND_CHARACTER(wcschrnul, WIDE, false)
FIND_CHARACTER(wcsrchr, WIDE, true)
FIND_STRING(strstr, 1, true)
FIND_STRING(strcasestr, 1, true)
FIND_STRING(strpbrk, 1, false)
FIND_STRING(wcsstr, WIDE, true)
FIND_STRING(wcspbrk, WIDE, false)
SPAN(strspn, 1)
SPAN(strcspn, 1)
SPAN(wcsspn, WIDE)
SPAN(wcscspn, WIDE)

/* In a static program, the functions that these call are checked. */
static void check_token(const char *string, const char *separators)
{
    if (string)
        replaced_strcspn(string + replaced_strspn(string, separators), separators);
}

INTERPOSE(char *, strtok_r, char *string, const char *separators, char **rest)
{
    check_token(string ?: *rest, separators);
    return REAL(strtok_r)(string, separators, rest);
}

INTERPOSE(char *, strtok, char *string, const char *separators)
{
    static char *rest;
    return replaced_strtok_r(string, separators, &rest);
}

INTERPOSE(char *, strsep, char **rest, const char *separators)
{
    if (*rest)
        replaced_strcspn(*rest, separators);
    return REAL(strsep)(rest, separators);
}

INTERPOSE(wchar_t *, wcstok, wchar_t *string, const wchar_t *separators, wchar_t **rest)
{
    const wchar_t *next = string ?: *rest;
    if (next)
        replaced_wcscspn(next + replaced_wcsspn(next, separators), separators);
    return REAL(wcstok)(string, separators, rest);
}

/* Numbers. A parser reads one character more than it takes. */

#define PARSE(type, name, unit)                                   \
    REPLACE(type, name, const char *string, char **end, int base) \
    {                                                             \
        char *stop = (char *)string;                              \
        check_read(string, unit);                                 \
        type value = REAL(name)(string, &stop, base);             \
        check_searched(string, stop, 1, unit);                    \
        if (end)                                                  \
            *end = stop;                                          \
        return value;                                             \
    }

#define PARSE_BOTH(type, suffix) PARSE(type, strto##suffix, 1) PARSE(type, wcsto##suffix, WIDE)
/* From glibc 2.38, most programs call the longer names. */
#define PARSE_INTEGER(suffix)                 \
    PARSE_BOTH(int64_t, suffix)               \
    PARSE(int64_t, __isoc23_strto##suffix, 1) \
    PARSE(int64_t, __isoc23_wcsto##suffix, WIDE)

static void check_decimal(const char *string)
{
    size_t room = bounds_room(string), at = 0;
    if (room == UNBOUNDED)
        return;
    while (at < room && (string[at] == ' ' || (string[at] >= '\t' && string[at] <= '\r')))
        at++;
    at += at < room && (string[at] == '-' || string[at] == '+');
    while (at < room && string[at] >= '0' && string[at] <= '9')
        at++;
    check_read(string, at + 1);
}

PARSE_INTEGER(l)
PARSE_INTEGER(ll)
PARSE_INTEGER(ul)
PARSE_INTEGER(ull)
PARSE_INTEGER(imax)
PARSE_INTEGER(umax)
PARSE_BOTH(float, f)
PARSE_BOTH(double, d)
PARSE_BOTH(long double, ld)
CHECKED_CALL(atoi, check_decimal(a))
CHECKED_CALL(atol, check_decimal(a))
CHECKED_CALL(atoll, check_decimal(a))

INTERPOSE(double, atof, const char *string)
{
    return replaced_strtod(string, NULL, 0);
}
