/* hwcov send: an input of --socket, to the real server. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "forkserver/input/corpus.h"
#include "triage/real_peer.h"

enum {
    DEFAULT_WAIT_MS = 500
};

struct settings {
    const char *socket;
    uint64_t wait_ms;
};

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"socket", 0, OPTION_TEXT, AT(socket), "SOCKET",
     "tcp:PORT or udp:PORT on loopback, or unix:PATH"},
    {"wait", 0, OPTION_NUMBER, AT(wait_ms), "MS",
     "for a greeting, and for each reply; by default 500", .most = CORPUS_MAX_TIMEOUT_MS},
    {0},
};

static int play(const struct settings *settings, const message_list *messages)
{
    struct real_peer_options peer = {settings->socket,
                                     settings->wait_ms ? (int)settings->wait_ms : DEFAULT_WAIT_MS,
                                     STDOUT_FILENO};
    struct real_peer_outcome outcome;
    int result = real_peer_play(&peer, messages, &outcome);
    if (result == 0)
        log_info("sent %zu of %zu messages; the server %s", outcome.sent, messages->count,
                 outcome.still_listens ? "still listens" : "is gone");
    return result;
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    if (!settings->socket || arguments->operands.count != 1)
        return cli_exit_code(fail(ERROR_USAGE, "give a socket and one input; usage: hwcov send %s",
                                  send_command.usage));
    char *bytes = NULL;
    size_t size = 0;
    message_list messages = {0};
    int result = file_read(arguments->operands.items[0], CORPUS_MAX_INPUT_SIZE, &bytes, &size);
    result = result ?: messages_split(bytes, size, &messages);
    result = result ?: play(settings, &messages);
    vec_finish(&messages);
    free(bytes);
    return cli_exit_code(result);
}

static const char notes[] =
    "  It waits up to 10 seconds for the server to listen, writes the replies to standard\n"
    "  output, and exits with 0 whatever becomes of the server. If the server is slow, or\n"
    "  stands at a breakpoint, raise --wait, or it may read two messages as one.\n";

const struct cli_command send_command = {
    .name = "send",
    .summary = "Send an input's messages to a real server on this machine",
    .usage = "--socket SOCKET [OPTIONS] INPUT",
    .example = "hwcov send --socket tcp:8080 crashes/abort-1b2c3d4e/input",
    .notes = notes,
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
