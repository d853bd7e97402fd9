/* Any bytes as an Arm snapshot. Form feeds cut them into the files "a" (which stands for
 * snapshot.ini), "b" and so on, in a new folder under the current one. */
#include "tests/fuzz/traces.h"

#define FOLDER "fuzzed-snapshot"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const paths[] = {FOLDER "/a", FOLDER "/b", FOLDER "/c", FOLDER "/d",
                                        FOLDER "/e", FOLDER "/f", NULL};
    write_parts(FOLDER, paths, bytes, size);
    decode_container(&(struct container_options){FOLDER "/a", CONTAINER_SNAPSHOT});
    return 0;
}
