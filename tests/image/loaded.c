/* Images in this process's own memory. */
#include "image/loaded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "image/module.h"
#include "tests/support/support.h"

/* Four pages: a spare one, the headers, code, and data. */
static uint8_t *make_image(const Elf64_Phdr segments[3])
{
    size_t page = getpagesize();
    uint8_t *base =
        mmap(NULL, 4 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    base += page;
    *(Elf64_Ehdr *)base = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_shoff = GIB,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 3,
    };
    memcpy(base + sizeof(Elf64_Ehdr), segments, 3 * sizeof *segments);
    memset(base + page, 'c', page);
    memset(base + 2 * page, 'd', page);
    cr_assert_eq(mprotect(base + page, page, PROT_READ | PROT_EXEC), 0);
    return base;
}

/* NULL if no image is found. */
static const struct module *read_back(const uint8_t *base)
{
    static struct module_store *store;
    struct mappings mappings = {0};
    struct loaded_image image;
    assert_ok(mappings_init(&mappings, getpid()));
    bool found = loaded_find(getpid(), &mappings, (uintptr_t)base + getpagesize(), &image);
    mappings_finish(&mappings);
    if (!found)
        return NULL;
    cr_assert_eq(image.base, (uintptr_t)base);
    uint8_t *bytes;
    size_t size;
    const struct module *module;
    assert_ok(loaded_copy(getpid(), &image, false, &bytes, &size));
    assert_ok(module_store_create(&store));
    assert_ok(module_store_add_bytes(store, "image", bytes, size, &module));
    free(bytes);
    return module;
}

static Elf64_Phdr segment(uint32_t type, uint32_t flags, size_t file_page, size_t page,
                          size_t pages)
{
    size_t size = getpagesize();
    return (Elf64_Phdr){type, flags, file_page * size, page * size, 0, pages * size, pages * size};
}

static void assert_code_and_blank_data(const struct module *module)
{
    size_t page = getpagesize(), size;
    cr_assert_not_null(module);
    cr_assert_not(module_is_code(module, 0));
    cr_assert_eq(*module_code_at(module, page, &size), 'c');
    cr_assert_eq(size, page);
    cr_assert_eq(*module_bytes_at(module, 2 * page, &size), 0);
}

Test(loaded, a_header_may_lie_inside_a_mapping)
{
    const Elf64_Phdr segments[] = {segment(PT_LOAD, PF_R, 0, 0, 1),
                                   segment(PT_LOAD, PF_R | PF_X, 1, 1, 1),
                                   segment(PT_LOAD, PF_R | PF_W, 2, 2, 1)};
    assert_code_and_blank_data(read_back(make_image(segments)));
}

Test(loaded, a_library_of_upx_gets_its_segments_back)
{
    const Elf64_Phdr segments[] = {segment(PT_LOAD, PF_R | PF_X, 0, 0, 1),
                                   segment(PT_NULL, PF_R | PF_X, 1, 1, 1),
                                   segment(PT_LOAD, PF_R | PF_W, 1, 2, 1)};
    assert_code_and_blank_data(read_back(make_image(segments)));
}

Test(loaded, a_header_that_does_not_describe_the_code_is_passed_over)
{
    Elf64_Phdr segments[] = {segment(PT_LOAD, PF_R, 0, 0, 1), segment(PT_LOAD, PF_R, 1, 1, 1),
                             segment(PT_LOAD, PF_R | PF_X, 2, 2, 1)};
    cr_assert_null(read_back(make_image(segments)));
    segments[1].p_flags |= PF_X;
    segments[2].p_filesz = UINT64_MAX;
    cr_assert_null(read_back(make_image(segments)));
}
