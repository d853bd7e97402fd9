/* The target description in a campaign's or a store's folder, so that later commands need no
 * program. docs/formats.md has the format. */
#pragma once

#include <jansson.h>

#include "campaign/afl_setup.h"

#define SAVED_TARGET_NAME "hwcov-target.json"

/* Owns what a completed target borrows. A zeroed one is empty. */
struct saved_target {
    json_t *document;
    text_list argv, texts;
    struct afl_setup afl;
};

/* Saves the program, every option in target_options, the working directory and the loader's
 * variables. `space` is the runner's, and gives the files that saved_target_changed() compares. */
int saved_target_write(const char *folder, const struct target *target, const struct space *space);

/* If `target` has a program, it gets only the campaign's way of giving inputs. Otherwise this fills
 * it from the description in `path` or up to three folders above (so OUT/main/queue works), or
 * fails with a usage error. Options already set in `target` win. Its lists stay its own, for
 * cli_arguments_finish(). Sets the saved loader variables in this process, unless they are set.
 * Finish `saved` whatever the result. */
int saved_target_complete(struct saved_target *saved, const char *path, struct target *target);

/* Reads the description in exactly this folder. 1 if there is one, 0 if not. */
int saved_target_read(struct saved_target *saved, const char *folder);
/* After a read: the name of a module in scope that is new or has other content, or NULL. */
const char *saved_target_changed(const struct saved_target *saved, const struct space *space);
/* After a read: 1 if the program's arguments or the options differ, else 0. */
int saved_target_differs(const struct saved_target *saved, const struct target *target);
void saved_target_finish(struct saved_target *saved);
