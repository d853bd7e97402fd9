/* Usage: afl-drive plain|cmplog|dictionary RUNS COMMAND
 *
 * The test client as a program, for scripts. It asks the server that the shell command starts for
 * some runs on empty input, and exits as `hwcov run` would if all of them end alike. With
 * "dictionary" it also prints the one that the server has sent. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/run/afl_client.h"

enum {
    OWN_FAILURE = 125,
    CMPLOG_SIZE = 67633152, /* as in AFL++ 4.04 */
};

static int drive(struct afl_client *client, int runs)
{
    int first = afl_client_run(client, "");
    for (int run = 2; first >= 0 && run <= runs; run++) {
        int status = afl_client_run(client, "");
        if (status != first)
            return status < 0 ? status
                              : fail(ERROR_TARGET, "run %d: %#x after %#x", run, status, first);
    }
    return first;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(OWN_FAILURE, "usage: afl-drive plain|cmplog|dictionary RUNS COMMAND");
    char input_path[] = P_tmpdir "/afl-drive-XXXXXX";
    if (mkostemp(input_path, O_CLOEXEC) < 0)
        err(OWN_FAILURE, "cannot create %s", input_path);
    struct afl_client client;
    struct afl_client_options options = {
        .command = argv[3],
        .input_path = input_path,
        .cmplog_size = strcmp(argv[1], "cmplog") == 0 ? CMPLOG_SIZE : 0,
    };
    int status = afl_client_init(&client, &options) ?: drive(&client, atoi(argv[2]));
    if (status >= 0 && strcmp(argv[1], "dictionary") == 0)
        fwrite(client.dictionary, 1, client.dictionary_size, stdout);
    afl_client_finish(&client, SIGTERM);
    unlink(input_path);
    if (status < 0)
        errx(OWN_FAILURE, "%s", error_message());
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
