/* The user's dictionaries, checked before afl-fuzz reads them: it passes over what it cannot read,
 * and says so only in its log. */
#pragma once

/* `given` is a file, FILE@LEVEL or a folder of words. Fails if it has words and none would load;
 * warns if only some would, or if it is empty. */
int words_check(const char *given);
/* Gives what to pass to -x, as a new string. That is `given`, unless it has a byte order mark or
 * bytes that afl-fuzz needs escaped: then it is a mended copy in `folder`. */
int words_prepare(const char *given, const char *folder, char **usable);
