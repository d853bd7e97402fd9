/* Changes pages that are older than the first read of the input, where runs start. */
#include "tests/programs/program.h"

enum {
    ALL = PROT_READ | PROT_WRITE | PROT_EXEC,
    DATA_PAGES = 4,
};

/* From templates.S. */
extern const uint8_t template_start[], template_value[], template_end[];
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

static void set_result(uint8_t *code, uint8_t value)
{
    CHECK(mprotect(code, getpagesize(), ALL) == 0);
    memcpy(code, template_start, template_end - template_start);
    code[template_value - template_start] = value;
    __builtin___clear_cache((char *)code, (char *)code + (template_end - template_start));
}

/* Each run leaves its own code in the instruction cache. Only silicon would go on to run that. */
static void patched_code(void)
{
    uint8_t *pages[] = {map_memory(getpagesize(), ALL), map_memory(getpagesize(), ALL)};
    for (int i = 0; i < 2; i++)
        set_result(pages[i], 5);
    CHECK(mprotect(pages[1], getpagesize(), PROT_READ | PROT_EXEC) == 0);
    start_runs();
    for (int i = 0; i < 2; i++) {
        int (*function)(void) = (int (*)(void))pages[i];
        say("%d\n", function());
        set_result(pages[i], 6);
        say("%d\n", function());
    }
}

int main(UNUSED int argc, char **argv)
{
    show_behaviour((const struct behaviour[]){{"tagged-data", tagged_data},
                                              {"tagged-code", tagged_code},
                                              {"patched-code", patched_code},
                                              {0}},
                   argv[1]);
}
