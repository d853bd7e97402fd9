#include "coverage/analysis/symbol_list.h"

#include <ctype.h>
#include <jansson.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_SIZE (128 * MIB)

enum {
    MAX_LINE = 16384,
    MAX_COLUMNS = 32,
    MAX_GROUPS = 6,
    LEAST_DIGITS = 4, /* of an address that has no 0x, and no heading to say what it is */
};

#define DIGITS "[0-9a-fA-F]+"
#define HEX "0[xX]" DIGITS
#define ADDRESS "(0[xX]" DIGITS "|[0-9a-fA-F]{4,16})"
#define GAP "[ \t]+"

/* Forms with a function on each line. A file has the first that any of its lines fits. */
static const struct form {
    const char *pattern;
    int address, name, segment; /* groups */
} forms[] = {
    /* nm, also with -A, -S, -C and -l; nm -P */
    {"^([^ ]*:)?([0-9a-f]{8,16})( [0-9a-f]{8,16})? [TtWwi] ([^\t]+)", 2, 4},
    {"^(.+) [TtWwi] ([0-9a-f]+)( [0-9a-f]+)?$", 2, 1},
    /* radare2: afl, is, and afl* or f* */
    {"^(" HEX ")" GAP "[0-9]+" GAP "[0-9]+( +-> +[0-9]+)?" GAP "([^ \t0-9].*)", 1, 3},
    {"^[0-9]+" GAP HEX GAP "(" HEX ")" GAP "[A-Z]+" GAP "FUNC" GAP "[0-9]+" GAP "([^ \t]+)", 1, 2},
    {"^[\"']?f ([^ ]+) [0-9]+ (@ )?(" HEX ")", 3, 1},
    /* IDA: a map, and an IDC dump */
    {"^([0-9A-F]{4,16}):(" DIGITS ")" GAP "([^ \t0-9].*)", 2, 3, 1},
    {"^(set_name|MakeName|MakeNameEx)[ \t]*\\((" HEX "),[ \t]*\"([^\"]+)\"", 2, 3},
    /* Ghidra's XML */
    {"^<FUNCTION ENTRY_POINT=\"(" DIGITS ")\" NAME=\"([^\"&]+)\"", 1, 2},
    /* Binary Ninja's console */
    {"FunctionSymbol: \"(.+)\" @ (" HEX ")>", 2, 1},
    /* What scripts write, and Ghidra's ImportSymbolsScript reads */
    {"^" ADDRESS ":? +([^\t]{2,})$", 1, 2},
    {"^([^\t]*[^\t :=@])[ :=@]+" ADDRESS "( +f)?$", 2, 1},
};

/* Headings of columns and keys of objects, the best first. */
static const char *const name_keys[] = {"name",   "function name", "function",
                                        "symbol", "label",         NULL};
static const char *const address_keys[] = {"vaddr",       "address", "addr",   "location", "entry",
                                           "entry point", "start",   "offset", "ea",       NULL};
static const char *const kind_keys[] = {"type", "kind", NULL};
static const char *const scope_keys[] = {"namespace", NULL};

/* The starts of names that tools give to places inside a function, and to data. */
static const char *const label_prefixes[] = {
    "LAB_",    "DAT_",     "PTR_",     "caseD_", "switchD_", "switchdataD_", "loc_",
    "locret_", "def_",     "jpt_",     "loc.",   "case.",    "switch.",      "str.",
    "reloc.",  "section.", "segment.", "obj.",   NULL};
/* With a number after them, these are made up for a function. */
static const char *const made_up_prefixes[] = {"FUN_",       "thunk_FUN_", "_INIT_",   "_FINI_",
                                               "sub_",       "j_sub_",     "nullsub_", "fcn.",
                                               "entry.init", "entry.fini", NULL};
/* What radare2 puts before a name. */
static const char *const flag_prefixes[] = {"sym.imp.", "sym.", "dbg.", "imp.", NULL};

/* What follows the first prefix that fits, or NULL. */
static const char *after_prefix(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (text_starts_with(name, *prefixes))
            return name + strlen(*prefixes);
    return NULL;
}

static bool is_hex(const char *text)
{
    return *text && !text[strspn(text, "0123456789abcdefABCDEF")];
}

/* Hex, with or without 0x, and perhaps after the name of a segment. */
static bool read_address(const char *text, uint64_t *address)
{
    const char *colon = strrchr(text, ':');
    text = colon ? colon + 1 : text;
    text += strncasecmp(text, "0x", 2) == 0 ? 2 : 0;
    *address = strtoull(text, NULL, 16);
    return is_hex(text) && strlen(text) <= 16;
}

static int add_symbol(symbol_list *list, struct listed_symbol symbol, const char *scope,
                      const char *name)
{
    if (!*name || after_prefix(name, label_prefixes))
        return 0;
    name = after_prefix(name, flag_prefixes) ?: name;
    const char *number = after_prefix(name, made_up_prefixes);
    if (*name && (!number || !is_hex(number))) {
        bool has_scope = *scope && strcmp(scope, "Global") != 0;
        /* nm gives the version of a symbol after its name. */
        int length = (int)strcspn(name + 1, "@") + 1;
        symbol.name =
            text_format("%s%s%.*s", has_scope ? scope : "", has_scope ? "::" : "", length, name);
        if (!symbol.name)
            return -ERROR_MEMORY;
    }
    int result = vec_push(list, symbol);
    if (result < 0)
        free(symbol.name);
    return result;
}

static bool is_code_kind(const char *kind)
{
    return !strcasestr(kind, "label") && !strcasestr(kind, "data") && !strcasestr(kind, "obj");
}

static json_t *member(const json_t *object, const char *const *keys)
{
    while (keys[1] && !json_object_get(object, *keys))
        keys++;
    return json_object_get(object, *keys);
}

static int read_objects(symbol_list *list, const json_t *document)
{
    static const char *const list_keys[] = {"functions", "symbols", NULL};
    const json_t *objects = json_is_array(document) ? document : member(document, list_keys);
    int result = 0;
    for (size_t i = 0; i < json_array_size(objects) && result == 0; i++) {
        const json_t *object = json_array_get(objects, i), *place = member(object, address_keys);
        double number = json_number_value(place);
        struct listed_symbol symbol = {number > 0 && number < 0x1p63 ? (uint64_t)number : 0};
        const char *name = json_string_value(member(object, name_keys));
        if (name && is_code_kind(json_string_value(member(object, kind_keys)) ?: "") &&
            (symbol.address || read_address(json_string_value(place) ?: "", &symbol.address)))
            result = add_symbol(list, symbol, "", name);
    }
    return result;
}

static int read_json(symbol_list *list, const char *text, const char *path)
{
    json_error_t error;
    /* radare2 gives 2^64 - 1 for no address, which is past the largest integer here. */
    json_t *document = json_loads(text, JSON_DECODE_INT_AS_REAL, &error);
    if (!document)
        return fail(ERROR_INPUT, "%s:%d: %s; export the list again", path, error.line, error.text);
    int result = read_objects(list, document);
    json_decref(document);
    return result;
}

struct row {
    char text[MAX_LINE + MAX_COLUMNS + 1];
    const char *cells[MAX_COLUMNS + 1]; /* those that the line lacks are empty */
};

/* Quotes are doubled inside a quoted cell, or follow a backslash, as Ghidra's commas do. */
static void split_row(struct row *row, const char *line, char separator)
{
    char *into = row->text;
    for (size_t column = 0; column < COUNT_OF(row->cells); column++) {
        char *start = into;
        bool is_quoted = false;
        for (; *line && (is_quoted || *line != separator); line++) {
            bool is_escape = is_quoted && ((*line == '"' && line[1] == '"') ||
                                           (*line == '\\' && (line[1] == '"' || line[1] == ',')));
            if (is_escape)
                *into++ = *++line;
            else if (*line == '"')
                is_quoted = !is_quoted;
            else
                *into++ = *line;
        }
        *into++ = '\0';
        row->cells[column] = column < MAX_COLUMNS ? text_trim(start) : "";
        line += *line != '\0';
    }
}

/* MAX_COLUMNS stands for a column that the table lacks. */
struct columns {
    char separator;
    size_t name, address, kind, scope;
};

static size_t find_heading(const struct row *row, const char *const *keys)
{
    for (; *keys; keys++)
        for (size_t column = 0; column < MAX_COLUMNS; column++)
            if (strcasecmp(row->cells[column], *keys) == 0)
                return column;
    return MAX_COLUMNS;
}

static struct columns columns_by_headings(const struct row *row)
{
    return (struct columns){0, find_heading(row, name_keys), find_heading(row, address_keys),
                            find_heading(row, kind_keys), find_heading(row, scope_keys)};
}

/* Rows that were copied from a window have no headings: the first address, and the first word that
 * is not the symbol's type. */
static struct columns columns_by_content(const struct row *row)
{
    struct columns columns = {0, MAX_COLUMNS, MAX_COLUMNS, MAX_COLUMNS, MAX_COLUMNS};
    for (size_t column = MAX_COLUMNS; column--;) {
        const char *cell = row->cells[column];
        uint64_t address;
        if (strlen(cell) >= LEAST_DIGITS && strpbrk(cell, "0123456789") &&
            read_address(cell, &address))
            columns.address = column;
        else if ((isalpha((uint8_t)*cell) || *cell == '_') && strcmp(cell, "Function") != 0)
            columns.name = column;
    }
    return columns;
}

static int read_table(symbol_list *list, const text_list *lines,
                      struct columns (*find_columns)(const struct row *row))
{
    struct row row;
    struct columns columns = {0};
    int result = 0;
    vec_each (line, lines) {
        for (const char *each = "\t,;"; *each && !columns.separator; each++) {
            if (!strchr(*line, *each))
                continue;
            split_row(&row, *line, *each);
            columns = find_columns(&row);
            if (columns.name < MAX_COLUMNS && columns.address < MAX_COLUMNS)
                columns.separator = *each;
        }
        if (!columns.separator)
            continue;
        split_row(&row, *line, columns.separator);
        struct listed_symbol symbol = {0};
        if (read_address(row.cells[columns.address], &symbol.address) &&
            is_code_kind(row.cells[columns.kind]))
            result =
                result
                    ?: add_symbol(list, symbol, row.cells[columns.scope], row.cells[columns.name]);
    }
    return result;
}

static int read_form(symbol_list *list, const text_list *lines, const struct form *form)
{
    regex_t pattern;
    if (regcomp(&pattern, form->pattern, REG_EXTENDED) != 0)
        return fail_memory();
    int result = 0;
    vec_each (line, lines) {
        regmatch_t groups[MAX_GROUPS];
        if (result < 0 || regexec(&pattern, *line, MAX_GROUPS, groups, 0) != 0)
            continue;
        struct listed_symbol symbol = {
            strtoull(*line + groups[form->address].rm_so, NULL, 16),
            form->segment ? strtoul(*line + groups[form->segment].rm_so, NULL, 16) : 0};
        char name[MAX_LINE];
        regmatch_t at = groups[form->name];
        snprintf(name, sizeof name, "%.*s", (int)(at.rm_eo - at.rm_so), *line + at.rm_so);
        result = add_symbol(list, symbol, "", name);
    }
    regfree(&pattern);
    return result;
}

static int read_lines(symbol_list *list, char *text)
{
    text_list lines = {0};
    int result = 0;
    for (char *line; result == 0 && (line = text_next_line(&text));)
        if (*line && *line != '#' && strlen(line) < MAX_LINE)
            result = vec_push(&lines, line);
    result = result ?: read_table(list, &lines, columns_by_headings);
    for (size_t i = 0; i < COUNT_OF(forms) && result == 0 && !list->count; i++)
        result = read_form(list, &lines, &forms[i]);
    if (result == 0 && !list->count)
        result = read_table(list, &lines, columns_by_content);
    vec_finish(&lines);
    return result;
}

int symbol_list_parse(symbol_list *list, char *text, const char *path)
{
    text += strspn(text, "\xef\xbb\xbf \t\r\n"); /* a byte order mark, and space */
    bool is_json = *text == '{' || (*text == '[' && text[1 + strspn(text + 1, " \t\r\n")] == '{');
    int result = is_json ? read_json(list, text, path) : read_lines(list, text);
    if (result == 0 && !list->count)
        return fail(ERROR_INPUT,
                    "%s lists no functions; give the output of nm or radare2's afl, a table with "
                    "the columns Name and Address, or lines of ADDRESS NAME",
                    path);
    return result;
}

int symbol_list_read(symbol_list *list, const char *path)
{
    char *text;
    size_t size;
    int result = file_read(path, MAX_SIZE, &text, &size);
    if (result < 0)
        return result;
    result = strlen(text) == size
                 ? symbol_list_parse(list, text, path)
                 : fail(ERROR_INPUT,
                        "%s is not UTF-8 text; save it as that, or if it is a binary, give what nm "
                        "prints for it",
                        path);
    free(text);
    return result;
}

const char *symbol_list_path(const char *argument)
{
    const char *equals = strchr(argument, '=');
    return equals && access(argument, F_OK) != 0 ? equals + 1 : argument;
}

void symbol_list_finish(symbol_list *list)
{
    vec_each (symbol, list)
        free(symbol->name);
    vec_finish(list);
}
