#include "campaign/words.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_SIZE (64 * MIB)
#define MAX_WORD_SIZE 128 /* afl-fuzz's */
#define TOO_LONG "is longer than afl-fuzz's limit of 128 bytes; shorten it"
#define SPACE " \t\v\f"

struct word_counts {
    size_t words, faults;
    char first_fault[512];
};

/* afl-fuzz takes what follows the first @ for a level. */
static const char *level_of(const char *given)
{
    return strchrnul(given, '@');
}

static const char *find_fault_in_word(const char *word, const char *end)
{
    size_t size = 0;
    for (; word < end; word++, size++) {
        if (*word != '\\')
            continue;
        if (word + 1 < end && (word[1] == '\\' || word[1] == '"'))
            word++;
        else if (word[1] == 'x' && isxdigit((uint8_t)word[2]) && isxdigit((uint8_t)word[3]))
            word += 3;
        else
            size--; /* afl-fuzz drops a stray backslash */
    }
    if (size > MAX_WORD_SIZE)
        return TOO_LONG;
    return size ? NULL : "has an empty word; take it out";
}

/* Gives what is wrong with a trimmed line, or NULL. `level` is set to the one that it needs. */
static const char *find_fault(const char *line, long *level)
{
    while (isalnum((uint8_t)*line) || *line == '_')
        line++;
    *level = *line == '@' ? strtol(line + 1, (char **)&line, 10) : 0;
    if (*line == '[')
        line += strspn(line, "[0123456789]");
    line += strspn(line, "=" SPACE);
    const char *end = strrchr(line, '"');
    if (*line != '"' || end == line || end[1])
        return "is not \"WORD\" or NAME=\"WORD\"; put each word in double quotes, on a line of its "
               "own";
    return find_fault_in_word(line + 1, end);
}

static void count_lines(char *text, long given_level, struct word_counts *counts)
{
    size_t number = 0, first_held_back = 0;
    for (const char *line; (line = text_next_line(&text));) {
        number++;
        long level;
        if (!*line || *line == '#')
            continue;
        const char *fault = find_fault(line, &level);
        if (fault && !counts->faults++)
            snprintf(counts->first_fault, sizeof counts->first_fault, "line %zu %s", number, fault);
        if (!fault && level > given_level)
            first_held_back = first_held_back ?: number;
        else
            counts->words += !fault;
    }
    if (first_held_back && !counts->words && !counts->faults++)
        snprintf(counts->first_fault, sizeof counts->first_fault,
                 "line %zu needs a higher level; give -x FILE@LEVEL", first_held_back);
}

static void count_files(DIR *folder, struct word_counts *counts)
{
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode) || !status.st_size)
            continue;
        if (status.st_size <= MAX_WORD_SIZE)
            counts->words++;
        else if (!counts->faults++)
            snprintf(counts->first_fault, sizeof counts->first_fault,
                     "each file of a folder is one word, and %s " TOO_LONG, entry->d_name);
    }
}

/* Gives either the text or the folder. */
static int open_dictionary(const char *given, char **text, DIR **folder)
{
    char *path = strndup(given, level_of(given) - given);
    if (!path)
        return fail_memory();
    struct stat status;
    size_t size = 0;
    int result = 0;
    *folder = opendir(path);
    /* Every instance reads it, which a pipe would not allow. */
    if (!*folder && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        result = fail(ERROR_INPUT, "it is a pipe; save it to a file");
    else if (!*folder)
        result = file_read(path, MAX_FILE_SIZE, text, &size);
    if (*text && strlen(*text) != size)
        result = fail(ERROR_INPUT, "it has NUL bytes, as UTF-16 does; save it as UTF-8");
    free(path);
    if (result < 0)
        return fail(-result, "cannot read the dictionary %s: %s%s", given, error_message(),
                    *level_of(given) ? "; afl-fuzz takes what follows an @ for a level" : "");
    return 0;
}

int words_check(const char *given)
{
    char *text = NULL;
    DIR *folder = NULL;
    struct word_counts counts = {0};
    const char *level = level_of(given);
    int result = open_dictionary(given, &text, &folder);
    if (folder) {
        count_files(folder, &counts);
        closedir(folder);
    } else if (result == 0) {
        count_lines(text, *level ? strtol(level + 1, NULL, 10) : 0, &counts);
    }
    free(text);
    if (result < 0)
        return result;
    if (counts.faults && !counts.words)
        return fail(ERROR_INPUT, "the dictionary %s loads no word: %s", given, counts.first_fault);
    if (counts.faults)
        log_warning("the dictionary %s loads only %zu of its %zu words: %s", given, counts.words,
                    counts.words + counts.faults, counts.first_fault);
    else if (!counts.words)
        log_warning("the dictionary %s loads no word: it is empty, or has only comments", given);
    return 0;
}

/* Depending on its version, afl-fuzz drops such a byte from its word, or never gets past it. */
static bool needs_escape(uint8_t byte)
{
    return byte < ' ' || byte > 0x7f;
}

/* Gives whether the result differs in a way that matters to afl-fuzz. */
static bool write_mended(FILE *stream, char *text)
{
    bool differs = (uint8_t)*text > 0x7f; /* a byte order mark */
    for (const char *found = text; (found = strchr(found, '\r')); found++)
        differs |= found[1] != '\n';
    for (const char *line; (line = text_next_line(&text)); fputc('\n', stream)) {
        const char *word = *line == '#' ? NULL : strchr(line, '"');
        for (const char *at = line; *at; at++) {
            bool is_escaped = word && at > word && needs_escape(*at);
            fprintf(stream, is_escaped ? "\\x%02x" : "%c", (uint8_t)*at);
            differs |= is_escaped;
        }
    }
    return differs;
}

static int save_copy(const char *given, const char *folder, const char *text, char **usable)
{
    char *path =
        text_format("%s/hwcov-%016" PRIx64 ".dict", folder, XXH3_64bits(text, strlen(text)));
    int result = path ? file_write(path, text, strlen(text)) : -ERROR_MEMORY;
    *usable = result < 0 ? NULL : text_format("%s%s", path, level_of(given));
    free(path);
    return result;
}

int words_prepare(const char *given, const char *folder, char **usable)
{
    char *text = NULL, *mended = NULL;
    DIR *words = NULL;
    size_t size;
    bool differs = false;
    int result = open_dictionary(given, &text, &words);
    if (words) {
        closedir(words);
    } else if (result == 0) {
        FILE *stream = open_memstream(&mended, &size);
        differs = stream && write_mended(stream, text);
        result = stream && fclose(stream) == 0 ? 0 : fail_memory();
    }
    *usable = NULL;
    if (result == 0 && differs)
        result = save_copy(given, folder, mended, usable);
    else if (result == 0)
        *usable = strdup(given);
    free(text);
    free(mended);
    return result == 0 && !*usable ? fail_memory() : result;
}
