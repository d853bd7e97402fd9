/* Which name the user may have meant. */
#include <ctype.h>
#include <string.h>

#include "cli/cli.h"

enum {
    MAX_WORD = 32,
    MIN_ABBREVIATION = 3,
    LETTERS_A_TYPO = 3, /* a longer word may have more of them */
};

static bool is_same_letter(char typed, char meant)
{
    return (typed == '_' ? '-' : tolower((uint8_t)typed)) == meant;
}

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t count_edits(const char *typed, size_t typed_length, const char *name, size_t length)
{
    size_t edits[MAX_WORD + 1][MAX_WORD + 1];
    for (size_t i = 0; i <= typed_length; i++) {
        for (size_t j = 0; j <= length; j++) {
            size_t best = i + j;
            if (i && j)
                best = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
                           edits[i - 1][j - 1] + !is_same_letter(typed[i - 1], name[j - 1]));
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[typed_length][length];
}

size_t cli_typo_distance(const char *typed, const char *name)
{
    typed += strspn(typed, "-");
    size_t typed_length = strcspn(typed, "="), length = strlen(name);
    if (typed_length > MAX_WORD || length > MAX_WORD)
        return SIZE_MAX;
    size_t edits = count_edits(typed, typed_length, name, length);
    size_t shared = MIN(typed_length, length);
    if (shared >= MIN_ABBREVIATION && strncmp(typed, name, shared) == 0)
        return edits;
    return edits <= (typed_length + 1) / LETTERS_A_TYPO ? edits : SIZE_MAX;
}
