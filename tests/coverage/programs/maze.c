/* Each byte of standard input chooses a way in or out of a function. */
#include <stdlib.h>
#include <unistd.h>

volatile int sink;
int *volatile nowhere;

static inline __attribute__((always_inline)) void inlined(int amount)
{
    sink += amount; /* inlined body */
}

__attribute__((noinline)) static int compare(const void *left, const void *right)
{
    if (*(const char *)left < *(const char *)right)
        return -1;
    return 1;
}

__attribute__((noinline)) void leaf(void)
{
    sink++; /* leaf body */
}

__attribute__((noinline)) void store(int *where)
{
    sink = 1; /* before the store */
    *where = 2;
    sink = 3; /* after the store */
}

__attribute__((noinline)) void leave(void)
{
    exit(sink != 0);
}

__attribute__((noinline)) void choose(char choice)
{
    char pair[] = {2, 1};
    int place;
    switch (choice) {
    case 'a':
        inlined(1); /* first call */
        __attribute__((fallthrough));
    case 'b':
        leaf();
        break;
    case 'c':
        qsort(pair, sizeof pair, 1, compare);
        break;
    case 'd':
        store(&place);
        break;
    case 'e':
        store(nowhere);
        break;
    case 'f':
        leave();
        break;
    case 'g':
        for (;;)
            sink = 4; /* endless */
    case 'h':
        inlined(choice * sink); /* second call */
        break;
    default:
        break;
    }
    sink = 5;
}

int main(void)
{
    for (char choice; read(STDIN_FILENO, &choice, 1) == 1;)
        choose(choice);
    return 0;
}
