/* Maps memory of each kind before `work`. Each letter of the input then does something to it or to
 * new memory. All that can be seen of the memory is printed at the start and at the end. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())
#define DATA (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

enum {
    PAGES = 16
};

enum {
    WRITTEN,
    BLANK,
    READ_ONLY,
    CLOSED,
    RESERVED,
    FILE_DATA,
    FILE_READ_ONLY,
    KINDS
};

static uint8_t *old[KINDS], *heap_end;
static void *early_library;
static const char *plugin;
static sigjmp_buf recovery;

static void recover(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    siglongjmp(recovery, info->si_code);
}

/* Shows the page's content or its fault, and changes it if it can. */
static void probe(volatile uint8_t *page)
{
    int code = sigsetjmp(recovery, 1);
    if (code) {
        printf("!%d", code);
        return;
    }
    printf(" %x", page[100]);
    page[100] += 3;
}

static void show(uint8_t *memory, size_t pages)
{
    for (size_t i = 0; i < pages; i++)
        probe(memory + i * PAGE);
    putchar('\n');
}

static void show_all(void)
{
    for (int kind = 0; kind < KINDS; kind++)
        show(old[kind], PAGES);
}

static void report(long result)
{
    printf("%d\n", result == -1 ? errno : 0);
}

static void move_and_show(uint8_t *memory, size_t pages, size_t new_pages)
{
    static _Alignas(65536) uint8_t target[64 * 65536];
    uint8_t *moved =
        mremap(memory, pages * PAGE, new_pages * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target);
    if (moved != MAP_FAILED)
        show(moved, new_pages);
}

static void change_old(char letter, uint8_t *memory, size_t pages)
{
    size_t size = pages * PAGE;
    if (letter == 'a')
        report(munmap(memory, size));
    if (letter == 'b')
        report(mprotect(memory, size, DATA));
    if (letter == 'c')
        report(mprotect(memory, size, pages % 2 ? PROT_NONE : PROT_READ));
    if (letter == 'd')
        report(madvise(memory, size, MADV_DONTNEED));
    if (letter == 'e')
        report((long)mmap(memory, size, DATA, ANONYMOUS | MAP_FIXED, -1, 0));
    if (letter == 'f')
        report((long)mmap(memory, size, DATA, MAP_PRIVATE | MAP_FIXED, -1, 0));
    if (letter == 'g')
        move_and_show(memory, 1, pages);
    if (letter == 'h')
        report(madvise(memory, size, MADV_DONTFORK));
}

static void call_plugin(void *library)
{
    const char *(*version)(void) = library ? dlsym(library, "plugin_name") : NULL;
    if (!version)
        return;
    puts(version());
    dlclose(library);
    if (sigsetjmp(recovery, 1) == 0)
        puts(version());
    else
        puts("unloaded");
}

static void use_new(char letter, size_t pages)
{
    size_t size = pages * PAGE;
    uint8_t present[2 * PAGES];
    uint8_t *memory = mmap(NULL, 2 * size, letter == 'k' ? PROT_NONE : DATA, ANONYMOUS, -1, 0);
    if (letter == 'k') {
        mprotect(memory, size, DATA);
        mprotect(memory + size, size, DATA);
    }
    if (letter == 'l' && mincore(memory, 2 * size, present) == 0)
        printf("present %d\n", present[pages] & 1);
    show(memory, 2 * pages);
    if (letter == 'k') {
        uint8_t *grown = mremap(memory, 2 * size, 4 * size, MREMAP_MAYMOVE);
        report((long)grown);
        show(grown, 4 * pages);
    }
    if (letter == 'l') {
        madvise(memory, size, MADV_DONTNEED);
        show(memory, 2 * pages);
    }
    if (letter == 'j') {
        munmap(memory, 2 * size);
        show(memory, 2 * pages);
    }
}

static void grow_and_trim(size_t pages)
{
    for (int turn = 0; turn < 2; turn++) {
        uint8_t *grown = sbrk((intptr_t)(100 * pages * PAGE));
        show(grown + 90 * pages * PAGE, pages);
        sbrk(-(intptr_t)(100 * pages * PAGE));
    }
}

static void change_heap(size_t pages)
{
    report(brk(heap_end - pages * PAGE));
    report(brk(heap_end + pages * PAGE));
    show(heap_end - PAGES * PAGE, PAGES + pages);
    report(mprotect(heap_end, PAGE, PROT_READ));
    report(brk(heap_end - pages / 2 * PAGE));
}

static void act(char letter, unsigned choice)
{
    size_t first = choice / KINDS % (PAGES / 2), pages = 1 + choice / 3 % (PAGES / 2);
    if (letter <= 'h') {
        change_old(letter, old[choice % KINDS] + first * PAGE, pages);
    } else if (letter <= 'l') {
        use_new(letter, PAGES / 2 + choice % (PAGES / 2));
    } else if (letter == 'm') {
        change_heap(pages);
    } else if (letter == 'p') {
        grow_and_trim(pages);
    } else if (letter == 'n') {
        call_plugin(early_library);
        early_library = NULL;
    } else {
        call_plugin(dlopen(plugin, RTLD_NOW));
    }
}

/* New memory must not fill the holes in the old, as their addresses differ from a native run's. */
static void act_in_order(const unsigned char *input, ssize_t size)
{
    for (ssize_t i = 0; i + 1 < size; i += 2)
        if (input[i] > 'h')
            act((char)input[i], input[i + 1]);
    for (ssize_t i = 0; i + 1 < size; i += 2)
        if (input[i] >= 'a' && input[i] <= 'h')
            act((char)input[i], input[i + 1]);
}

__attribute__((noinline)) static int work(const char *path)
{
    unsigned char input[64];
    ssize_t size = read(open(path, O_RDONLY | O_CLOEXEC), input, sizeof input);
    show(heap_end - PAGES * PAGE, PAGES);
    if (size % 4)
        show_all();
    act_in_order(input, size);
    fflush(stdout);
    if (size > 0 && input[0] == 'F' && fork() > 0)
        return wait(NULL) < 0;
    show_all();
    return 0;
}

static int (*volatile start)(const char *) = work;

static uint8_t *map_old(int flags, int fd, size_t written, int protection)
{
    uint8_t *memory = mmap(NULL, (PAGES + 2) * PAGE, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memory = mmap(memory + PAGE, PAGES * PAGE, DATA, flags | MAP_FIXED, fd, 0);
    for (size_t i = 0; i < written; i++)
        memory[i * PAGE + 100] = (uint8_t)(i + 1);
    mprotect(memory, PAGES * PAGE, protection);
    return memory;
}

/* Usage: mappings INPUT PLUGIN OTHER-PLUGIN */
int main(int argc, char **argv)
{
    static char output[1 << 16];
    if (argc != 4)
        return 9;
    setvbuf(stdout, output, _IOFBF, sizeof output);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    int file = memfd_create("content", MFD_CLOEXEC);
    for (off_t i = 0; i < 2 * PAGES; i++)
        if (pwrite(file, &(char){(char)('A' + i)}, 1, i * (off_t)PAGE + 100) != 1)
            return 8;
    old[WRITTEN] = map_old(ANONYMOUS, -1, PAGES / 2, DATA);
    old[BLANK] = map_old(ANONYMOUS, -1, 0, DATA);
    old[READ_ONLY] = map_old(ANONYMOUS, -1, PAGES / 2, PROT_READ);
    old[CLOSED] = map_old(ANONYMOUS, -1, PAGES / 2, PROT_NONE);
    old[RESERVED] = map_old(ANONYMOUS, -1, 0, PROT_NONE);
    old[FILE_DATA] = map_old(MAP_PRIVATE, file, PAGES / 2, DATA);
    old[FILE_READ_ONLY] = map_old(MAP_PRIVATE, file, PAGES / 4, PROT_READ);
    madvise(old[WRITTEN], PAGES * PAGE, MADV_WIPEONFORK);
    madvise(old[FILE_DATA], PAGES * PAGE, MADV_DONTFORK);
    early_library = dlopen(argv[2], RTLD_NOW);
    plugin = argv[3];
    /* malloc has taken all that it will need. */
    uint8_t *top = sbrk((intptr_t)((PAGES + 1) * PAGE));
    heap_end = top + (PAGES + 1) * PAGE - (uintptr_t)top % PAGE;
    memset(top, 7, heap_end - top);
    return start(argv[1]);
}
