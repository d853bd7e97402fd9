/* The program that stands in for a harness; abi/call.h has its command line. Run alone, it makes
 * one call. hwcov loops over hwcov_call(), and gives that each input.
 *
 * It asks for no symbol versions, so that it runs with the C library of any sysroot.
 *
 * Every argument is a heap block of its own and of its exact size, for the heap checker. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/call.h"
#include "base/util.h"

enum {
    EXIT_CALLER = 125,
    FIRST_ARGUMENT = 5
};

#define LARGEST_INPUT GIB

struct argument {
    enum call_argument kind;
    uint64_t value;
    void *block;
    char *string; /* what the block holds as each call begins */
};

/* 64-bit code passes integers and reals in registers of their own, so one call stands for any
 * order. 32-bit code has all on the stack, where a real or a large number takes two words. */
#define IS_NARROW (UINTPTR_MAX == UINT32_MAX)
#if IS_NARROW
typedef uintptr_t (*any_function)(uintptr_t, ...);
#else
typedef uintptr_t (*any_function)(double, ...);
#endif

enum {
    MAX_WORDS = IS_NARROW ? 2 * (CALL_MAX_ARGUMENTS + CALL_MAX_REALS) : CALL_MAX_ARGUMENTS
};

static struct {
    any_function function;
    const char *told_name; /* NULL to keep the result quiet */
    struct argument arguments[MAX_WORDS];
    size_t count;
    double reals[CALL_MAX_REALS];
    size_t real_count;
    /* Kept here, so that they are no leaks. */
    void *input;
    char **words;
} call;

static void *allocate(void *old, size_t size)
{
    void *block = old && size ? realloc(old, size) : (free(old), malloc(size));
    if (!block)
        err(EXIT_CALLER, "cannot allocate %zu bytes", size);
    return block;
}

/* In lower case. strtoull() has another symbol in newer C libraries. */
static uint64_t read_hex(const char *digits)
{
    uint64_t number = 0;
    for (; *digits; digits++)
        number = number << 4 | (*digits <= '9' ? *digits - '0' : *digits - 'a' + 10);
    return number;
}

static void read_string(struct argument *argument, const char *digits)
{
    argument->value = strlen(digits) / 2 + 1;
    argument->string = memset(allocate(NULL, argument->value), 0, argument->value);
    for (size_t i = 0; i + 1 < argument->value; i++)
        argument->string[i] = (char)read_hex((char[]){digits[2 * i], digits[2 * i + 1], 0});
}

static void push_argument(struct argument argument)
{
    if (call.count == MAX_WORDS)
        errx(EXIT_CALLER, "too many arguments");
    call.arguments[call.count++] = argument;
}

static bool takes_two_words(const struct argument *argument)
{
    bool is_large = argument->value > UINT32_MAX && argument->value < (uint64_t)INT32_MIN;
    return IS_NARROW &&
           (argument->kind == CALL_REAL || (argument->kind == CALL_INTEGER && is_large));
}

static void add_argument(const char *word)
{
    struct argument argument = {word[0], word[0] ? read_hex(word + 1) : 0};
    if (!IS_NARROW && argument.kind == CALL_REAL && call.real_count < CALL_MAX_REALS) {
        memcpy(&call.reals[call.real_count++], &argument.value, sizeof(double));
        return;
    }
    if (argument.kind == CALL_STRING)
        read_string(&argument, word + 1);
    if (argument.kind == CALL_STRING || argument.kind == CALL_BUFFER)
        argument.block = allocate(NULL, argument.value);
    if (argument.kind == CALL_REFERENCE || argument.kind == CALL_SIZE_REFERENCE)
        argument.block = allocate(NULL, sizeof(uint64_t));
    push_argument(argument);
    if (takes_two_words(&argument))
        push_argument((struct argument){CALL_INTEGER, argument.value >> 32});
}

/* No call sees what the last has left. */
static uintptr_t prepare(struct argument *argument, const uint8_t *data, size_t size)
{
    switch (argument->kind) {
    case CALL_DATA:
        return (uintptr_t)data;
    case CALL_SIZE:
        return size;
    case CALL_TEXT:
        free(argument->block);
        argument->block = memcpy(allocate(NULL, size + 1), data, size);
        ((char *)argument->block)[size] = '\0';
        break;
    case CALL_STRING:
        memcpy(argument->block, argument->string, argument->value);
        break;
    case CALL_BUFFER:
        memset(argument->block, 0, argument->value);
        break;
    case CALL_REFERENCE:
        *(uint64_t *)argument->block = argument->value;
        break;
    case CALL_SIZE_REFERENCE:
        *(uint64_t *)argument->block = size;
        break;
    default:
        return argument->value;
    }
    return (uintptr_t)argument->block;
}

#define EIGHT(v) (v)[0], (v)[1], (v)[2], (v)[3], (v)[4], (v)[5], (v)[6], (v)[7]
#define SIXTEEN(v) EIGHT(v), EIGHT((v) + 8)

__attribute__((visibility("default"), noinline)) void hwcov_call(const uint8_t *data, size_t size);

void hwcov_call(const uint8_t *data, size_t size)
{
    /* The function may return a block, which then is no leak. */
    static volatile uintptr_t result;
    uintptr_t v[MAX_WORDS] = {0};
    for (size_t i = 0; i < call.count; i++)
        v[i] = prepare(&call.arguments[i], data, size);
#if IS_NARROW
    result = call.function(SIXTEEN(v), SIXTEEN(v + 16), SIXTEEN(v + 32));
#else
    result = call.function(EIGHT(call.reals), SIXTEEN(v));
#endif
    /* A run ends as this returns, ahead of exit(). */
    fflush(stdout);
    if (call.told_name)
        fprintf(stderr, "%s returned %d (%#" PRIxPTR ")\n", call.told_name, (int)result, result);
}

struct search {
    char file[PATH_MAX];
    uintptr_t base;
};

/* The kernel's name for the file. stat() has another symbol in each C library. */
static bool identify(const char *path, char name[PATH_MAX])
{
    char link[32];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, name, PATH_MAX - 1);
    name[MAX(length, 0)] = '\0';
    close(fd);
    return length > 0;
}

/* The base is where the ELF header lies. */
static int find_base(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct search *search = context;
    char file[PATH_MAX];
    if (!identify(info->dlpi_name, file) || strcmp(file, search->file) != 0)
        return 0;
    const ElfW(Phdr) *first = info->dlpi_phdr;
    while (first->p_type != PT_LOAD)
        first++;
    search->base = info->dlpi_addr + first->p_vaddr - first->p_offset;
    return 1;
}

/* An export goes through the loader, which resolves an IFUNC, and heeds what is preloaded. */
static void *find_function(const char *library, const char *offset, const char *name)
{
    struct search search;
    if (!identify(library, search.file) || !dl_iterate_phdr(find_base, &search))
        errx(EXIT_CALLER, "%s is not preloaded", library);
    void *function = *name ? dlsym(RTLD_DEFAULT, name) : NULL;
    return function ?: (void *)(search.base + (uintptr_t)read_hex(offset));
}

/* It is the last in the list. Programs that it starts are not to get it. */
static void forget_preload(void)
{
    char *list = getenv("LD_PRELOAD"), *last = list ? strrchr(list, ':') : NULL;
    if (last)
        *last = '\0';
    else
        unsetenv("LD_PRELOAD");
}

static size_t read_input(const char *path)
{
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    size_t size = 0, room = 0;
    for (ssize_t count = 1; count; size += count) {
        if (size == LARGEST_INPUT)
            errx(EXIT_CALLER, "an input must have less than 1 GiB");
        if (size == room)
            call.input = allocate(call.input, room = MAX(2 * room, 4 * KIB));
        if (fd < 0 || (count = read(fd, (char *)call.input + size, room - size)) < 0)
            err(EXIT_CALLER, "cannot read %s", path ?: "standard input");
    }
    if (path)
        close(fd);
    call.input = allocate(call.input, size);
    return size;
}

int main(int argc, char **argv)
{
    int own = FIRST_ARGUMENT;
    for (; own < argc && strcmp(argv[own], "--") != 0; own++)
        add_argument(argv[own]);
    if (own + 1 >= argc)
        errx(EXIT_CALLER, "this is a part of hwcov; see `hwcov run --help` for --call");
    const char *name = argv[4], *path = NULL;
    call.function = (any_function)find_function(argv[2], argv[3], name);
    if (strcmp(argv[1], CALLER_TELLS) == 0)
        call.told_name = *name ? name : "the function";
    forget_preload();
    int count = argc - own - 1;
    call.words = argv + own + 1;
    for (int i = 1; i < count; i++)
        path = call.words[i][0] == '-' ? path : call.words[i];
    int (*initialize)(int *, char ***) = dlsym(RTLD_DEFAULT, "LLVMFuzzerInitialize");
    if (initialize)
        initialize(&count, &call.words);
    size_t size = read_input(path);
    /* Through a pointer, so that the compiler makes no copy of it with other arguments. */
    void (*volatile turn)(const uint8_t *, size_t) = hwcov_call;
    turn(call.input, size);
    return 0;
}
