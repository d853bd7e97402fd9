/* The code at which --changed-from aims a campaign. */
#pragma once

#include "coverage/versions/changes.h"
#include "image/space.h"

/* Compares the modules in scope with `olds`, and says what it has found. Without any, it takes what
 * the campaign in `folder` has kept, if that is still of this build. */
int aim_find(const text_list *olds, const struct space *space, const char *folder,
             struct changes *changes);
