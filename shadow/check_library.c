/* Larger functions of the C library. Its code is not checked to the byte, so what it will read and
 * write is checked beforehand. */
#include "shadow/checks.h"

enum {
    PLAIN_MATCH_FLAGS = 3, /* REG_NOTBOL and REG_NOTEOL */
    GLIBC_STARTEND = 4,
};

#define ITEMS(count, size) times((size_t)(count), (size_t)(size))

CHECKED_CALL(qsort, check_read(a, ITEMS(b, c)))
CHECKED_CALL(qsort_r, check_read(a, ITEMS(b, c)))
CHECKED_CALL(bsearch, check_read(b, ITEMS(c, d)))
CHECKED_CALL(regcomp, STRING(b))
CHECKED_CALL(fnmatch, (STRING(a), STRING(b)))
CHECKED_CALL(strverscmp, check_comparison(a, b, NO_LIMIT, 1, false))
CHECKED_CALL(getenv, STRING(a))
CHECKED_CALL(setenv, (STRING(a), STRING(b)))
CHECKED_CALL(system, STRING(a))
CHECKED_CALL(popen, STRING(a))
CHECKED_CALL(basename, STRING(a))
CHECKED_CALL(__xpg_basename, STRING(a))
CHECKED_CALL(dirname, STRING(a))
CHECKED_CALL(inet_pton, STRING(b))
CHECKED_CALL(gethostbyname, STRING(a))
CHECKED_CALL(getaddrinfo, (STRING(a), STRING(b)))
CHECKED_CALL(strftime, STRING(c))

/* The input need not end where the format does. */
REPLACE(char *, strptime, const char *input, const char *format, void *time)
{
    STRING(format);
    check_read(input, *format ? 1 : 0);
    char *rest = REAL(strptime)(input, format, time);
    check_read(input, rest ? rest - input : 0);
    return rest;
}

/* It stops at the first match. */
REPLACE(void *, lfind, const void *key, const char *items, size_t *count, size_t size, void *order)
{
    char *found = REAL(lfind)(key, items, count, size, order);
    check_read(items, found ? found - items + size : times(*count, size));
    return found;
}

/* A character takes one byte at least, so the string or that many bytes are read. */
REPLACE(size_t, mbstowcs, wchar_t *to, const char *from, size_t count)
{
    check_string(from, to ? count : NO_LIMIT, 1);
    struct landing landing = landing_begin(to, times(count, WIDE));
    size_t length = REAL(mbstowcs)(landing.place, from, count);
    landing_end(&landing, (ssize_t)length < 0 ? 0 : (length + 1) * WIDE);
    return length;
}

/* glibc's flag REG_STARTEND bounds the string. Other libraries give that bit another meaning. */
REPLACE(int, regexec, const void *pattern, const char *string, size_t count, const int *matches,
        int flags)
{
    if (!(flags & ~PLAIN_MATCH_FLAGS))
        STRING(string);
    else if ((flags & GLIBC_STARTEND) && functions_are_glibcs(REAL(regexec)) && matches[0] >= 0 &&
             matches[0] < matches[1])
        check_read(string + matches[0], matches[1] - matches[0]);
    return REAL(regexec)(pattern, string, count, matches, flags);
}
