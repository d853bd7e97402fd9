/* Any bytes as a raw PT stream and its page dump, in a new folder under the current one. */
#include "tests/fuzz/traces.h"

#define FOLDER "fuzzed-pages"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const paths[] = {FOLDER "/trace", FOLDER "/p.addr", FOLDER "/p.dump", NULL};
    write_parts(FOLDER, paths, bytes, size);
    decode_container(&(struct container_options){FOLDER "/trace", CONTAINER_PT, FOLDER "/p"});
    return 0;
}
