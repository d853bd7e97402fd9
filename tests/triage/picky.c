/* Faults that only a faithful replay shows. Reads $PICKY_PATH, or else its argument. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline)) static

static volatile int is_armed;

STEP void quit_early(void)
{
    exit(23);
}

STEP void quit_late(void)
{
    puts("late");
    exit(23);
}

static int fault(void)
{
#ifdef FIXED
    fputs("bad input\n", stderr);
    return 1;
#else
    abort();
#endif
}

/* A run that finds a lock only removes it. */
static int work_under_lock(int letter, const char *lock)
{
    if (unlink(lock) == 0 || letter != 'l')
        return 0;
    close(creat(lock, 0600));
    return fault();
}

STEP int handle(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return 2;
    int letter = fgetc(file);
    fclose(file);
    if (getenv("PICKY_BROKEN")) {
        fprintf(stderr, "%d: the database is closed\n", getpid());
        return 1;
    }
    if (getenv("PICKY_LOCK"))
        return work_under_lock(letter, getenv("PICKY_LOCK"));
    if (letter == '1')
        quit_early();
    if (letter == '2')
        quit_late();
    if (letter == 'd' && time(NULL) < 1500000000)
        return fault();
    if (letter == 'o' && time(NULL) / 3600 == 1767225600 / 3600)
        return fault();
    is_armed |= letter == 'a';
    const char *extension = strrchr(path, '.');
    if ((letter == 'f' && is_armed) || (letter == 'x' && !getenv("PICKY_CALM")) ||
        (letter == 'e' && extension && strcmp(extension, ".cfg") == 0))
        return fault();
    return 0;
}

int main(int count, char **words)
{
    return handle(getenv("PICKY_PATH") ?: words[count - 1]);
}
