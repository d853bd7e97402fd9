/* Any bytes as a coverage file, or one of attempts, verdicts or changes. What reads must also
 * merge. */
#include <string.h>

#include "base/error.h"
#include "coverage/frontier/attempts.h"
#include "coverage/frontier/verdicts.h"
#include "coverage/profile/profile.h"
#include "coverage/versions/changes.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    FILE *stream = fmemopen((void *)bytes, size, "r");
    if (!stream)
        return 0;
    struct profile parts[2] = {0}, sum = {0};
    struct attempts attempts = {0};
    /* Without its last line, every record is still checked, and no checksum is in the way. */
    if (profile_parse(parts, stream) == 0 || strstr(error_message(), "cut short")) {
        parts[1] = parts[0];
        if (profile_merge(&sum, parts, 2) == 0 && sum.inputs.count != parts->inputs.count)
            abort();
    }
    rewind(stream);
    attempts_parse(&attempts, stream);
    attempts_finish(&attempts);
    rewind(stream);
    struct verdicts verdicts = {0};
    verdicts_parse(&verdicts, stream);
    verdicts_finish(&verdicts);
    rewind(stream);
    struct changes changes = {0};
    changes_parse(&changes, stream);
    changes_finish(&changes);
    profile_finish(&sum);
    profile_finish(parts);
    fclose(stream);
    return 0;
}
