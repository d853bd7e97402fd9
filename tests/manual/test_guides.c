/* Does what the README and the guides show, in the order of the page.
 *
 * - A `c` block that begins with a file's name in a comment is saved as that file.
 * - In a `console` block, "$ " begins a command, which has to succeed. A campaign is cut short.
 * - The lines after a command have to appear in its output, in order. Numbers and the widths of
 *   spaces may differ, and "..." stands for any text. */
#include <ctype.h>
#include <regex.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/network/isolated.h"

static const char *take_line(const char **text)
{
    const char *line = *text;
    size_t length = strcspn(line, "\n");
    *text += length + (line[length] != '\0');
    return format("%.*s", (int)length, line);
}

static void save_source(const char *block)
{
    char name[64];
    if (sscanf(block, "/* %63[a-z.] */", name) == 1)
        assert_ok(file_write(scratch(name), block, strlen(block)));
}

static const char *shortened(const char *command)
{
    const char *option = strstr(command, "--time ");
    if (!option)
        return command;
    const char *value = option + strlen("--time ");
    return format("%.*s1%s", (int)(value - command), command, value + strcspn(value, " "));
}

static const char *pattern_of(const char *line)
{
    const char *pattern = "";
    while (*line) {
        const char *part;
        size_t length = 1;
        if (text_starts_with(line, "...")) {
            part = ".*";
            length = strlen("...");
        } else if (isdigit((unsigned char)*line)) {
            part = "[0-9.]+";
            length = strspn(line, "0123456789");
        } else if (*line == ' ') {
            part = " +";
            length = strspn(line, " ");
        } else {
            part = format(strchr("\\^$.|?*+()[{", *line) ? "\\%c" : "%c", *line);
        }
        pattern = format("%s%s", pattern, part);
        line += length;
    }
    return pattern;
}

/* Gives what follows that line in `output`. */
static const char *find_line(const char *line, const char *output)
{
    regex_t pattern;
    regmatch_t match;
    cr_assert_eq(regcomp(&pattern, pattern_of(line), REG_EXTENDED | REG_NEWLINE), 0, "%s", line);
    int missing = regexec(&pattern, output, 1, &match, 0);
    regfree(&pattern);
    cr_assert(!missing, "the page shows '%s', but the output goes on with:\n%s", line, output);
    return output + match.rm_eo;
}

/* Gives the number of its commands. */
static unsigned run_console(const char *block)
{
    unsigned count = 0;
    const char *output = "";
    while (*block) {
        const char *line = take_line(&block);
        if (!text_starts_with(line, "$ ")) {
            output = find_line(line, output);
            continue;
        }
        while (line[strlen(line) - 1] == '\\')
            line = format("%s\n%s", line, take_line(&block));
        struct outcome run = isolated("exec 2>&1; %s", shortened(line + strlen("$ ")));
        cr_assert_eq(run.code, 0, "%s gives %d:\n%s%s", line, run.code, run.out, run.err);
        output = run.out;
        count++;
    }
    return count;
}

static void follow(const char *page)
{
    const char *text = read_file(format(SOURCE_ROOT "/%s", page), NULL);
    unsigned commands = 0;
    while (*text) {
        const char *fence = take_line(&text);
        if (!text_starts_with(fence, "```"))
            continue;
        const char *end = strstr(text, "```");
        cr_assert_not_null(end, "%s has a block without an end", page);
        const char *block = format("%.*s", (int)(end - text), text);
        if (strcmp(fence, "```c") == 0)
            save_source(block);
        else if (strcmp(fence, "```console") == 0)
            commands += run_console(block);
        text = end + strlen("```");
    }
    cr_assert_gt(commands, 0, "%s has no commands", page);
}

Test(manual, readme)
{
    require_program("afl-fuzz");
    follow("README.md");
}

Test(manual, file_parser)
{
    require_program("afl-fuzz");
    require_program("xmllint");
    follow("docs/fuzzing.md");
}

Test(manual, server)
{
    require_program("afl-fuzz");
    if (isolated("command -v memcached").code != 0)
        cr_skip_test("memcached is not installed");
    follow("docs/servers.md");
}

Test(manual, library)
{
    require_program("afl-fuzz");
    follow("docs/libraries.md");
}

Test(manual, recording)
{
    follow("docs/decoding.md");
}

Test(manual, coverage)
{
    follow("docs/coverage.md");
}

Test(manual, crashes)
{
    follow("docs/triage.md");
}

Test(manual, memory_checks)
{
    follow("docs/checks.md");
}
