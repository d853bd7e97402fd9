/* A folder that gets inputs for --socket. No file in it is ever replaced. */
#pragma once

#include "base/util.h"
#include "forkserver/input/messages.h"

/* Set `path`, and zero the rest. */
struct seed_folder {
    const char *path; /* borrowed; made with the first input */
    size_t inputs, messages;
    const char *origin; /* of the last input */
    size_t number;      /* in its name */
};

/* Writes one input, named after the file `origin`, which is borrowed. A file of such a name that
 * has the same content stands for it. What is past the limits of --socket is cut, with a warning.
 */
int seed_folder_add(struct seed_folder *folder, const char *origin, message_list *messages);
