#include "tests/support/support.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/vec.h"

static text_list owned;
static char folder[] = "/tmp/hwcov-test-XXXXXX";
static pid_t folder_owner;

static __attribute__((constructor)) void set_environment(void)
{
    /* Tests leave the user's cache alone. */
    setenv("XDG_CACHE_HOME", BUILD_ROOT "/cache", true);
    /* Newer versions of meson give these values that AFL++'s tools refuse. */
    unsetenv("ASAN_OPTIONS");
    unsetenv("MSAN_OPTIONS");
}

static const char *own(const char *text)
{
    assert_ok(vec_push(&owned, text));
    return text;
}

static __attribute__((format(printf, 1, 0))) const char *format_list(const char *pattern,
                                                                     va_list arguments)
{
    char *text;
    cr_assert_geq(vasprintf(&text, pattern, arguments), 0);
    return own(text);
}

const char *format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *text = format_list(pattern, arguments);
    va_end(arguments);
    return text;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *position)
{
    remove(path);
    return 0;
}

static void remove_folder(void)
{
    if (getpid() == folder_owner)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch(const char *name)
{
    if (!folder_owner) {
        cr_assert_not_null(mkdtemp(folder));
        folder_owner = getpid();
        atexit(remove_folder);
    }
    return format("%s/%s", folder, name);
}

const char *read_file(const char *path, size_t *size)
{
    char *content = NULL;
    assert_ok(file_read(path, GIB, &content, size));
    return own(content);
}

struct outcome shell(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *command = format_list(pattern, arguments);
    va_end(arguments);
    const char *out = scratch(".stdout"), *err = scratch(".stderr");
    pid_t pid = fork();
    cr_assert_geq(pid, 0);
    if (pid == 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(open(out, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDOUT_FILENO);
        dup2(open(err, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDERR_FILENO);
        if (chdir(folder) == 0)
            execlp("timeout", "timeout", "-k", "5", "240", "sh", "-c", command, NULL);
        _exit(127);
    }
    int status = 0;
    cr_assert_eq(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)), pid);
    int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return (struct outcome){code, read_file(out, NULL), read_file(err, NULL)};
}

const char *recording_path(const char *name)
{
    const char *path =
        format("%s/%s", getenv("HWCOV_TRACES") ?: SOURCE_ROOT "/../shared/traces", name);
    if (access(path, R_OK) < 0)
        cr_skip_test("no recording at %s; set HWCOV_TRACES to their folder", path);
    return path;
}

void require_program(const char *name)
{
    if (shell("command -v %s", name).code != 0)
        cr_skip_test("%s is not installed", name);
}

const char *system_library(const char *name)
{
    struct outcome found = shell("realpath -ez \"$(cc -print-file-name=%s)\"", name);
    if (found.code != 0)
        cr_skip_test("%s is not installed", name);
    return found.out;
}
