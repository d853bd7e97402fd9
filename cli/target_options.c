/* The options of every command that runs a program. */
#include "cli/cli.h"

#define AT(field) offsetof(struct target, field)

const struct cli_option cli_target_options[] = {
    {"source", 0, OPTION_CHOICE, AT(source), NULL,
     "where coverage comes from; auto: hardware if it works, else soft",
     (const char *const[]){"auto", "pt", "etm", "soft", "soft-pt", "none", NULL}},
    {"module", 0, OPTION_LIST, AT(scope.modules), "GLOB", "count only in these modules"},
    {"range", 0, OPTION_LIST, AT(scope.ranges), "A-B", "count only from location A up to B"},
    {"exclude", 0, OPTION_LIST, AT(scope.excludes), "GLOB|A-B", "never count here"},
    {"map-size", 0, OPTION_NUMBER, AT(map_size), "BYTES", "the largest map; past it, slots fold"},
    {"entry", 0, OPTION_TEXT, AT(entry), "LOCATION", "where runs start"},
    {"exit", 0, OPTION_TEXT, AT(exit), "LOCATION", "where runs end, with status 0"},
    {"reset", 0, OPTION_CHOICE, AT(reset), NULL, "how state returns between runs",
     (const char *const[]){"auto", "fork", "snapshot", NULL}},
    {"persistent", 0, OPTION_TEXT, AT(persistent), "LOCATION", "loop over this function"},
    {"persistent-end", 0, OPTION_TEXT, AT(persistent_end), "LOCATION",
     "end each turn here, not where the function returns"},
    {"loop-count", 0, OPTION_NUMBER, AT(loop_count), "N", "fork afresh after N turns"},
    {"input-args", 0, OPTION_TEXT, AT(input_args), "P,N",
     "the function's arguments that get the input and its size"},
    {"hook", 0, OPTION_TEXT, AT(hook), "FILE.so", "a QEMU-mode hook to call before each turn"},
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
