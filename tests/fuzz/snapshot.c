/* Any bytes as an Arm snapshot. Form feeds cut them into the files "a" (which stands for
 * snapshot.ini), "b" and so on, in a new folder under the current one. */
#include <string.h>

#include "tests/fuzz/traces.h"

#define FOLDER "fuzzed-snapshot"
#define LAST_FILE 'f'

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const uint8_t *end = bytes + size;
    if (file_make_folder(FOLDER) < 0)
        abort();
    char path[] = FOLDER "/a";
    for (char *name = path + strlen(path) - 1; *name <= LAST_FILE; ++*name) {
        const uint8_t *stop = *name == LAST_FILE ? end : memchr(bytes, '\f', end - bytes) ?: end;
        FILE *file = fopen(path, "we");
        if (!file || (stop > bytes && fwrite(bytes, stop - bytes, 1, file) != 1) ||
            fclose(file) != 0)
            abort();
        bytes = stop + (stop < end);
    }
    decode_container(&(struct container_options){FOLDER "/a", CONTAINER_SNAPSHOT});
    return 0;
}
