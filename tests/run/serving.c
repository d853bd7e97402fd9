#include "tests/run/serving.h"

#include <glob.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"

/* Only a test that fails waits this long. */
#define PATIENCE_NS 30000000000

struct afl_client_options serving_options_under(const char *wrapper, const char *arguments)
{
    return (struct afl_client_options){
        .command = format("cd %s; ulimit -c 0; exec %s " HWCOV " afl %s >served.out 2>served.err",
                          scratch(""), wrapper, arguments),
        .input_path = scratch("input"),
    };
}

struct afl_client_options serving_options(const char *arguments)
{
    return serving_options_under("", arguments);
}

void serve_with(struct afl_client *client, struct afl_client_options options)
{
    cr_assert_eq(afl_client_init(client, &options), 0, "%s: %s: %s", options.command,
                 error_message(), read_file(scratch("served.err"), NULL));
}

void serve(struct afl_client *client, const char *arguments)
{
    serve_with(client, serving_options(arguments));
}

void allow_repeats(void)
{
    shell("echo 'exec_timeout : 600000' >fuzzer_stats");
    setenv("__AFL_OUT_DIR", scratch(""), true);
}

int serve_input(struct afl_client *client, const char *text)
{
    int status = afl_client_run(client, text);
    cr_assert_geq(status, 0, "%s: %s: %s", client->options.command, error_message(),
                  read_file(scratch("served.err"), NULL));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void await_output(const char *name, const char *text)
{
    uint64_t deadline = clock_now() + PATIENCE_NS;
    while (access(scratch(name), R_OK) < 0 || !strstr(read_file(scratch(name), NULL), text)) {
        cr_assert_lt(clock_now(), deadline, "no '%s' in %s", text, name);
        usleep(2000);
    }
}

void await_state(pid_t pid, char state)
{
    uint64_t deadline = clock_now() + PATIENCE_NS;
    while (strrchr(read_file(format("/proc/%d/stat", pid), NULL), ')')[2] != state) {
        cr_assert_lt(clock_now(), deadline, "process %d is not in state %c", pid, state);
        usleep(2000);
    }
}

void adopt_orphans(void)
{
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    setenv("TMPDIR", scratch(""), true);
}

void assert_nothing_left(void)
{
    uint64_t deadline = clock_now() + PATIENCE_NS;
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
        if (ended == 0 && clock_now() > deadline)
            cr_assert_fail("still running: %s",
                           shell("for pid in $(pgrep -P %d); do [ $pid = $PPID ] || "
                                 "{ ps -o args= $pid; kill -9 $pid; }; done",
                                 getpid())
                               .out);
        if (ended == 0)
            usleep(2000);
    }
    glob_t folders;
    cr_assert_eq(glob(scratch("hwcov-[0-9]*"), 0, NULL, &folders), GLOB_NOMATCH);
}
