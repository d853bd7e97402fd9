/* Finding a profile's inputs again after their folder has moved. */
#pragma once

#include "coverage/profile/profile.h"

/* Gives each input that is no longer there the path at which it is now, if that is found: in
 * `folders`, or around the file that the profile was read from. The inputs keep their order, so the
 * profile is no longer fit to be merged. */
int profile_find_moved_inputs(struct profile *profile, const text_list *folders);
