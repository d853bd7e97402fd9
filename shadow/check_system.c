/* Common system calls. Neither a guard nor an inline check reports what the kernel does: it would
 * answer a bad pointer with EFAULT, or use it unseen. */
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "shadow/checks.h"

/* Every argument is a word, so one type passes any of them on. `checks` calls them a to f. */
#define CALL(name, checks)                                                    \
    REPLACE(long, name, void *a, void *b, void *c, void *d, void *e, void *f) \
    {                                                                         \
        checks;                                                               \
        return REAL(name)(a, b, c, d, e, f);                                  \
    }

#define WITH_LARGE_FILES(name, checks) CALL(name, checks) CALL(name##64, checks)
#define PATH(argument) check_string(argument, NO_LIMIT, 1)
#define RESULT(argument, type) check_write(argument, sizeof(type))

WITH_LARGE_FILES(open, PATH(a))
WITH_LARGE_FILES(openat, PATH(b))
WITH_LARGE_FILES(creat, PATH(a))
WITH_LARGE_FILES(fopen, PATH(a))
WITH_LARGE_FILES(stat, (PATH(a), RESULT(b, struct stat)))
WITH_LARGE_FILES(lstat, (PATH(a), RESULT(b, struct stat)))
WITH_LARGE_FILES(fstat, RESULT(b, struct stat))
WITH_LARGE_FILES(fstatat, (PATH(b), RESULT(c, struct stat)))
CALL(__open_2, PATH(a))
CALL(__open64_2, PATH(a))
CALL(access, PATH(a))
CALL(chdir, PATH(a))
CALL(mkdir, PATH(a))
CALL(opendir, PATH(a))
CALL(remove, PATH(a))
CALL(rename, (PATH(a), PATH(b)))
CALL(rmdir, PATH(a))
CALL(unlink, PATH(a))
CALL(pipe, RESULT(a, int[2]))
CALL(pipe2, RESULT(a, int[2]))
CALL(socketpair, RESULT(d, int[2]))
CALL(poll, check_write(a, times((size_t)b, sizeof(struct pollfd))))
CALL(wait, RESULT(a, int))
CALL(waitpid, RESULT(b, int))
CALL(getrandom, check_write(a, (size_t)b))
CALL(getentropy, check_write(a, (size_t)b))

REPLACE(char *, getcwd, char *buffer, size_t size)
{
    struct landing landing = landing_begin(buffer, size);
    char *path = REAL(getcwd)(landing.place, size);
    landing_end(&landing, path ? strlen(path) + 1 : 0);
    return path && buffer ? buffer : path;
}
