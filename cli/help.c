/* --help, from the option tables. */
#include "cli/cli.h"

enum {
    HELP_COLUMN = 32
};

static int print_value(const struct option_row *option, FILE *stream)
{
    if (option->kind != OPTION_CHOICE)
        return option->value ? fprintf(stream, " %s", option->value) : 0;
    int width = 0;
    for (const char *const *choice = option->choices; *choice; choice++)
        if (**choice)
            width += fprintf(stream, "%c%s", width ? '|' : ' ', *choice);
    return width;
}

static void print_options(const char *title, const struct option_row *options, FILE *stream)
{
    fprintf(stream, "\n%s:\n", title);
    for (const struct option_row *option = options; option->name; option++) {
        int width = option->letter ? fprintf(stream, "  -%c, --%s", option->letter, option->name)
                                   : fprintf(stream, "  --%s", option->name);
        width += print_value(option, stream);
        if (width >= HELP_COLUMN - 1) {
            fputc('\n', stream);
            width = 0;
        }
        fprintf(stream, "%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
}

void cli_print_help(const struct cli_command *command, FILE *stream)
{
    fprintf(stream, "Usage: hwcov %s %s\n\n%s\n", command->name, command->usage, command->summary);
    if (command->options)
        print_options("Options", command->options, stream);
    if (command->target)
        print_options("Target options", target_options, stream);
    if (command->notes)
        fprintf(stream, "\nNotes:\n%s", command->notes);
    fprintf(stream, "\nExample:\n  %s\n", command->example);
}
