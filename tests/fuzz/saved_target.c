/* Any bytes as the saved target of a campaign, in a new folder under the current one. */
#include "cli/saved_target.h"

#include "cli/cli.h"
#include "tests/fuzz/traces.h"

#define FOLDER "fuzzed-target"

static void finish_lists(struct target *target)
{
    for (const struct cli_option *option = cli_target_options; option->name; option++)
        if (option->kind == OPTION_LIST)
            vec_finish((text_list *)((char *)target + option->offset));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    write_parts(FOLDER, (const char *[]){FOLDER "/" SAVED_TARGET_NAME, NULL}, bytes, size);
    struct saved_target saved;
    struct target target = {0};
    text_list words = {0};
    if (saved_target_complete(&saved, FOLDER, &target) == 0) {
        saved_target_differs(&saved, &target);
        cli_target_words(&target, &words);
    }
    vec_each (word, &words)
        free((void *)*word);
    vec_finish(&words);
    finish_lists(&target);
    saved_target_finish(&saved);
    return 0;
}
