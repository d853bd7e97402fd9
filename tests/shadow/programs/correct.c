/* Correct programs, which the checker must leave alone. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <regex.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#include "cases.h"

#ifdef __GLIBC__
void *__libc_malloc(size_t size);
#else
#define rawmemchr strchr
#endif

enum {
    THREADS = 4
};

static void in_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* The next four made Intel MPX raise false alarms. */

static void *swap_pointers(void *argument)
{
    static size_t *shared;
    for (size_t i = 0; i < 500; i++) {
        size_t size = sizeof(size_t) + 1 + i, *mine = malloc(size);
        *mine = size;
        size_t *theirs = __atomic_exchange_n(&shared, mine, __ATOMIC_ACQ_REL);
        if (theirs)
            HIDE((char *)theirs)[*theirs - 1] = 1;
        free(theirs);
    }
    return argument;
}

CASE(atomic_pointers)
{
    in_threads(swap_pointers);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

CASE(pointers_moved_by_library_code)
{
    char *words[40], *line = malloc(1);
    for (int i = 0; i < 40; i++)
        REQUIRE(asprintf(&words[i], "%*d", i, i * 7 % 40) > 0);
    qsort(words, 40, sizeof(*words), by_text);
    for (int i = 0; i < 40; i++)
        USE(words[i][strlen(words[i])]);
    size_t size = 1;
    REQUIRE(getline(&line, &size, fmemopen(words[0], strlen(words[0]), "r")) > 1);
    line[size - 1] = 0;
}

CASE(pointers_out_of_range)
{
    char *below = HIDE(letters(10) - 100000), *above = HIDE(letters(10) + 5000);
    for (long i = 0; i < 10; i++)
        below[HIDE(100000 + i)] = above[HIDE(i - 5000)];
}

CASE(trailing_arrays)
{
    struct record {
        long double aligned;
        char text[1];
    };
    for (size_t size = 1; size < 70; size++) {
        struct record *record = HIDE((struct record *)malloc(offsetof(struct record, text) + size));
        REQUIRE((uintptr_t)record % 16 == 0);
        record->aligned = 1;
        for (size_t i = 0; i < size; i++)
            HIDE(record->text)[i] = 1;
        free(record);
    }
}

static void use_string(char *text, size_t length, FILE *sink)
{
    char *copy = letters(length + 1);
    REQUIRE(strlen(text) == length && strnlen(text, HIDE(999)) == length);
    REQUIRE(strcmp(strcpy(copy, text), text) == 0 && strncasecmp(copy, text, HIDE(999)) == 0);
    REQUIRE(!strchr(text, 'b') && !strrchr(text, 'b') && !strstr(text, HIDE("ab")));
    REQUIRE(strspn(text, HIDE("ab")) == length && strcspn(text, HIDE("bc")) == length);
    REQUIRE(memchr(text, 0, HIDE(999)) == text + length && rawmemchr(text, 0) == text + length);
    REQUIRE(!strcasestr(text, HIDE("ab")) && !memmem(text, length, "aab", 3));
    REQUIRE(sprintf(copy, "%.999s", text) == (int)length && strcoll(copy, text) == 0);
    REQUIRE(snprintf(HIDE(copy), HIDE(999), "%s", text) == (int)length);
    REQUIRE(fprintf(sink, "%s %.*s", text, (int)length, text) > 0 && fputs(text, sink) >= 0);
    REQUIRE(strtol(text, NULL, 10) == 0 && !getenv(text));
    *copy = '\0';
    USE(strtok(strncat(copy, text, HIDE(999)), HIDE(" ,")));
    free(copy);
    free(HIDE(strndup(text, HIDE(999))));
}

CASE(strings_of_every_length)
{
    FILE *sink = fopen("/dev/null", "w");
    for (size_t length = 0; length < 300; length++) {
        char *text = letters(length + 1);
        text[length] = '\0';
        for (size_t skip = 0; skip <= length && skip < 4; skip++)
            use_string(text + skip, length - skip, sink);
        wchar_t *wide = HIDE((wchar_t *)malloc((length + 1) * sizeof(wchar_t)));
        REQUIRE(mbstowcs(wide, text, length + 1) == length && wcslen(wide) == length);
        REQUIRE(swprintf(wide, HIDE(999), L"%s", text) == (int)length && !wcschr(wide, 'b'));
        REQUIRE(wcscmp(wcsdup(wide), wide) == 0 && fprintf(sink, "%ls", wide) == (int)length);
    }
}

CASE(unterminated_but_bounded)
{
    char *text = letters(5), copy[8];
    REQUIRE(strcmp(text, HIDE("aab")) < 0 && strncmp(text, HIDE("aaaaaa"), 5) == 0);
    REQUIRE(strchr(text, 'a') == text && strnlen(text, 5) == 5);
    REQUIRE(snprintf(copy, sizeof(copy), HIDE("%2$.*1$s"), 5, text) == 5);
    USE(strncpy(copy, text, HIDE(5)));
    USE(memcpy(HIDE(text + 5), copy, HIDE(0)));
}

CASE(overlapping_moves)
{
    char *text = strcpy(letters(40), "0123456789abcdefghijklmnopqrstuvwxyz");
    memmove(text, text + 1, HIDE(36));
    memmove(text + 2, text, HIDE(36));
    memcpy(text, HIDE(text), HIDE(36));
    memcpy(text, text + 2, HIDE(2));
    REQUIRE(strcmp(text, "12123456789abcdefghijklmnopqrstuvwxyz") == 0);
}

#ifdef REG_STARTEND
CASE(match_within_bounds)
{
    regex_t pattern;
    regmatch_t part = {1, 4};
    REQUIRE(regcomp(&pattern, "a*$", 0) == 0);
    REQUIRE(regexec(&pattern, letters(4), 1, &part, REG_STARTEND) == 0 && part.rm_eo == 4);
}
#endif

CASE(truncated_copies)
{
    size_t (*copy)(char *, const char *, size_t) = dlsym(RTLD_DEFAULT, "strlcpy");
    size_t (*append)(char *, const char *, size_t) = dlsym(RTLD_DEFAULT, "strlcat");
    char *text = letters(4);
    if (!copy) /* in a static program */
        return;
    REQUIRE(append(text, "xy", 4) == 6 && copy(text, "xy", 0) == 2 && memcmp(text, "aaaa", 4) == 0);
    REQUIRE(copy(text, "xy", 99) == 2 && append(text, "zzz", 4) == 5 && strcmp(text, "xyz") == 0);
}

CASE(short_reads_into_small_buffers)
{
    int ends[2];
    char *buffer = HIDE(letters(4));
    struct iovec parts[] = {{letters(1), 1}, {buffer, 100}};
    REQUIRE(pipe(ends) == 0 && write(ends[1], "1234", 4) == 4);
    REQUIRE(read(ends[0], buffer, 100) == 4 && memcmp(buffer, "1234", 4) == 0);
    REQUIRE(write(ends[1], "56789", 5) == 5);
    REQUIRE(readv(ends[0], parts, 2) == 5 && memcmp(buffer, "6789", 4) == 0);
    REQUIRE(write(ends[1], "ab\nwxyz", 7) == 7 && close(ends[1]) == 0);
    FILE *stream = fdopen(ends[0], "r");
    REQUIRE(fgets(buffer, 100, stream) == buffer && strcmp(buffer, "ab\n") == 0);
    REQUIRE(fread(buffer, 3, 100, stream) == 1 && memcmp(buffer, "wxyz", 4) == 0);
    REQUIRE(chdir("/") == 0 && getcwd(buffer, 100) == buffer &&
            strcmp(buffer, getcwd(NULL, 0)) == 0);
}

CASE(every_allocator)
{
    for (size_t alignment = 8; alignment <= 1 << 22; alignment *= 2) {
        void *blocks[] = {NULL, memalign(alignment, 5), aligned_alloc(alignment, alignment)};
        REQUIRE(posix_memalign(&blocks[0], alignment, 70000) == 0);
        for (size_t i = 0; i < 3; i++) {
            REQUIRE(blocks[i] && (uintptr_t)HIDE((char *)blocks[i]) % alignment == 0);
            free(memset(HIDE((char *)blocks[i]), 1, malloc_usable_size(blocks[i])));
        }
    }
    for (size_t size = 1; size < 1 << 22; size *= 3) {
        char *zeroed = HIDE((char *)calloc(size, 1));
        REQUIRE(!zeroed[0] && !zeroed[size - 1]);
        zeroed[size - 1] = 7;
        zeroed = HIDE((char *)reallocarray(zeroed, size, 2));
        REQUIRE(zeroed[size - 1] == 7);
        free(zeroed);
    }
    void *unset;
    REQUIRE(posix_memalign(&unset, 24, 1) == EINVAL);
    free(HIDE((char *)valloc(1)));
#ifdef __GLIBC__
    free(memset(HIDE((char *)pvalloc(1)), 1, getpagesize()));
#endif
    REQUIRE(HIDE((char *)malloc(0)) != HIDE((char *)malloc(0)));
}

CASE(failures_and_errno)
{
    REQUIRE(!HIDE((char *)malloc(HIDE(SIZE_MAX - 5))) && errno == ENOMEM);
    REQUIRE(!HIDE((char *)calloc(HIDE(SIZE_MAX / 2), 4)));
    char *kept = letters(5);
    REQUIRE(!HIDE((char *)realloc(HIDE(kept), HIDE(SIZE_MAX / 16 * 15))) && kept[4] == 'a');
    errno = EDOM;
    free(letters(100));
    REQUIRE(*HIDE(&errno) == EDOM && !dlerror());
}

#ifdef __GLIBC__
CASE(blocks_from_the_c_library)
{
    free(__libc_malloc(10));
    char *moved = realloc(strcpy(__libc_malloc(10), "abc"), 100);
    REQUIRE(strcmp(moved, "abc") == 0);
    free(moved);
}
#endif

static void *fork_and_allocate(void *argument)
{
    for (int i = 0; i < 5; i++) {
        pid_t child = fork();
        for (int j = 0; j < 50; j++)
            free(letters(j));
        if (child == 0)
            _exit(0);
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    return argument;
}

CASE(fork_among_threads)
{
    in_threads(fork_and_allocate);
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

CASE(own_protection_and_handler)
{
    char *page = HIDE((char *)valloc(getpagesize()));
    REQUIRE(signal(SIGSEGV, recover) == SIG_DFL && signal(SIGSEGV, recover) == recover);
    REQUIRE(mprotect(page, getpagesize(), PROT_READ) == 0);
    if (!sigsetjmp(recovery, 1)) {
        *(volatile char *)page = 1;
        REQUIRE(!"a fault");
    }
    REQUIRE(mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) == 0);
    free(page);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
