/* The options of every command that runs a program. */
#include "base/text.h"
#include "cli/cli.h"

#include <inttypes.h>
#include <string.h>

#define AT(field) offsetof(struct target, field)

const struct cli_option cli_target_options[] = {
    {"source", 0, OPTION_CHOICE, AT(source), NULL,
     "where coverage comes from; auto: hardware if it works, else soft",
     (const char *const[]){"auto", "pt", "etm", "soft", "soft-pt", "none", NULL}},
    {"module", 0, OPTION_LIST, AT(scope.modules), "GLOB", "count only in these modules"},
    {"range", 0, OPTION_LIST, AT(scope.ranges), "A-B", "count only from location A up to B"},
    {"exclude", 0, OPTION_LIST, AT(scope.excludes), "GLOB|A-B", "never count here"},
    {"map-size", 0, OPTION_NUMBER, AT(map_size), "BYTES", "the largest map; past it, slots fold"},
    {"input-name", 0, OPTION_TEXT, AT(input_name), "NAME",
     "the file name that @@ has; by default it keeps the inputs' extension"},
    {"input-path", 0, OPTION_TEXT, AT(input_path), "PATH",
     "the program reads its input from this fixed path"},
    {"crash-exit-code", 0, OPTION_NUMBER, AT(crash_exit_code), "N",
     "an exit with this code is a crash; by default AFL_CRASH_EXITCODE", .most = UINT8_MAX},
    {"entry", 0, OPTION_TEXT, AT(entry), "LOCATION", "where runs start"},
    {"exit", 0, OPTION_LIST, AT(exits), "LOCATION", "where runs end, with status 0"},
    {"reset", 0, OPTION_CHOICE, AT(reset), NULL, "how state returns between runs",
     (const char *const[]){"auto", "fork", "snapshot", NULL}},
    {"persistent", 0, OPTION_TEXT, AT(persistent), "LOCATION", "loop over this function"},
    {"persistent-end", 0, OPTION_TEXT, AT(persistent_end), "LOCATION",
     "end each turn here, not where the function returns"},
    {"loop-count", 0, OPTION_NUMBER, AT(loop_count), "N", "fork afresh after N turns"},
    {"input-args", 0, OPTION_TEXT, AT(input_args), "P,N",
     "the function's arguments that get the input and its size"},
    {"hook", 0, OPTION_TEXT, AT(hook), "FILE.so", "a QEMU-mode hook to call before each turn"},
    {"heap", 0, OPTION_FLAG, AT(heap.enabled), NULL, "make heap misuse a crash, with a report"},
    {"heap-leaks", 0, OPTION_FLAG, AT(heap.leaks), NULL, "the same, and leaks too"},
    {"heap-lifetimes", 0, OPTION_FLAG, AT(heap.lifetimes), NULL,
     "the same, and count which site freed which site's block"},
    {"compcov", 0, OPTION_FLAG, AT(compcov), NULL,
     "count each matching byte of a comparison as coverage"},
    {"ijon", 0, OPTION_TEXT, AT(ijon), "FILE", "count the values that this file names as coverage"},
    {"probes", 0, OPTION_CHOICE, AT(probes), NULL,
     "how CmpLog reaches comparisons; auto: by the translator, else jumps",
     (const char *const[]){"auto", "traps", "jumps", NULL}},
    {"clock", 0, OPTION_CHOICE, AT(clock), NULL,
     "fixed: every run gets the same time of day and random bytes",
     (const char *const[]){"", "fixed", "real", NULL}},
    {"directory", 0, OPTION_TEXT, AT(directory), "DIR", "run the program in this folder"},
    {"decoder", 0, OPTION_CHOICE, AT(decoder), NULL, "what decodes pt, etm and soft-pt",
     (const char *const[]){"tuned", "reference", NULL}},
    {"pt-return-compression", 0, OPTION_FLAG, AT(soft_pt.return_compression), NULL,
     "soft-pt: compress returns, as perf does by default"},
    {"pt-timing", 0, OPTION_FLAG, AT(soft_pt.timing), NULL, "soft-pt: write timing packets"},
    {"pt-interrupts", 0, OPTION_NUMBER, AT(soft_pt.interrupt_period), "N",
     "soft-pt: show an interrupt after every Nth transfer"},
    {"pt-overflows", 0, OPTION_NUMBER, AT(soft_pt.overflow_period), "N",
     "soft-pt: overflow at every Nth transfer"},
    {0},
};

bool cli_option_is_set(const struct cli_option *option, const void *value)
{
    switch (option->kind) {
    case OPTION_FLAG:
        return *(const bool *)value;
    case OPTION_TEXT:
        return *(const char *const *)value;
    case OPTION_LIST:
        return ((const text_list *)value)->count;
    case OPTION_NUMBER:
        return *(const uint64_t *)value;
    default:
        return *(const int *)value;
    }
}

static int push_owned(text_list *words, char *word)
{
    int result = word ? vec_push(words, word) : fail_memory();
    if (result < 0)
        free(word);
    return result;
}

static int push_option(text_list *words, const struct cli_option *option, const void *value)
{
    const char *name = option->name;
    switch (option->kind) {
    case OPTION_FLAG:
        return push_owned(words, text_format("--%s", name));
    case OPTION_TEXT:
        return push_owned(words, text_format("--%s=%s", name, *(const char *const *)value));
    case OPTION_NUMBER:
        return push_owned(words, text_format("--%s=%" PRIu64, name, *(const uint64_t *)value));
    case OPTION_CHOICE:
        return push_owned(words,
                          text_format("--%s=%s", name, option->choices[*(const int *)value]));
    default:
        break;
    }
    int result = 0;
    vec_each (text, (text_list *)value)
        result = result ?: push_owned(words, text_format("--%s=%s", name, *text));
    return result;
}

int cli_target_words(const struct target *target, text_list *words)
{
    int result = 0;
    for (const struct cli_option *option = cli_target_options; option->name; option++) {
        const void *value = (const char *)target + option->offset;
        if (cli_option_is_set(option, value))
            result = result ?: push_option(words, option, value);
    }
    result = result ?: push_owned(words, strdup("--"));
    for (const char *const *word = target->argv; *word; word++)
        result = result ?: push_owned(words, strdup(*word));
    return result;
}
