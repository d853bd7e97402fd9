#include "image/debug_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"

#define DEBUG_ROOT "/usr/lib/debug"

static bool belongs_to(const struct debug_file *file, const struct module *module,
                       uint32_t checksum)
{
    const void *own, *other;
    ssize_t size = dwelf_elf_gnu_build_id(module->private->elf, &own);
    if (size <= 0)
        return crc32_z(0, file->view.bytes, file->view.size) == checksum;
    return dwelf_elf_gnu_build_id(file->elf, &other) == size && memcmp(own, other, size) == 0;
}

/* Takes over `path`. */
static void try_path(struct debug_file *file, const struct module *module, uint32_t checksum,
                     char *path)
{
    if (path && !file->elf && access(path, R_OK) == 0 && file_view_init(&file->view, path) == 0) {
        file->path = path;
        path = NULL;
        file->elf = elf_memory((char *)file->view.bytes, file->view.size);
        if (!file->elf || !belongs_to(file, module, checksum))
            debug_file_finish(file);
    }
    free(path);
}

/* `root` bytes of the module's path are the root folder, which is not the machine's in a sysroot.
 */
static void try_root(struct debug_file *file, const struct module *module, int root)
{
    const char *id = module->build_id, *path = module->path;
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(module->private->elf, &checksum);
    try_path(file, module, checksum,
             text_format("%.*s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", root, path, id, id + 2));
    if (link)
        try_path(file, module, checksum,
                 text_format("%.*s" DEBUG_ROOT "%.*s%s", root, path,
                             (int)(module->name - path) - root, path + root, link));
}

void debug_file_init(struct debug_file *file, const struct module *module)
{
    *file = (struct debug_file){0};
    const char *path = module->path;
    int folder = (int)(module->name - path);
    try_root(file, module, 0);
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(module->private->elf, &checksum);
    if (link) {
        try_path(file, module, checksum, text_format("%.*s.debug/%s", folder, path, link));
        try_path(file, module, checksum, text_format("%.*s%s", folder, path, link));
    }
    for (int root = folder - 1; root > 0 && !file->elf; root--)
        if (path[root] == '/')
            try_root(file, module, root);
}

void debug_file_finish(struct debug_file *file)
{
    elf_end(file->elf);
    file_view_finish(&file->view);
    free(file->path);
    *file = (struct debug_file){0};
}
