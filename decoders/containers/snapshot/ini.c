#include "decoders/containers/snapshot/ini.h"

#include <ini.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"

struct parser {
    struct ini *ini;
    char *cursor, *text; /* the rest of the file, and the current line */
    unsigned line;
    int result;
};

static void cut_comment(char *line)
{
    for (char *at = line; *at; at++) {
        if ((*at == ';' || *at == '#') && (at == line || at[-1] == ' ' || at[-1] == '\t')) {
            *at = '\0';
            return;
        }
    }
}

static const char *unquote(char *value)
{
    size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

/* libinih parses a copy of each line, in a buffer of about 200 bytes. Snapshots need four things
 * that it lacks: longer values, sections that repeat, comments after #, and keys with a colon, as
 * in TRCIDR0(id:0x78). So the strings that are kept point into the original line. */
static char *read_line(char *copy, int size, void *context)
{
    struct parser *parser = context;
    char *text = parser->text = text_next_line(&parser->cursor);
    if (!text || parser->result < 0)
        return NULL;
    parser->line++;
    cut_comment(text);
    /* After a full buffer with no newline, newer versions ask for the rest of the line. */
    snprintf(copy, size, "%.*s\n", size - 2, text);
    for (char *colon = copy; (colon = strchr(colon, ':'));)
        *colon = '_';
    if (*text++ == '[') {
        struct ini_section section = {text_trim(strsep(&text, "]")), parser->line};
        parser->result = vec_push(&parser->ini->sections, section);
    }
    return copy;
}

static int add_entry(void *context, UNUSED const char *section, const char *key, const char *value)
{
    struct parser *parser = context;
    struct ini *ini = parser->ini;
    if (!ini->sections.count)
        return false;
    struct ini_entry entry = {parser->text, unquote(text_trim(parser->text + (value - key))),
                              parser->line};
    parser->text[strlen(key)] = '\0';
    parser->result = vec_push(&ini->sections.items[ini->sections.count - 1].entries, entry);
    return true;
}

int ini_init(struct ini *ini, const char *folder, const char *name, size_t *total_size)
{
    *ini = (struct ini){.path = ini_path(folder, name, (int)strlen(name))};
    size_t size = 0;
    int result = ini->path ? file_read(ini->path, INI_MAX_SIZE, &ini->text, &size) : -ERROR_MEMORY;
    *total_size += size;
    if (*total_size > INI_MAX_SIZE)
        return fail(ERROR_LIMIT, "%s: the snapshot's .ini files hold more than %zu MiB", ini->path,
                    INI_MAX_SIZE / MIB);
    struct parser parser = {ini, ini->text};
    int bad_line = result < 0 ? 0 : ini_parse_stream(read_line, &parser, add_entry, &parser);
    if (bad_line)
        return fail(ERROR_INPUT, "%s, line %d: expected a [section], and then lines of key=value",
                    ini->path, bad_line);
    return result ?: parser.result;
}

void ini_finish(struct ini *ini)
{
    vec_each (section, &ini->sections)
        vec_finish(&section->entries);
    vec_finish(&ini->sections);
    free(ini->path);
    free(ini->text);
    *ini = (struct ini){0};
}

const struct ini_section *ini_section(const struct ini *ini, const char *name)
{
    static const struct ini_section empty = {.name = ""};
    vec_each (section, &ini->sections)
        if (!strcasecmp(section->name, name))
            return section;
    return &empty;
}

const struct ini_entry *ini_entry(const struct ini_section *section, const char *key)
{
    vec_each (entry, &section->entries)
        if (!strcasecmp(entry->key, key))
            return entry;
    return NULL;
}

const char *ini_value(const struct ini_section *section, const char *key)
{
    const struct ini_entry *entry = ini_entry(section, key);
    return entry ? entry->value : "";
}

int ini_number(const struct ini *ini, const struct ini_entry *entry, uint64_t *number)
{
    if (text_to_number(entry->value, number))
        return 0;
    return fail(ERROR_INPUT, "%s, line %u: %s is '%s', but should be a number such as 0x1000",
                ini->path, entry->line, entry->key, entry->value);
}

bool ini_next_item(const char **cursor, const char **item, int *length)
{
    *item = *cursor + strspn(*cursor, ", \t");
    *length = (int)strcspn(*item, ",");
    *cursor = *item + *length;
    while (*length && strchr(" \t", (*item)[*length - 1]))
        --*length;
    return *length;
}

bool ini_list_holds(const char *list, const char *name)
{
    const char *item;
    for (int length; ini_next_item(&list, &item, &length);)
        if (!strncasecmp(item, name, length) && !name[length])
            return true;
    return false;
}

char *ini_path(const char *folder, const char *name, int length)
{
    if (*name == '/')
        return text_format("%.*s", length, name);
    char *path = text_format("%s/%.*s", folder, length, name);
    /* Arm's tools write these files on Windows too. */
    for (char *at = path ? path + strlen(folder) : NULL; at && (at = strchr(at, '\\'));)
        *at = '/';
    return path;
}
