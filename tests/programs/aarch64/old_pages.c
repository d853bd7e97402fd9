/* Changes pages that are older than the first read of the input, where runs start. */
#include "tests/programs/program.h"

enum {
    ALL = PROT_READ | PROT_WRITE | PROT_EXEC,
    DATA_PAGES = 4,
};

/* From templates.S. */
extern uint8_t patchable_value[];
int patchable(void);

static void start_runs(void)
{
    CHECK(read(STDIN_FILENO, &(char){0}, 1) >= 0);
}

static void *with_tag(const void *pointer)
{
    return (void *)((uintptr_t)pointer | 0x5aUL << 56);
}

static void tagged_data(void)
{
    size_t page = getpagesize();
    uint8_t *data =
        memset(map_memory(DATA_PAGES * page, PROT_READ | PROT_WRITE), 7, DATA_PAGES * page);
    start_runs();
    for (size_t i = 0; i < DATA_PAGES; i++)
        say("%d\n", data[i * page]);
    CHECK(mprotect(with_tag(data), page, PROT_NONE) == 0);
    CHECK(madvise(with_tag(data + page), page, MADV_DONTNEED) == 0);
    CHECK(mremap(with_tag(data + 2 * page), page, 2 * page, MREMAP_MAYMOVE) != MAP_FAILED);
    CHECK(munmap(with_tag(data + 3 * page), page) == 0);
}

static void tagged_code(void)
{
    size_t page = getpagesize();
    start_runs();
    say("%d\n", patchable());
    CHECK(mprotect(with_tag((void *)((uintptr_t)patchable_value & -page)), page, ALL) == 0);
    *patchable_value = 77;
    __builtin___clear_cache((char *)patchable_value, (char *)patchable_value + 1);
    say("%d\n", patchable());
}

int main(UNUSED int argc, char **argv)
{
    show_behaviour((const struct behaviour[]){{"tagged-data", tagged_data},
                                              {"tagged-code", tagged_code},
                                              {0}},
                   argv[1]);
}
