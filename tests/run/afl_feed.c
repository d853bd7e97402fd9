/* Usage: afl-feed FOLDER COMMAND
 *
 * The test client as a program that sets up what afl-fuzz would, with FOLDER as its output folder.
 * For each path on standard input, it has the server that the shell command starts run that file's
 * content, and prints a line with the code as a shell gives it. */
#include <err.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/file.h"
#include "tests/run/afl_client.h"

static int run_file(struct afl_client *client, const char *path)
{
    char *input;
    size_t size;
    int result = file_read(path, MIB, &input, &size);
    if (result < 0)
        return result;
    result = afl_client_begin(client, input, size);
    free(input);
    return result ?: afl_client_wait(client);
}

static int feed(struct afl_client *client)
{
    char path[PATH_MAX];
    while (fgets(path, sizeof path, stdin)) {
        path[strcspn(path, "\n")] = 0;
        int status = run_file(client, path);
        if (status < 0)
            return status;
        printf("%d\n", WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
        fflush(stdout);
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: afl-feed FOLDER COMMAND");
    char input_path[PATH_MAX];
    snprintf(input_path, sizeof input_path, "%s/.cur_input", argv[1]);
    setenv("__AFL_OUT_DIR", argv[1], true);
    setenv("LD_BIND_NOW", "1", true);
    struct afl_client client;
    struct afl_client_options options = {argv[2], input_path, .shared_input = true};
    int result = afl_client_init(&client, &options) ?: feed(&client);
    if (result < 0)
        warnx("%s", error_message());
    /* With no signal, the server writes its status file a last time. */
    afl_client_finish(&client, result < 0 ? SIGTERM : 0);
    return result < 0;
}
