#include "decoders/containers/perf/kcore.h"

#include <gelf.h>
#include <unistd.h>

#include "base/text.h"
#include "decoders/containers/code.h"
#include "decoders/containers/perf/file.h"

static int add_segments(struct container *container, const char *path, struct file_view view)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)view.bytes, view.size);
    int result = 0, count = 0;
    for (GElf_Phdr segment; result == 0 && gelf_getphdr(elf, count, &segment); count++) {
        struct file_view code = perf_slice(view, segment.p_offset, segment.p_filesz);
        if (segment.p_type == PT_LOAD)
            result = container_add_flat(container, segment.p_vaddr, code.bytes, code.size);
    }
    elf_end(elf);
    if (count)
        return result;
    error_set("%s is no ELF core file; copy or record it again", path);
    return container_note_damage(container);
}

int perf_add_kcore(struct container *container, const char *folder)
{
    char *path = text_format("%s/kcore_dir/kcore", folder);
    struct file_view view;
    int result = path ? 0 : -ERROR_MEMORY;
    if (path && access(path, F_OK) == 0)
        result = container_map_file(container, path, &view) ?: add_segments(container, path, view);
    free(path);
    return result;
}
