/* Makes an instance's folder safe for afl-fuzz to start in again. */
#pragma once

/* Moves its crashes and hangs out of afl-fuzz's reach, and mends figures that a full disk emptied.
 * Does nothing to an instance that is new, or running. */
int resume_prepare(const char *folder, const char *instance);
