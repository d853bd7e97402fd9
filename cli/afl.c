/* hwcov afl: the forkserver. Its client discards its output, so messages go to other places too. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "cli/commands.h"
#include "forkserver/afl/server.h"

static bool is_same_file(int fd, const char *path)
{
    struct stat own, other;
    return fstat(fd, &own) == 0 && stat(path, &other) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

static const char error_file[] = "hwcov-error.txt";

/* NULL if the client has no such folder. */
static char *in_output_folder(const char *name)
{
    const char *folder = getenv("__AFL_OUT_DIR");
    return folder ? text_format("%s/%s", folder, name) : NULL;
}

static bool holds_line(FILE *stream, const char *wanted)
{
    char *line = NULL;
    size_t room, length = strlen(wanted);
    bool is_held = false;
    while (!is_held && getline(&line, &room, stream) > 0)
        is_held = strncmp(line, wanted, length) == 0 && line[length] == '\n';
    free(line);
    return is_held;
}

/* An instance may have two forkservers, which meet the same trouble. */
static void append_to_output_folder(const char *name, const char *line)
{
    char *path = in_output_folder(name);
    int fd = path ? open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
    FILE *stream = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (stream && !holds_line(stream, line))
        dprintf(fd, "%s\n", line);
    if (stream)
        fclose(stream);
    else if (fd >= 0)
        close(fd);
    free(path);
}

/* Sharing the descriptor keeps the client from writing over the line in a log file. */
static void tell_client_terminal(const char *message)
{
    int parent = (int)syscall(SYS_pidfd_open, getppid(), 0);
    int fd = (int)syscall(SYS_pidfd_getfd, parent, STDERR_FILENO, 0);
    if (fd < 0)
        fd = process_open(getppid(), "fd/2", O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK);
    if (fd >= 0) {
        dprintf(fd, "\nhwcov: error: %s\n", message);
        close(fd);
    }
    if (parent >= 0)
        close(parent);
}

static void log_everywhere(UNUSED void *context, enum hwcov_log_level level, const char *message)
{
    cli_print_message(NULL, level, message);
    if (level != HWCOV_LOG_DEBUG)
        append_to_output_folder("hwcov.log", message);
}

void afl_log_everywhere(void)
{
    hwcov_log_set(log_everywhere, NULL);
    /* The client leaves it in a folder that it uses again. */
    char *old_error = in_output_folder(error_file);
    if (old_error)
        unlink(old_error);
    free(old_error);
}

void afl_report_error(void)
{
    char *message = strdup(hwcov_error_message());
    if (message && (getenv("__AFL_SHM_ID") || getenv("__AFL_SHM_FD"))) {
        append_to_output_folder(error_file, message);
        if (is_same_file(STDERR_FILENO, "/dev/null"))
            tell_client_terminal(message);
    }
    free(message);
}

/* A client that started no forkserver reads the run's status from hwcov's own. */
static int end_like(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t all;
    sigfillset(&all);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

struct settings {
    bool screens;
};

static const struct option_row options[] = {
    {"screen", 0, OPTION_FLAG, offsetof(struct settings, screens), NULL,
     "run inputs with a new map again, with every memory check"},
    {0},
};

static int serve(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    afl_log_everywhere();
    cli_outlive_signal(SIGPIPE);
    struct afl_client client;
    int status = 0;
    int result = afl_client_init(&client);
    if (result == 0 && !client.has_pipes && !client.map.memory)
        result = fail(ERROR_USAGE,
                      "`hwcov afl` is started by afl-fuzz, as in: %s; to run a program "
                      "by hand, use `hwcov run`",
                      afl_command.example);
    result = result ?: afl_serve(&client, &arguments->target, settings->screens, &status);
    /* This word tells a client that the program could not be run, and did not merely fail. */
    if (result < 0 && !client.has_pipes && client.map.size >= sizeof(uint32_t))
        memcpy(client.map.memory, &(uint32_t){0xfee1dead}, sizeof(uint32_t));
    afl_client_finish(&client);
    return result < 0 ? cli_exit_code(result) : end_like(status);
}

const struct cli_command afl_command = {
    .name = "afl",
    .summary = "Serve a program to afl-fuzz and its tools, as their forkserver",
    .usage = "[TARGET-OPTIONS] -- PROGRAM [ARGS]",
    .example = "afl-fuzz -i seeds -o out -- hwcov afl -- readelf -a @@",
    .options = options,
    .settings_size = sizeof(struct settings),
    .target = CLI_NEEDS_TARGET,
    .run = serve,
};
