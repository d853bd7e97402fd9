/* Files that come with hwcov. */
#pragma once

/* The full path, as a new string; or NULL. In a build, the file lies in `source_folder`. */
char *installed_find(const char *source_folder, const char *name);
