/* Any bytes as the file of --ijon. */
#include <string.h>

#include "arch/host.h"
#include "probes/ijon.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct probe_plan plan = {0};
    char *text = strndup(size ? (const char *)bytes : "", size);
    if (text)
        ijon_parse(text, "fuzzed", host_isa(), &plan);
    probe_plan_finish(&plan);
    free(text);
    return 0;
}
