/* Any bytes as a --record folder, in a new folder under the current one. */
#include "tests/fuzz/traces.h"

#define FOLDER "fuzzed-recording"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const paths[] = {FOLDER "/recording.json", FOLDER "/dump-0.bin",
                                        FOLDER "/dump-1.bin",     FOLDER "/stream-0.pt",
                                        FOLDER "/stream-1.pt",    NULL};
    write_parts(FOLDER, paths, bytes, size);
    decode_container(&(struct container_options){FOLDER, CONTAINER_RECORDING});
    return 0;
}
