/* One heap fault a case. The "quiet_" ones are reads within a block's own page, which no guard
 * can stop. The "beyond_asan_" ones are overflows that ASan misses, or finds only by luck. */
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

#include "cases.h"

#define TEXT HIDE("aaaaaaaaaaaaaaaaaaaaaaaa")
/* The compiler sees this block's size, so a fortified build calls the _chk forms. */
#define SMALL malloc(10)

static char roomy[256];

static char *freed(size_t size)
{
    char *block = letters(size), *stale = HIDE(block);
    free(block);
    return stale;
}

static int text_pipe(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && write(ends[1], TEXT, 24) == 24);
    close(ends[1]);
    return ends[0];
}

static void *overflow_with_signals_blocked(void *argument)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    letters(16)[16] = 1;
    return argument;
}

CASE(write_past_end)
{
    letters(16)[16] = 1;
}

CASE(write_in_slack)
{
    char *block = letters(13);
    block[13] = 0;
    free(HIDE(block));
}

CASE(write_in_slack_then_realloc)
{
    char *block = letters(13);
    block[14] = 1;
    USE(realloc(HIDE(block), 20));
}

CASE(write_in_slack_then_exit)
{
    letters(13)[15] = 1;
}

CASE(write_in_slack_then_quick_exit)
{
    letters(13)[15] = 1;
    _exit(HIDE(0));
}

CASE(write_in_slack_then_close_stderr)
{
    letters(13)[15] = 1;
    fclose(HIDE((void *)stderr));
}

CASE(write_before_start)
{
    letters(13)[-1] = 1;
}

CASE(write_well_before_start)
{
    letters(1000)[-100] = 1;
}

CASE(write_past_large_block)
{
    letters(3 << 20)[3 << 20] = 1;
}

CASE(write_past_calloc)
{
    HIDE((int *)calloc(5, sizeof(int)))[5] = 1;
}

CASE(write_past_aligned)
{
    void *block;
    REQUIRE(posix_memalign(&block, 256, 100) == 0);
    HIDE((char *)block)[100] = 1;
}

CASE(write_past_shrunk)
{
    HIDE((char *)realloc(letters(100), 10))[10] = 1;
}

CASE(write_past_strdup)
{
    HIDE(strdup(HIDE("abc")))[4] = 1;
}

CASE(write_straddling_end)
{
    *HIDE((long long *)(letters(12) + 8)) = 1;
}

CASE(write_atomically)
{
    __atomic_fetch_add((int *)letters(16) + 4, 1, __ATOMIC_SEQ_CST);
}

CASE(write_in_thread)
{
    pthread_t thread;
    pthread_create(&thread, NULL, overflow_with_signals_blocked, NULL);
    pthread_join(thread, NULL);
}

CASE(write_with_own_handler)
{
    signal(SIGSEGV, _exit);
    letters(16)[16] = 1;
}

static char *volatile for_handler;

static void overflow(int number)
{
    for_handler[16] = number;
}

CASE(write_while_suspended)
{
    sigset_t set;
    sigfillset(&set);
    for_handler = letters(16);
    signal(SIGUSR1, overflow);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    sigdelset(&set, SIGUSR1);
    sigsuspend(&set);
}

CASE(read_past_end)
{
    USE(letters(32)[32]);
}

CASE(read_past_page)
{
    USE(letters(4096)[4096]);
}

CASE(read_in_loop)
{
    const char *block = letters(48);
    for (size_t i = 0; i < HIDE(49U); i++)
        USE(block[i]);
}

CASE(quiet_read_in_slack)
{
    USE(letters(13)[13]);
}

CASE(quiet_read_before_start)
{
    USE(letters(13)[-1]);
}

CASE(quiet_read_straddling_end)
{
    USE(*HIDE((int *)(letters(10) + 8)));
}

CASE(quiet_read_double)
{
    volatile double value = HIDE((double *)letters(24))[3];
    (void)value;
}

CASE(quiet_read_struct)
{
    struct pair {
        long long first, second;
    } copy = *HIDE((struct pair *)letters(15));
    USE(&copy);
}

CASE(read_after_free)
{
    USE(freed(10)[3]);
}

CASE(write_after_free)
{
    freed(10)[3] = 1;
}

CASE(read_after_free_of_large)
{
    USE(freed(1 << 20)[500000]);
}

CASE(read_after_realloc)
{
    char *old = letters(10);
    USE(realloc(HIDE(old), 11));
    USE(old[0]);
}

CASE(read_after_reallocation)
{
    char *old = freed(24);
    for (int i = 0; i < 2000; i++)
        free(letters(24));
    USE(letters(24));
    USE(old[0]);
}

CASE(double_free)
{
    free(freed(10));
}

CASE(realloc_of_freed)
{
    USE(realloc(freed(10), 20));
}

CASE(free_of_middle)
{
    free(HIDE(letters(64) + 16));
}

CASE(free_of_stack)
{
    _Alignas(16) char local[16];
    free(HIDE(local));
}

CASE(free_of_global)
{
    static _Alignas(16) char global[64];
    free(HIDE(global + 32));
}

CASE(memcpy_to)
{
    USE(memcpy(SMALL, TEXT, HIDE(11)));
}

CASE(memcpy_from)
{
    USE(memcpy(roomy, letters(10), HIDE(11)));
}

CASE(memcpy_from_freed)
{
    USE(memcpy(roomy, freed(10), HIDE(1)));
}

CASE(memcpy_overlapping)
{
    char *block = letters(20);
    memcpy(block, block + 4, HIDE(8));
}

CASE(strcpy_overlapping)
{
    char text[] = "abcdefgh";
    strcpy(HIDE(&text[0]), HIDE(text + 2));
}

static int by_address(const void *left, const void *right)
{
    return (left > right) - (left < right);
}

CASE(beyond_asan_qsort_past)
{
    qsort(letters(20), 3, 8, by_address);
}

CASE(regexec_past)
{
    regex_t pattern;
    REQUIRE(regcomp(&pattern, "b", 0) == 0);
    USE(regexec(&pattern, letters(10), 0, NULL, 0));
}

CASE(beyond_asan_fnmatch_past)
{
    USE(fnmatch("*b", letters(10), 0));
}

CASE(beyond_asan_mbstowcs_to)
{
    USE(mbstowcs((wchar_t *)letters(8), "abc", HIDE(100)));
}

CASE(memmove_before)
{
    USE(memmove(HIDE(letters(10) - 1), TEXT, HIDE(2)));
}

CASE(memset_past)
{
    USE(memset(SMALL, 0, HIDE(11)));
}

CASE(memset_negative)
{
    USE(memset(letters(10), 0, HIDE((size_t)-1)));
}

CASE(memcmp_past)
{
    USE(memcmp(letters(10), TEXT, HIDE(11)));
}

CASE(memchr_past)
{
    USE(memchr(letters(10), 'b', HIDE(11)));
}

CASE(memrchr_past)
{
    USE(memrchr(letters(10), 'b', HIDE(11)));
}

CASE(memmem_past)
{
    USE(memmem(letters(10), HIDE(11), TEXT, 2));
}

CASE(strlen_past)
{
    USE(strlen(letters(10)));
}

CASE(strlen_of_freed)
{
    USE(strlen(freed(10)));
}

CASE(strnlen_past)
{
    USE(strnlen(letters(10), HIDE(11)));
}

CASE(strcpy_to)
{
    USE(strcpy(SMALL, HIDE("0123456789")));
}

CASE(strcpy_from)
{
    USE(strcpy(roomy, letters(10)));
}

CASE(strncpy_padding)
{
    USE(strncpy(SMALL, HIDE("a"), HIDE(11)));
}

CASE(strcat_to)
{
    USE(strcat(strcpy(letters(10), HIDE("01234")), HIDE("56789")));
}

CASE(strncat_to)
{
    USE(strncat(strcpy(letters(10), HIDE("01234")), TEXT, HIDE(5)));
}

CASE(strdup_past)
{
    USE(strdup(letters(10)));
}

CASE(strcmp_past)
{
    USE(strcmp(letters(10), TEXT));
}

CASE(strncasecmp_past)
{
    USE(strncasecmp(TEXT, letters(10), HIDE(11)));
}

CASE(strchr_past)
{
    USE(strchr(letters(10), 'b'));
}

CASE(strrchr_past)
{
    USE(strrchr(letters(10), 'a'));
}

CASE(strstr_past)
{
    USE(strstr(letters(10), HIDE("bc")));
}

CASE(strspn_past)
{
    USE(strspn(letters(10), HIDE("ab")));
}

CASE(strtok_past)
{
    USE(strtok(letters(10), HIDE(" ")));
}

CASE(atoi_past)
{
    USE(atoi(memset(letters(3), '1', HIDE(3))));
}

CASE(wcslen_past)
{
    USE(wcslen((wchar_t *)letters(12)));
}

CASE(wcscat_to)
{
    wchar_t *block = HIDE((wchar_t *)calloc(3, sizeof(wchar_t)));
    USE(wcscat(block, HIDE(L"abc")));
}

CASE(puts_past)
{
    puts(letters(10));
}

CASE(printf_past)
{
    printf("%d %f %s.", 1, 2.0, letters(10));
}

CASE(printf_of_freed)
{
    fprintf(stdout, "%Lf %5s.", 1.0L, freed(10));
}

CASE(printf_counter)
{
    printf("a%n", (int *)letters(3));
}

CASE(sprintf_to)
{
    USE(sprintf(SMALL, "%d", HIDE(1234567890)));
}

CASE(snprintf_to)
{
    USE(snprintf(SMALL, HIDE(20), "%s.", TEXT));
}

CASE(read_to)
{
    USE(read(text_pipe(), SMALL, HIDE(20)));
}

CASE(read_to_guard)
{
    USE(read(text_pipe(), letters(16), HIDE(20)));
}

CASE(read_to_freed)
{
    USE(read(text_pipe(), freed(16) + 12, 4));
}

CASE(readv_to)
{
    struct iovec parts[] = {{letters(2), 2}, {letters(16), 18}};
    USE(readv(text_pipe(), parts, 2));
}

CASE(fread_to)
{
    USE(fread(SMALL, 4, HIDE(3), fdopen(text_pipe(), "r")));
}

CASE(fgets_to)
{
    USE(fgets(SMALL, HIDE(11), fdopen(text_pipe(), "r")));
}

CASE(write_from)
{
    USE(write(STDOUT_FILENO, letters(10), HIDE(11)));
}

CASE(fwrite_from)
{
    USE(fwrite(letters(10), 1, HIDE(11), stdout));
}

CASE(beyond_asan_stat_to)
{
    USE(stat("/", (struct stat *)letters(16)));
}

CASE(getcwd_to)
{
    REQUIRE(chdir("/dev") == 0);
    USE(getcwd(letters(4), HIDE(100)));
}

CASE(beyond_asan_open_past)
{
    USE(open(letters(16), O_RDONLY));
}

CASE(beyond_asan_fread_part_of_item)
{
    USE(fread(letters(20), HIDE(100), 1, fdopen(text_pipe(), "r")));
}

CASE(beyond_asan_wcstol_past)
{
    USE(wcstol(wmemset((wchar_t *)letters(8), '1', HIDE(2)), NULL, 10));
}

CASE(beyond_asan_write)
{
    char *block = letters(100);
    USE(letters(100));
    block[100 + 5000] = 1;
}

CASE(beyond_asan_read)
{
    char *block = letters(100);
    for (int i = 0; i < 100; i++)
        USE(letters(100));
    USE(block[100 + 32000]);
}

CASE(beyond_asan_read_before)
{
    USE(letters(100));
    USE(letters(100)[-12000]);
}

CASE(beyond_asan_write_to_empty)
{
    HIDE((char *)malloc(HIDE(0)))[0] = 1;
}

CASE(beyond_asan_stpcpy_to)
{
    USE(stpcpy(SMALL, HIDE("0123456789")));
}

CASE(beyond_asan_wcscpy_to)
{
    USE(wcscpy(SMALL, HIDE(L"ab")));
}

CASE(beyond_asan_wmemset_past)
{
    USE(wmemset(SMALL, 'a', HIDE(3)));
}

CASE(beyond_asan_swprintf_to)
{
    USE(swprintf(SMALL, HIDE(9), L"%d", 12));
}

CASE(beyond_asan_printf_precision)
{
    printf("%.*s", 11, letters(10));
}

CASE(beyond_asan_printf_position)
{
    printf(HIDE("%2$s %1$f"), 1.0, letters(10));
}

CASE(beyond_asan_sscanf_past)
{
    int number;
    USE(sscanf(letters(10), "%d", &number));
}

CASE(beyond_asan_sscanf_to)
{
    USE(sscanf(TEXT, "%12s", letters(10)));
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
