/* The .ini files of a snapshot. Keys and sections may repeat, and names match in either case. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

#define INI_MAX_SIZE (4 * MIB) /* of all the files of a snapshot together */

struct ini_entry {
    const char *key, *value;
    unsigned line;
};

struct ini_section {
    const char *name;
    unsigned line;
    VEC(struct ini_entry) entries;
};

/* Zeroed, it is empty. All its strings last until it is finished. */
struct ini {
    char *path, *text;
    VEC(struct ini_section) sections;
};

/* Adds the file's size to `*total_size`. Call ini_finish() whatever the result. */
int ini_init(struct ini *ini, const char *folder, const char *name, size_t *total_size);
void ini_finish(struct ini *ini);

/* The first of that name. Without one, an empty section. */
const struct ini_section *ini_section(const struct ini *ini, const char *name);
/* The first with that key, or NULL. */
const struct ini_entry *ini_entry(const struct ini_section *section, const char *key);
/* Its value, or "". */
const char *ini_value(const struct ini_section *section, const char *key);
/* Fails with the file and the line unless the entry is a number. */
int ini_number(const struct ini *ini, const struct ini_entry *entry, uint64_t *number);

/* Steps through a list with commas. False at its end. */
bool ini_next_item(const char **cursor, const char **item, int *length);
bool ini_list_holds(const char *list, const char *name);
/* A new string: the path of a file that a snapshot in `folder` names. NULL if memory ran out. */
char *ini_path(const char *folder, const char *name, int length);
