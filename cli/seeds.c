/* hwcov seeds: inputs for --socket, from captures and AFLNet's files. The program in cli/seeds/
 * does the work. */
#include <unistd.h>

#include "base/installed.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/seeds/settings.h"

#define SEEDS_PROGRAM "hwcov-seeds"

static int check_usage(const struct cli_arguments *arguments)
{
    const struct seeds_settings *settings = arguments->settings;
    if (settings->format == SEEDS_UNSET)
        return fail(ERROR_USAGE, "no format given; give --from pcap or --from aflnet");
    if (!settings->output || !arguments->operands.count)
        return fail(ERROR_USAGE, "no %s given; usage: hwcov seeds %s",
                    settings->output ? "file" : "output folder", seeds_command.usage);
    if (settings->format == SEEDS_AFLNET && settings->replies)
        return fail(ERROR_USAGE, "AFLNet's files hold no replies; leave out --replies");
    return 0;
}

/* Returns only if it fails. */
static int hand_over(const struct cli_arguments *arguments, text_list *words)
{
    char *program = installed_find("cli/seeds", SEEDS_PROGRAM);
    if (!program)
        return fail(ERROR_INPUT, "cannot find " SEEDS_PROGRAM "; install hwcov again");
    int result = text_list_adopt(words, program);
    result = result ?: options_to_words(seeds_options, arguments->settings, words);
    result = result ?: text_list_adopt(words, strdup("--"));
    vec_each (path, &arguments->operands)
        result = result ?: text_list_adopt(words, strdup(*path));
    result = result ?: vec_push(words, NULL);
    if (result < 0)
        return result;
    execv(program, (char *const *)words->items);
    return fail_errno("cannot run %s", program);
}

static int run(struct cli_arguments *arguments)
{
    text_list words = {0};
    int result = check_usage(arguments);
    result = result ?: hand_over(arguments, &words);
    text_list_free(&words);
    return cli_exit_code(result);
}

static const char notes[] =
    "  An input is a TCP connection, or the datagrams between two UDP ports. A message is a\n"
    "  datagram, or all that the client sends before the server answers. Fragments and\n"
    "  streams are reassembled; a segment that the capture lacks ends its message.\n\n"
    "  Frames may be Ethernet (with VLAN tags or PPPoE), Linux cooked, BSD loopback or raw,\n"
    "  with IPv4 or IPv6. Where the capture has no handshake, the server is the side\n"
    "  with --port, or else with a port below 1024 or 32768, or else the first receiver.\n\n"
    "  A capture that is cut short is refused; editcap keeps its whole packets. Join\n"
    "  rotated captures with mergecap. All conversations together may have 1 GiB.\n\n"
    "  AFLNet's replayable files have a length before each message. Its raw seeds are taken\n"
    "  if they are text: each request of HTTP, RTSP or SIP is a message, and otherwise each\n"
    "  line that ends in CR LF.\n";

const struct cli_command seeds_command = {
    .name = "seeds",
    .summary = "Make inputs for --socket from captures or AFLNet's files",
    .usage = "--from pcap|aflnet [OPTIONS] -o DIR FILE...",
    .example = "hwcov seeds --from pcap --port 21 -o seeds ftp.pcapng",
    .notes = notes,
    .options = seeds_options,
    .settings_size = sizeof(struct seeds_settings),
    .run = run,
};
