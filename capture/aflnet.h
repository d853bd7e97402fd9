/* AFLNet's inputs. Those in its replayable-* folders have a 32-bit length before each message. Its
 * seeds have no boundaries, but those of a text protocol show them by their line ends. */
#pragma once

#include "base/util.h"
#include "forkserver/input/messages.h"

#define AFLNET_MAX_SIZE (64 * MIB)

/* Replaces the list's content. The messages point into `bytes`. `path` is for errors. */
int aflnet_split(const char *path, const uint8_t *bytes, size_t size, message_list *messages);
