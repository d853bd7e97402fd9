/* Any bytes as the file of --symbols. */
#include "coverage/analysis/symbol_list.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    symbol_list list = {0};
    char *text = strndup(size ? (const char *)bytes : "", size);
    if (text)
        symbol_list_parse(&list, text, "fuzzed");
    symbol_list_finish(&list);
    free(text);
    return 0;
}
