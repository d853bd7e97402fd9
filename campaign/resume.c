#include "campaign/resume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    NAME_SIZE = 64
};

/* afl-fuzz renames the folder after the second in which it resumes. It deletes the files instead if
 * that name is taken, or if the instance was stopped before it wrote its first figures. */
static int set_aside(int instance, const char *path, const char *finds)
{
    if (unlinkat(instance, finds, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    char date[NAME_SIZE / 2], name[NAME_SIZE];
    time_t now = time(NULL);
    strftime(date, sizeof date, "%F-%T", localtime_r(&now, &(struct tm){0}));
    for (unsigned turn = 1;; turn++) {
        snprintf(name, sizeof name, turn == 1 ? "%s.%s" : "%s.%s-%u", finds, date, turn);
        if (renameat(instance, finds, instance, name) == 0)
            return 0;
        if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
            return fail_errno("cannot move %s/%s aside, and afl-fuzz might delete its files", path,
                              finds);
    }
}

/* The empty folder stays, since it marks an instance for those who read the campaign. */
static int keep_finds(int instance, const char *path, const char *finds)
{
    int result = set_aside(instance, path, finds);
    if (result == 0 && mkdirat(instance, finds, 0700) < 0)
        return fail_errno("cannot create the folder %s/%s", path, finds);
    return result;
}

/* afl-fuzz refuses to start beside empty figures, and deletes the queue if there are none. */
static int mend_figures(const char *path)
{
    static const char least[] = "start_time : 0\nlast_update : 0\n";
    char *figures = text_format("%s/fuzzer_stats", path);
    if (!figures)
        return -ERROR_MEMORY;
    struct stat status;
    bool is_empty = stat(figures, &status) == 0 && status.st_size == 0;
    int result = is_empty ? file_write(figures, least, strlen(least)) : 0;
    free(figures);
    return result;
}

int resume_prepare(const char *folder, const char *instance)
{
    char *path = text_format("%s/%s", folder, instance);
    if (!path)
        return -ERROR_MEMORY;
    int result = 0, fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* afl-fuzz holds this lock while it runs. */
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)) {
        result = keep_finds(fd, path, "crashes");
        result = result ?: keep_finds(fd, path, "hangs");
        result = result ?: mend_figures(path);
    }
    if (fd >= 0)
        close(fd);
    free(path);
    return result;
}
