/* Any bytes as the saved target of a campaign, in a new folder under the current one. */
#include "cli/saved_target.h"

#include "base/text.h"
#include "tests/fuzz/traces.h"

#define FOLDER "fuzzed-target"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    write_parts(FOLDER, (const char *[]){FOLDER "/" SAVED_TARGET_NAME, NULL}, bytes, size);
    struct saved_target saved;
    struct target target = {0};
    text_list words = {0};
    if (saved_target_complete(&saved, FOLDER, &target) == 0) {
        saved_target_differs(&saved, &target);
        options_to_words(target_options, &target, &words);
    }
    text_list_free(&words);
    options_finish(target_options, &target);
    saved_target_finish(&saved);
    return 0;
}
