/* An image is known by its ELF header, which must start one of the 8 mappings below its code, or
 * lie within 64 pages of it. It may have 1 GiB and 64 program headers. With hardware, it is
 * found only if it is in place when memory is made executable, within a process's first 64 such
 * calls. */
#include "forkserver/process/unpacked.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

/* Gives the folder of a module's path. One that is not saved has no real one. */
static int make_folder(const char *parent, uint64_t hash, char folder[PATH_MAX])
{
    char wanted[PATH_MAX];
    snprintf(folder, PATH_MAX, "[unpacked]");
    if (!parent)
        return 0;
    snprintf(wanted, sizeof wanted, "%s/unpacked/%016" PRIx64, parent, hash);
    int result = file_make_folder(wanted);
    if (result == 0 && !realpath(wanted, folder))
        return fail_errno("cannot find %s", wanted);
    return result;
}

static int find_packer(pid_t pid, char path[PATH_MAX])
{
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length < 0)
        return fail_errno("cannot read %s", link);
    path[length] = '\0';
    return 0;
}

static int add_module(struct unpacked_modules *unpacked, struct module_store *store,
                      const char *packer, uint64_t hash, const char *ending, struct file_view file)
{
    char folder[PATH_MAX];
    int result = make_folder(unpacked->folder, hash, folder);
    if (result < 0)
        return result;
    char *path = text_format("%s/%s%s", folder, text_base_name(packer), ending);
    if (!path)
        return -ERROR_MEMORY;
    const struct module *module = NULL;
    /* What is no sound ELF file counts as generated code. */
    if (module_store_add_bytes(store, path, file.bytes, file.size, &module) == -ERROR_MEMORY)
        result = -ERROR_MEMORY;
    else if (module && !host_runs(module->isa))
        module = NULL;
    else if (module && unpacked->folder)
        result = file_write(path, file.bytes, file.size);
    free(path);
    return result ?: table_set(&unpacked->by_image, hash, 0, (uintptr_t)module);
}

int unpacked_add(struct unpacked_modules *unpacked, struct module_store *store, struct scope *scope,
                 pid_t pid, const struct loaded_image *image, const uint8_t *bytes, size_t size)
{
    char packer[PATH_MAX];
    int result = find_packer(pid, packer) ?: scope_forbid(scope, packer);
    return result
               ?: add_module(unpacked, store, packer, loaded_hash(image), "",
                             (struct file_view){bytes, size});
}

int unpacked_keep_deleted(struct unpacked_modules *unpacked, struct module_store *store,
                          const struct module **module)
{
    const struct module *deleted = *module;
    if (!unpacked->folder || !strstr(deleted->name, " (deleted)"))
        return 0;
    uint64_t hash = module_content_hash(deleted);
    int result = table_find(&unpacked->by_image, hash, 0)
                     ? 0
                     : add_module(unpacked, store, deleted->path, hash, "",
                                  (struct file_view){deleted->bytes, deleted->size});
    if (result == 0)
        *module = (const struct module *)*table_find(&unpacked->by_image, hash, 0);
    return result;
}

/* The program that unpacks it is a module too, so this one needs another name. */
static int add_running(struct unpacked_modules *unpacked, struct module_store *store, pid_t pid,
                       const char *packer, const struct loaded_image *image)
{
    uint8_t *bytes = NULL;
    size_t size = 0;
    int result = loaded_copy(pid, image, false, &bytes, &size);
    result = result
                 ?: add_module(unpacked, store, packer, loaded_hash(image), ".unpacked",
                               (struct file_view){bytes, size});
    free(bytes);
    return result;
}

static bool cut_to_segment(const struct module *module, uint64_t base, uint64_t address,
                           struct mapping *mapping)
{
    uint64_t page = getpagesize();
    vec_each (segment, &module->segments) {
        struct range code = module_segment_code(segment);
        struct range pages = {ALIGN_DOWN(base + code.start, page), ALIGN_UP(base + code.end, page)};
        if (code.start == code.end || !range_holds(pages, address))
            continue;
        mapping->addresses.start = MAX(mapping->addresses.start, pages.start);
        mapping->addresses.end = MIN(mapping->addresses.end, pages.end);
        mapping->file_offset =
            segment->file_offset + mapping->addresses.start - (base + code.start);
        return true;
    }
    return false;
}

int unpacked_find(struct unpacked_modules *unpacked, struct module_store *store, pid_t pid,
                  const struct mappings *mappings, const char *program, uint64_t address,
                  struct mapping *mapping, const struct module **module, uint64_t *base)
{
    struct loaded_image image;
    *module = NULL;
    if (!loaded_find(pid, mappings, address, &image))
        return 0;
    uint64_t hash = loaded_hash(&image);
    const struct mapping *header = mappings_find(mappings, image.base);
    bool has_file = header && header->path[0] == '/' && !text_starts_with(header->path, "/memfd:");
    const char *packer = has_file ? header->path : program;
    int result = table_find(&unpacked->by_image, hash, 0)
                     ? 0
                     : add_running(unpacked, store, pid, packer, &image);
    if (result < 0)
        return result;
    const struct module *found = (const struct module *)*table_find(&unpacked->by_image, hash, 0);
    if (found && cut_to_segment(found, image.base, address, mapping)) {
        *module = found;
        *base = image.base;
    }
    return 0;
}

void unpacked_finish(struct unpacked_modules *unpacked)
{
    table_finish(&unpacked->by_image);
}
