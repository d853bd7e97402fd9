/* serve-time plain|cmplog RUNS COMMAND...: the time of a run of a forkserver, once it is warm. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "tests/run/afl_client.h"

enum {
    CMPLOG_SIZE = 151126016,
    CMPLOG_HEADERS_SIZE = 131072,
    WARM_UP_RUNS = 20,
};

static void run(struct afl_client *client, long count)
{
    while (count-- > 0) {
        if (client->cmplog.bytes)
            memset(client->cmplog.bytes, 0, CMPLOG_HEADERS_SIZE);
        int status = afl_client_run(client, "");
        if (status != 0)
            errx(1, "a run gave %d: %s", status, error_message());
    }
}

/* The words go to the shell by way of the environment, so they need no quotes. */
static char *shell_command(char **words)
{
    char *command = text_format("exec >/dev/null");
    for (int i = 0; command && words[i]; i++) {
        char name[32], *before = command;
        snprintf(name, sizeof name, "WORD%d", i);
        setenv(name, words[i], true);
        command = text_format("%s \"$%s\"", before, name);
        free(before);
    }
    return command;
}

int main(int argc, char **argv)
{
    uint64_t runs;
    if (argc < 4 || !text_to_number(argv[2], &runs) || !runs)
        errx(2, "usage: serve-time plain|cmplog RUNS COMMAND...");
    char *command = shell_command(argv + 3), input[] = "/dev/shm/hwcov-serve-time-XXXXXX";
    struct afl_client client;
    struct afl_client_options options = {
        .command = command,
        .input_path = input,
        .modern = true,
        .cmplog_size = strcmp(argv[1], "cmplog") == 0 ? CMPLOG_SIZE : 0,
    };
    /* As afl-fuzz does, or each forked run would bind its symbols again. */
    setenv("LD_BIND_NOW", "1", true);
    if (!command || mkstemp(input) < 0)
        err(1, "cannot make an input file");
    int result = afl_client_init(&client, &options);
    remove(input);
    if (result < 0)
        errx(1, "%s", error_message());
    run(&client, WARM_UP_RUNS);
    uint64_t start = clock_now();
    run(&client, (long)runs);
    printf("%.1f microseconds\n", (double)(clock_now() - start) / 1000 / (double)runs);
    afl_client_finish(&client, SIGTERM);
    free(command);
    return 0;
}
