/* The options of `hwcov seeds`. hwcov parses them, and passes them on to the program that does the
 * work as --NAME=VALUE, then "--" and the files. */
#pragma once

#include "base/options.h"

enum seeds_format {
    SEEDS_UNSET,
    SEEDS_PCAP,
    SEEDS_AFLNET,
};

struct seeds_settings {
    enum seeds_format format;
    const char *port, *output;
    bool replies;
};

#define SEEDS_AT(field) offsetof(struct seeds_settings, field)

static const char *const seeds_formats[] = {"", "pcap", "aflnet", NULL};

static const struct option_row seeds_options[] = {
    {"from", 0, OPTION_CHOICE, SEEDS_AT(format), NULL,
     "captures in pcap or pcapng, or AFLNet's inputs", seeds_formats},
    {"port", 0, OPTION_TEXT, SEEDS_AT(port), "N",
     "the server's, or tcp:N or udp:N; by default the only one"},
    {"replies", 0, OPTION_FLAG, SEEDS_AT(replies), NULL,
     "take what the server sends, to fuzz a client"},
    {"output", 'o', OPTION_TEXT, SEEDS_AT(output), "DIR", "the folder to add the inputs to"},
    {0},
};
