/* Files that come with hwcov. */
#pragma once

/* Before the name of what 32-bit programs load. */
#define I386_FOLDER "i386/"
#define I386_REMEDY "build hwcov where `cc -m32` links (Debian: libc6-dev-i386, lib32gcc-12-dev)"

/* The full path, as a new string; or NULL. In a build, the file lies in `source_folder`. */
char *installed_find(const char *source_folder, const char *name);
