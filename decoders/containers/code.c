#include "decoders/containers/code.h"

#include <elf.h>
#include <endian.h>
#include <string.h>

#include "base/text.h"

enum {
    DUMP_PAGE_SIZE = 4096
};

int container_add_flat(struct container *container, uint64_t address, const uint8_t *bytes,
                       size_t size)
{
    /* A range cannot hold the very last address. */
    uint64_t end = address + MIN(size, UINT64_MAX - address);
    return space_add(container->space,
                     &(struct placement){{address, end}, bytes, .in_scope = true});
}

static int map_with_suffix(struct container *container, const char *prefix, const char *suffix,
                           struct file_view *view)
{
    char *path = text_format("%s%s", prefix, suffix);
    int result = path ? container_map_file(container, path, view) : -ERROR_MEMORY;
    free(path);
    return result;
}

int container_add_pages(struct container *container, const char *prefix)
{
    struct file_view addresses = {0}, dump = {0};
    int result = map_with_suffix(container, prefix, ".addr", &addresses)
                     ?: map_with_suffix(container, prefix, ".dump", &dump);
    if (result < 0)
        return fail(-result, "%s; --pages P reads P.addr and P.dump", error_message());
    size_t count = addresses.size / sizeof(uint64_t);
    if (addresses.size % sizeof(uint64_t))
        return fail(ERROR_INPUT, "%s.addr is not a list of 8-byte addresses: it has %zu bytes",
                    prefix, addresses.size);
    if (dump.size / DUMP_PAGE_SIZE < count)
        return fail(ERROR_INPUT,
                    "%s.addr lists %zu pages, but %s.dump holds only %zu; copy both again", prefix,
                    count, prefix, dump.size / DUMP_PAGE_SIZE);
    for (size_t i = 0; i < count && result == 0; i++) {
        uint64_t address;
        memcpy(&address, addresses.bytes + i * sizeof address, sizeof address);
        address = le64toh(address);
        if (address % DUMP_PAGE_SIZE == 0) /* otherwise the page could not be read */
            result = container_add_flat(container, address, dump.bytes + i * DUMP_PAGE_SIZE,
                                        DUMP_PAGE_SIZE);
    }
    return result;
}

static int place_file(struct container *container, const char *path, uint64_t base)
{
    struct file_view view;
    int result = container_map_file(container, path, &view);
    if (result < 0)
        return result;
    if (!view.size)
        return fail(ERROR_INPUT, "the image %s is empty", path);
    if (view.size < SELFMAG || memcmp(view.bytes, ELFMAG, SELFMAG) != 0) {
        if (view.size - 1 > UINT64_MAX - base)
            return fail(ERROR_USAGE, "%s would pass the last address; give a lower base", path);
        return container_add_flat(container, base, view.bytes, view.size);
    }
    const struct module *module;
    result = module_store_open(container->modules, path, &module);
    if (result < 0)
        return result;
    if (space_conflicts(container->space, module, base))
        log_warning("%s overlaps code that was given before it, which is the one used", path);
    return space_add_module(container->space, module, base, NULL);
}

int container_add_image(struct container *container, const char *text)
{
    const char *at = strrchr(text, '@');
    uint64_t base;
    if (!at || at == text || !text_to_number(at + 1, &base))
        return fail(ERROR_USAGE,
                    "--image needs FILE@BASE, such as libz.so@0x7f0000000000, not '%s'", text);
    char *path = strndup(text, at - text);
    int result = path ? place_file(container, path, base) : fail_memory();
    free(path);
    return result;
}
