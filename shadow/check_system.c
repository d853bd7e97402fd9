/* Common system calls. Neither a guard nor an inline check reports what the kernel does: it would
 * answer a bad pointer with EFAULT, or use it unseen. */
#include <poll.h>
#include <sys/stat.h>

#include "shadow/checks.h"

#define WITH_LARGE_FILES(name, checks) CHECKED_CALL(name, checks) CHECKED_CALL(name##64, checks)
#define RESULT(argument, type) check_write(argument, sizeof(type))
#define STATUS(name, checks, status)                          \
    CHECKED_CALL(name, (checks, RESULT(status, struct stat))) \
    CHECKED_CALL(name##64, (checks, RESULT(status, struct stat64)))

WITH_LARGE_FILES(open, STRING(a))
WITH_LARGE_FILES(openat, STRING(b))
WITH_LARGE_FILES(creat, STRING(a))
WITH_LARGE_FILES(fopen, STRING(a))
STATUS(stat, STRING(a), b)
STATUS(lstat, STRING(a), b)
STATUS(fstat, (void)0, b)
STATUS(fstatat, STRING(b), c)
/* The same four, in a program built for a glibc before 2.33. */
STATUS(__xstat, STRING(b), c)
STATUS(__lxstat, STRING(b), c)
STATUS(__fxstat, (void)0, c)
STATUS(__fxstatat, STRING(c), d)
CHECKED_CALL(__open_2, STRING(a))
CHECKED_CALL(__open64_2, STRING(a))
CHECKED_CALL(access, STRING(a))
CHECKED_CALL(chdir, STRING(a))
CHECKED_CALL(mkdir, STRING(a))
CHECKED_CALL(opendir, STRING(a))
CHECKED_CALL(remove, STRING(a))
CHECKED_CALL(rename, (STRING(a), STRING(b)))
CHECKED_CALL(rmdir, STRING(a))
CHECKED_CALL(unlink, STRING(a))
CHECKED_CALL(pipe, RESULT(a, int[2]))
CHECKED_CALL(pipe2, RESULT(a, int[2]))
CHECKED_CALL(socketpair, RESULT(d, int[2]))
CHECKED_CALL(poll, check_write(a, times((size_t)b, sizeof(struct pollfd))))
CHECKED_CALL(wait, RESULT(a, int))
CHECKED_CALL(waitpid, RESULT(b, int))
CHECKED_CALL(getrandom, check_write(a, (size_t)b))
CHECKED_CALL(getentropy, check_write(a, (size_t)b))

REPLACE(char *, getcwd, char *buffer, size_t size)
{
    struct landing landing = landing_begin(buffer, size);
    char *path = REAL(getcwd)(landing.place, size);
    landing_end(&landing, path ? bytes_length(path) + 1 : 0);
    return path && buffer ? buffer : path;
}
