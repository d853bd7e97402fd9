/* The program that stands in for a harness; abi/call.h has its command line. Run alone, it makes
 * one call. hwcov loops over hwcov_call(), and gives that each input.
 *
 * Every argument is a heap block of its own and of its exact size, for the heap checker. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi/call.h"
#include "base/util.h"

enum {
    EXIT_CALLER = 125,
    FIRST_ARGUMENT = 5
};

#define MAX_INPUT GIB

struct argument {
    enum call_argument kind;
    uint64_t value;
    void *block;
    char *string; /* what the block holds as each call begins */
};

/* Both ABIs pass integers and reals in registers of their own, so this stands for any order. */
typedef uint64_t (*any_function)(double, ...);

static struct {
    any_function function;
    const char *told_name; /* NULL to keep the result quiet */
    struct argument arguments[CALL_MAX_ARGUMENTS];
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

static void read_string(struct argument *argument, const char *digits)
{
    argument->value = strlen(digits) / 2 + 1;
    argument->string = memset(allocate(NULL, argument->value), 0, argument->value);
    for (size_t i = 0; i + 1 < argument->value; i++)
        argument->string[i] =
            (char)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
}

static void add_argument(const char *word)
{
    struct argument argument = {word[0], word[0] ? strtoull(word + 1, NULL, 16) : 0};
    if (argument.kind == CALL_REAL && call.real_count < CALL_MAX_REALS) {
        memcpy(&call.reals[call.real_count++], &argument.value, sizeof(double));
        return;
    }
    if (call.count == CALL_MAX_ARGUMENTS)
        errx(EXIT_CALLER, "too many arguments");
    if (argument.kind == CALL_STRING)
        read_string(&argument, word + 1);
    if (argument.kind == CALL_STRING || argument.kind == CALL_BUFFER)
        argument.block = allocate(NULL, argument.value);
    if (argument.kind == CALL_REFERENCE || argument.kind == CALL_SIZE_REFERENCE)
        argument.block = allocate(NULL, sizeof(uint64_t));
    call.arguments[call.count++] = argument;
}

/* No call sees what the last has left. */
static uint64_t prepare(struct argument *argument, const uint8_t *data, size_t size)
{
    switch (argument->kind) {
    case CALL_DATA:
        return (uint64_t)data;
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
    return (uint64_t)argument->block;
}

__attribute__((visibility("default"), noinline)) void hwcov_call(const uint8_t *data, size_t size);

void hwcov_call(const uint8_t *data, size_t size)
{
    /* The function may return a block, which then is no leak. */
    static volatile uint64_t result;
    uint64_t v[CALL_MAX_ARGUMENTS] = {0};
    const double *r = call.reals;
    for (size_t i = 0; i < call.count; i++)
        v[i] = prepare(&call.arguments[i], data, size);
    result =
        call.function(r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], v[0], v[1], v[2], v[3], v[4],
                      v[5], v[6], v[7], v[8], v[9], v[10], v[11], v[12], v[13], v[14], v[15]);
    /* A run ends as this returns, ahead of exit(). */
    fflush(stdout);
    if (call.told_name)
        fprintf(stderr, "%s returned %d (%#" PRIx64 ")\n", call.told_name, (int)result, result);
}

struct search {
    struct stat file;
    uint64_t base;
};

/* The base is where the ELF header lies. */
static int find_base(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct search *search = context;
    struct stat file;
    if (stat(info->dlpi_name, &file) < 0 || file.st_dev != search->file.st_dev ||
        file.st_ino != search->file.st_ino)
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
    if (stat(library, &search.file) < 0 || !dl_iterate_phdr(find_base, &search))
        errx(EXIT_CALLER, "%s is not preloaded", library);
    void *function = *name ? dlsym(RTLD_DEFAULT, name) : NULL;
    return function ?: (void *)(search.base + strtoull(offset, NULL, 16));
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
        if (size == MAX_INPUT)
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
