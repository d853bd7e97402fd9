/* An interpreter: Duktape, which runs JavaScript. */
#include <duktape.h>

#include "target.h"

uint64_t process(const uint8_t *data, size_t size)
{
    duk_context *context = duk_create_heap_default();
    uint64_t sum = 0;
    if (duk_peval_lstring(context, (const char *)data, size) == 0) {
        const char *result = duk_safe_to_lstring(context, -1, &size);
        sum = checksum(result, size);
    }
    duk_destroy_heap(context);
    return sum;
}
