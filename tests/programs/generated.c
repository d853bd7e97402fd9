/* Code that is made, changed and replaced while the program runs. */
#include "tests/programs/program.h"

enum {
    PAGE = 65536, /* the largest that any machine has */
    ALL = PROT_READ | PROT_WRITE | PROT_EXEC,
};

/* From the architecture's templates.S. The first two give the byte at `template_value` and
 * `patchable_value`. Flipping the lowest bit of `patchable_branch` turns its condition round. */
extern const uint8_t template_start[], template_value[], template_end[];
extern const uint8_t rewriter_start[], rewriter_end[];
extern uint8_t patchable_value[], patchable_branch[];
int patchable(void);

/* Does nothing where instruction fetches see all stores, as on x86-64. */
static void announce_code(uint8_t *code, size_t size)
{
    __builtin___clear_cache((char *)code, (char *)code + size);
}

/* Not by the C library, which sees only breakpoints there under the stepper. */
static void copy_code(uint8_t *to, const volatile uint8_t *start, const uint8_t *end)
{
    for (size_t i = 0; start + i < end; i++)
        to[i] = start[i];
}

static void emit(uint8_t *code, int value)
{
    copy_code(code, template_start, template_end);
    code[template_value - template_start] = value;
}

static int run(uint8_t *code)
{
    announce_code(code, template_end - template_start);
    return ((int (*)(void))code)();
}

static void call(uint8_t *code)
{
    say("%d\n", work(run(code)));
}

static void writable_and_executable(void)
{
    uint8_t *code = map_memory(PAGE, ALL);
    for (int value = 5; value < 9; value++) {
        emit(code, value);
        call(code);
    }
}

static void never_both(void)
{
    uint8_t *code = map_memory(PAGE, PROT_NONE);
    for (int value = 5; value < 9; value++) {
        CHECK(mprotect(code, PAGE, PROT_READ | PROT_WRITE) == 0);
        emit(code, value);
        CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
        call(code);
    }
}

static void mapped_twice(void)
{
    int fd = memfd_create("code", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    uint8_t *writable = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    for (int value = 5; value < 9; value++) {
        emit(writable, value);
        call(code);
    }
}

static void replaced(void)
{
    uint8_t *code = map_memory(PAGE, PROT_NONE);
    for (int value = 5; value < 9; value++) {
        uint8_t *fresh = map_memory(PAGE, PROT_READ | PROT_WRITE);
        emit(fresh, value);
        CHECK(mprotect(fresh, PAGE, PROT_READ | PROT_EXEC) == 0);
        CHECK(mremap(fresh, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
        call(code);
    }
}

static void written_by_kernel(void)
{
    uint8_t *code = map_memory(PAGE, ALL), draft[64];
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int value = 5; value < 9; value++) {
        emit(draft, value);
        CHECK(write(ends[1], draft, sizeof draft) == read(ends[0], code, sizeof draft));
        call(code);
    }
}

static void rewrites_itself(void)
{
    uint8_t *code = map_memory(PAGE, ALL);
    copy_code(code, rewriter_start, rewriter_end);
    announce_code(code, rewriter_end - rewriter_start);
    for (int i = 0; i < 4; i++)
        call(code);
}

static void differs_in_child(void)
{
    uint8_t *code = map_memory(PAGE, ALL);
    pid_t child = fork();
    emit(code, child ? 7 : 9);
    CHECK(child == 0 || status_of(child) == 0);
    call(code);
}

static void execute_only(void)
{
    uint8_t *code = map_memory(getpagesize(), PROT_READ | PROT_WRITE);
    for (uint8_t value = 1; value <= 2; value++) {
        CHECK(mprotect(code, getpagesize(), PROT_READ | PROT_WRITE) == 0);
        emit(code, value);
        CHECK(mprotect(code, getpagesize(), PROT_EXEC) == 0);
        call(code);
    }
}

static void patch(uint8_t *byte, uint8_t value)
{
    size_t size = getpagesize();
    void *page = (void *)((uintptr_t)byte & -size);
    say("before: %d\n", patchable());
    CHECK(mprotect(page, size, ALL) == 0);
    *byte = value;
    announce_code(byte, 1);
    CHECK(mprotect(page, size, PROT_READ | PROT_EXEC) == 0);
    say("after: %d\n", patchable());
}

static void patched_value(void)
{
    patch(patchable_value, 77);
}

static void patched_branch(void)
{
    patch(patchable_branch, *patchable_branch ^ 1);
}

/* Runs code at addresses that the input chooses, so that each run needs new translations. */
static void run_copies(size_t copies)
{
    enum {
        SPACING = 32,
        MOST_AREAS = 256
    };
    uint8_t index = 0;
    CHECK(read(STDIN_FILENO, &index, 1) == 1);
    uint8_t *code = map_memory(MOST_AREAS * copies * SPACING, ALL) + index * copies * SPACING;
    size_t sum = 0;
    for (size_t i = 0; i < copies; i++, code += SPACING) {
        emit(code, 1);
        sum += run(code);
    }
    CHECK(sum == copies);
}

static void flood(void)
{
    run_copies(300);
    say("%d\n", getppid());
}

/* One such run fits in the smallest code cache, and two do not. */
static void flood_and_crash(void)
{
    run_copies(3400);
    abort();
}

int main(UNUSED int argc, char **argv)
{
    show_behaviour((const struct behaviour[]){{"rwx", writable_and_executable},
                                              {"wx", never_both},
                                              {"execute-only", execute_only},
                                              {"dual", mapped_twice},
                                              {"replaced", replaced},
                                              {"read", written_by_kernel},
                                              {"rewriter", rewrites_itself},
                                              {"fork", differs_in_child},
                                              {"patched-value", patched_value},
                                              {"patched-branch", patched_branch},
                                              {"flood", flood},
                                              {"flood-and-crash", flood_and_crash},
                                              {0}},
                   argv[1]);
}
