/* Files in pcap or pcapng, through libpcap. */
#pragma once

#include "capture/conversations.h"

/* Adds the file's packets. "-" is standard input. `path` is borrowed. */
int pcap_file_read(const char *path, struct capture *capture);
