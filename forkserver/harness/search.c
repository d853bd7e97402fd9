#include "forkserver/harness/search.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

enum {
    MAX_LISTING = 1 << 20
};

static int spawn_listing(const char *program, const char *const *environment, const char *directory,
                         int output, pid_t *pid)
{
    text_list variables = {0};
    int result =
        vec_push(&variables, "LD_TRACE_LOADED_OBJECTS=1") ?: vec_push(&variables, "LD_WARN=1");
    do
        result = result ?: vec_push(&variables, *environment);
    while (*environment++);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, directory ?: ".");
    if (result == 0 &&
        (errno = posix_spawn(pid, program, &actions, NULL, (char *[]){(char *)program, NULL},
                             (char *const *)variables.items)))
        result = errno == ENOENT && access(directory ?: ".", F_OK) == 0
                     ? fail(ERROR_INPUT, "this machine has no loader for it; install one (Debian: "
                                         "libc6-i386), or give a root folder to --sysroot")
                     : fail_errno("cannot run %s in %s", program, directory ?: "this folder");
    posix_spawn_file_actions_destroy(&actions);
    vec_finish(&variables);
    return result;
}

/* What ldd would print. */
static int list_libraries(const char *program, const char *const *environment,
                          const char *directory, char *listing)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot ask the loader");
    pid_t pid = 0;
    int result = spawn_listing(program, environment, directory, ends[1], &pid);
    close(ends[1]);
    size_t size = 0;
    for (ssize_t count = 1; count > 0; size += MAX(count, 0))
        count = TEMP_FAILURE_RETRY(read(ends[0], listing + size, MAX_LISTING - 1 - size));
    listing[size] = '\0';
    close(ends[0]);
    if (result == 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return result;
}

/* A line is "NAME => PATH (ADDRESS)", or "PATH (ADDRESS)" if the two are the same. */
static int read_listing(char *listing, const char *name, const char **found)
{
    for (char *line; (line = text_next_line(&listing));) {
        char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
        if (arrow)
            *arrow = '\0';
        if (arrow && strcmp(arrow + strlen(" => "), "not found") == 0)
            return fail(ERROR_INPUT,
                        "it needs %s, which the loader does not find; install that, or put its "
                        "folder in LD_LIBRARY_PATH",
                        line);
        if (text_starts_with(line, "undefined symbol") || strstr(line, "not found (required by") ||
            strstr(line, "error while loading"))
            return fail(ERROR_INPUT, "it does not load: %s. Name what it lacks in AFL_PRELOAD",
                        line);
        if (address && address > line)
            address[-1] = '\0';
        if (address && strcmp(line, name) == 0)
            *found = arrow ? arrow + strlen(" => ") : line;
    }
    return *found ? 0
                  : fail(ERROR_INPUT, "the loader finds no such library; give its path, or put its "
                                      "folder in LD_LIBRARY_PATH");
}

int search_library(const char *program, const char *name, const char *const *environment,
                   const char *directory, char **path)
{
    char *listing = malloc(MAX_LISTING);
    if (!listing)
        return fail_memory();
    const char *found = NULL;
    int result = list_libraries(program, environment, directory, listing);
    result = result ?: read_listing(listing, name, &found);
    char *whole = NULL;
    if (result == 0 && found)
        whole = text_format("%s/%s", found[0] == '/' ? "" : directory ?: ".", found);
    if (result == 0 && (!whole || !(*path = realpath(whole, NULL))))
        result = fail_errno("cannot open %s", found);
    free(whole);
    free(listing);
    return result;
}
