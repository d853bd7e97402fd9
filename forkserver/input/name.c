#include "forkserver/input/name.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    LONGEST_EXTENSION = 12
};

/* What follows the dot in a version, a date or a hash says nothing of the format. */
static bool is_extension(const char *text)
{
    bool has_letter = false;
    for (const char *at = text; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("+_", *at))
            return false;
        has_letter |= isalpha((unsigned char)*at) != 0;
    }
    return has_letter && strlen(text) <= LONGEST_EXTENSION;
}

const char *input_extension(const char *path)
{
    static const char archive[] = ".tar";
    const char *name = text_base_name(path), *dot = strrchr(name, '.');
    if (!dot || dot == name || !is_extension(dot + 1))
        return "";
    size_t length = strlen(archive);
    bool is_archive = (size_t)(dot - name) > length && text_starts_with(dot - length, archive);
    return is_archive ? dot - length : dot;
}

const char *input_own_name(const char *path)
{
    static const char label[] = ",orig:";
    const char *name = text_base_name(path);
    while (text_starts_with(name, "id:")) {
        name = strstr(name, label);
        if (!name)
            return NULL;
        name += strlen(label);
    }
    size_t length = strlen(name);
    name += length - MIN(length, (size_t)INPUT_LONGEST_OWN_NAME);
    while (length > INPUT_LONGEST_OWN_NAME && ((uint8_t)*name & 0xc0) == 0x80)
        name++; /* to the start of a UTF-8 character */
    return name;
}

void shared_name_add(struct shared_name *shared, const char *path)
{
    char name[INPUT_NAME_SIZE];
    snprintf(name, sizeof name, INPUT_STEM "%s", input_extension(path));
    shared->differs |= shared->name[0] && strcmp(shared->name, name) != 0;
    memcpy(shared->name, name, sizeof name);
}

void shared_name_add_seeds(struct shared_name *shared, const char *instance_folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/queue", instance_folder);
    DIR *queue = opendir(path);
    if (!queue)
        return;
    /* After a resume, afl-fuzz calls its own findings seeds too. */
    for (const struct dirent *entry; (entry = readdir(queue));) {
        const char *original = strstr(entry->d_name, ",orig:");
        if (original && (!strstr(original, "id:") || *input_extension(original)))
            shared_name_add(shared, original);
    }
    closedir(queue);
}

const char *shared_name_get(const struct shared_name *shared)
{
    return !shared->differs && *input_extension(shared->name) ? shared->name : NULL;
}
