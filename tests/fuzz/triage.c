/* What triage reads: a target's standard error, and a crash.json that someone has edited. */
#include <string.h>

#include "base/document.h"
#include "base/plain.h"
#include "triage/render.h"
#include "triage/sanitizers.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_report(const char *text, size_t size)
{
    static struct crash crash;
    static struct space *space;
    if (!space && space_create(&space) < 0)
        abort();
    crash_clear(&crash);
    crash.output_size = MIN(size, sizeof crash.output);
    memcpy(crash.output, text, crash.output_size);
    sanitizers_read_report(&crash, &(struct runner_crash){.shown_pid = 7, .space = space});
}

static void render_all(const char *text, size_t size)
{
    static FILE *nowhere;
    nowhere = nowhere ?: fopen("/dev/null", "we");
    struct bucket bucket = {(char *)"name"}, *buckets[] = {&bucket};
    json_t *record;
    if (!nowhere || document_parse(text, size, "crash.json", STORE_VERSION, &record) < 0 ||
        store_take_record(&bucket, record, "crash.json") < 0)
        return;
    struct store store = {(char *)"store", .buckets = {buckets, 1},
                          .unreproduced = json_object_get(bucket.record, "originals")};
    for (enum render_format format = RENDER_TEXT; format <= RENDER_JSON; format++)
        render_store(&store, format, nowhere);
    json_decref(bucket.record);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *text = (const char *)bytes;
    read_report(text, size);
    /* jansson refuses what is not UTF-8. */
    json_t *plain = plain_json(text, size, true);
    if (!plain)
        abort();
    json_decref(plain);
    render_all(text, size);
    return 0;
}
